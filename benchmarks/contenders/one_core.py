"""Prints Gambol's or RLtools' steps/s on one core, for `sac` or `ppo` at RLtools' default settings on Pendulum.

Both step Gymnasium's own task. The first lap covers compilation and the warm-up, and is not timed. The next three are.
"""

import math
import os
import sys
import time

from laps import SEED, timed_laps

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

TASK, ENVS, ROLLOUT, LAPS = "Pendulum-v1", 8, 512, 3
LAP = {"sac": 5000, "ppo": 10 * ENVS * ROLLOUT}
NETWORK = {"hidden": [64, 64], "activation": "relu"}
ADAM = {"learning_rate": 1e-3, "optimizer": {"epsilon": 1e-7}}
CONFIGS = {
    "sac": {"network": NETWORK, "learner": ADAM | {"batch_size": 100, "initial_temperature": 0.5}},
    "ppo": {
        "network": NETWORK | {"log_std_init": math.log(0.5)},
        "learner": ADAM | {"buffer_size": ENVS * ROLLOUT, "entropy_weight": 0.01, "max_gradient_norm": None},
    },
}


def time_gambol(algo: str) -> float:
    config = {"env": TASK, "algo": algo, "threads": 1, **CONFIGS[algo]}
    return timed_laps(config, LAP[algo], LAPS, ENVS if algo == "ppo" else 1)


def time_rltools(algo: str) -> float:
    import gymnasium
    import rltools

    def make() -> gymnasium.Env:
        return gymnasium.wrappers.RescaleAction(gymnasium.make(TASK), -1, 1)

    steps = LAP[algo] * (1 + LAPS)
    if algo == "sac":
        trainer, calls = rltools.SAC(make, enable_evaluation=False, STEP_LIMIT=steps), LAP[algo]
    else:
        sizes = {"N_ENVIRONMENTS": ENVS, "ON_POLICY_RUNNER_STEPS_PER_ENV": ROLLOUT, "TOTAL_STEP_LIMIT": steps}
        trainer, calls = rltools.PPO(make, enable_evaluation=False, **sizes), LAP[algo] // (ENVS * ROLLOUT)
    state, laps = trainer.State(SEED), []
    for _ in range(1 + LAPS):
        for _ in range(calls):
            state.step()
        laps.append(time.perf_counter())
    return laps[-1] - laps[0]


if __name__ == "__main__":
    name, who = sys.argv[1:]
    seconds = time_gambol(name) if who == "gambol" else time_rltools(name)
    print(LAP[name] * LAPS / seconds)
