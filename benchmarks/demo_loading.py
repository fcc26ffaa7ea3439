"""How a `.demo` file's loading grows with its size: `python benchmarks/demo_loading.py`, on Linux.

Ball's observations are tiny, which is the worst case. Memory is the growth of a fresh process's peak. The exit code is
1 if ten times the steps take over 15 times as long, or over 3 times their arrays' memory.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gambol
from gambol.buffers.demonstrations.reading import read


def peak() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def load(file: Path) -> tuple[float, float]:
    before, started = peak(), time.process_time()
    data = read(str(file))
    size = sum(each.nbytes for each in (*data.observations, *data.actions, data.masks, data.rewards))
    return time.process_time() - started, (peak() - before) / size


if __name__ == "__main__":
    from gambol.evaluation.recording import record
    from gambol.evaluation.setup import EvaluationSetup

    with EvaluationSetup.of("arena/Ball", "latest", None, [], 0, random=False).opened(200) as (world, players):
        recording, results = record(world, players, None, 200, 0), []
    with tempfile.TemporaryDirectory() as folder:
        for episodes in (20, 200):
            gambol.write_demonstrations(recording.select(slice(episodes)), file := Path(folder, f"{episodes}.demo"))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results.append(pool.submit(load, file).result())
            print(f"{episodes},000 steps: {results[-1][0]:.2f} s, and {results[-1][1]:.1f} times the arrays' memory")
    sys.exit(results[1][0] > 15 * results[0][0] or results[1][1] > 3)
