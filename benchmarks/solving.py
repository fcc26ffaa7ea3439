"""Time to a solved task, beside SB3 with the Zoo's settings: `python benchmarks/solving.py [ROW...]`.

The two take turns. SB3 has the number of threads that it is faster with in `speed.py`, and as many seeds go at once as
that leaves cores for. Run it on a quiet machine.
The exit code is 1 if Gambol is not four times sooner.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from peers import peer_python
from speed import script

SEEDS = range(301, 306)
THREADS = {"cartpole": 1, "pendulum": 2, "lunarlander": 1}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= THREADS.keys():
        sys.exit(f"The rows are: {', '.join(THREADS)}")
    ratios = []
    for row in sys.argv[1:] or THREADS:
        sides = {"gambol": sys.executable, "sb3": peer_python("sb3")}
        with ThreadPoolExecutor(max((os.cpu_count() or 1) // THREADS[row], 1)) as pool:
            rounds = [
                list(
                    pool.map(
                        lambda run: run(),
                        [script(python, "solving.py", row, name, seed, THREADS[row]) for seed in SEEDS],
                    )
                )
                for name, python in sides.items()
            ]
        medians = []
        for name, results in zip(sides, rounds, strict=True):
            seconds, steps = zip(*results, strict=True)
            medians.append(median(seconds))
            print(f"{row}, {name}: median {medians[-1]:.1f} s of {[round(each, 1) for each in seconds]}; steps {steps}")
        ratios.append(medians[1] / medians[0])
        print(f"{row}: {ratios[-1]:.1f} times sooner", flush=True)
    sys.exit(min(ratios) < 4)
