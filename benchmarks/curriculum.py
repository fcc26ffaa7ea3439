"""How soon WallJump's tall wall is learned, with its lessons and without: `python benchmarks/curriculum.py`.

Each run is stopped and scored every 50,000 steps, which changes nothing, until 90 of 100 deterministic episodes cross
the wall at its full height. The exit code is 1 unless the lessons' median is the lower.
"""

import sys
import tempfile
from statistics import median
from typing import Any

from arenas import Row, score

import gambol

SEEDS, LAP = range(301, 304), 50_000


def steps_to_learn(settings: dict[str, Any], seed: int) -> float:
    """Of both behaviours together. It is infinite if the preset's steps run out first."""
    with tempfile.TemporaryDirectory() as folder:
        options, stop = {"results_dir": folder, "run_id": "run", "quiet": True}, LAP
        run = gambol.train(env="arena/WallJump", seed=seed, settings={"threads": 1, **settings}, stop_at=LAP, **options)
        while score(str(run.path), Row("WallJump"))["BigWallJump"].success_rate < 0.9:
            if run.steps < stop:
                return float("inf")
            run = gambol.train(resume=True, stop_at=(stop := stop + LAP), **options)
        return stop


if __name__ == "__main__":
    medians = []
    for name, settings in (("With its lessons", {}), ("At full height", {"parameters.big_wall_height": 8})):
        steps = [steps_to_learn(settings, seed) for seed in SEEDS]
        medians.append(median(steps))
        print(f"| {name} | {'; '.join(f'{each:,}' for each in steps)} |", flush=True)
    sys.exit(medians[0] >= medians[1])
