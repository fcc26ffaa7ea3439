"""Whether `threaded` learns as much from a step: `python benchmarks/lag.py`.

It counts the steps until ML-Agents' 3DBall file has a mean return of 95 over 20 training episodes, on seeds 301 to 305.
"""

import tempfile
from statistics import median

from peers import official_config

import gambol

USUAL = {"env.id": "arena/Ball", "env.num_envs": 12, "evaluation.target_return": 95, "threads": 1}
VARIANTS = {
    "default": {},
    "threaded": {"threaded": True},
    "a lag of one buffer": {"threaded": True, "policy_lag": 12_000},
}

if __name__ == "__main__":
    for name, settings in VARIANTS.items():
        with tempfile.TemporaryDirectory() as folder:
            options = {"settings": USUAL | settings, "results_dir": folder, "force": True, "quiet": True}
            steps = [
                gambol.train(official_config("ppo/3DBall"), seed=seed, **options).steps for seed in range(301, 306)
            ]
        print(f"{name}: median {median(steps):,} of {steps}", flush=True)
