"""Time to a solved task, beside SB3 with the Zoo's settings: `python benchmarks/solving.py [ROW...]`.

The two take turns, on seeds 101 to 105. SB3 has the number of threads that it is faster with in `speed.py`. Run it on a
quiet machine. The exit code is 1 if Gambol is not four times sooner.
"""

import sys
from statistics import median

from peers import peer_python
from speed import script

THREADS = {"cartpole": 1, "pendulum": 2, "lunarlander": 1}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= THREADS.keys():
        sys.exit(f"The rows are: {', '.join(THREADS)}")
    ratios = []
    for row in sys.argv[1:] or THREADS:
        sides = {"gambol": sys.executable, "sb3": peer_python("sb3")}
        rounds = [
            [script(python, "solving.py", row, name, seed, THREADS[row])() for name, python in sides.items()]
            for seed in range(101, 106)
        ]
        medians = []
        for name, results in zip(sides, zip(*rounds, strict=True), strict=True):
            seconds, steps = zip(*results, strict=True)
            medians.append(median(seconds))
            print(f"{row}, {name}: median {medians[-1]:.1f} s of {[round(each, 1) for each in seconds]}; steps {steps}")
        ratios.append(medians[1] / medians[0])
        print(f"{row}: {ratios[-1]:.1f} times sooner", flush=True)
    sys.exit(min(ratios) < 4)
