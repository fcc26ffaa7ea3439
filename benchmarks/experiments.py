"""`compare`'s statistics and `tune` against their marks: `python benchmarks/experiments.py [ROW...]`.

It exits with 1 on a miss.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import HERE, peer_python

from gambol.experiments import statistics

POOR = """
env: {id: CartPole-v1, num_envs: 8}
steps: 30_000
learner: {learning_rate: 1e-5, buffer_size: 8192, batch_size: 512, epochs: 3, entropy_weight: 0.05}
rewards: {extrinsic: {gamma: 0.9}}
"""


def timed(folder: Path, *arguments: str) -> tuple[str, float]:
    started, command = time.perf_counter(), [sys.executable, "-m", "gambol", *arguments]
    output = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    return output, time.perf_counter() - started


def rliable(folder: Path) -> bool:
    """Ten runs on each of three tasks, with ties. The intervals are random, so they agree only roughly."""
    rng = np.random.default_rng(0)
    one, other = (rng.normal([0, 1, 3], 1, (10, 3)).round(1) + shift for shift in (0.5, 0))
    command = [peer_python("rliable"), HERE / "contenders" / "rliable_estimates.py"]
    given = json.dumps([one.tolist(), other.tolist()])
    theirs = json.loads(subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout)
    ours = [statistics.iqm_estimate(one.T, rng), statistics.improvement_estimate(one.T, other.T, rng)]
    gaps = np.abs(np.array(ours) - theirs)
    print(f"rliable: estimates differ by {gaps[:, 0].max():.1g}, and the ends of intervals by {gaps[:, 1:].max():.2g}")
    return gaps[:, 0].max() < 1e-9 and gaps.max() < 0.03


def tune(folder: Path) -> bool:
    (folder / "poor.yaml").write_text(POOR)
    output, seconds = timed(folder, "tune", "poor.yaml", "--seed", "101")
    print(output[output.index("Running as-given") :])
    print(f"tune: {seconds / 60:.1f} minutes, with {output.count('was pruned')} trials pruned")
    winner = output.partition("The winner is ")[2].partition(".")[0]
    return seconds < 600 and f"Final score: {winner} is better than as-given" in output


ROWS = {"rliable": rliable, "tune": tune}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= ROWS.keys():
        sys.exit(f"The rows are: {', '.join(ROWS)}")
    met = []
    for name in sys.argv[1:] or ROWS:
        with tempfile.TemporaryDirectory() as scratch:
            met.append(ROWS[name](Path(scratch)))
    sys.exit(not all(met))
