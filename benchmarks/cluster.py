"""A real Ray cluster of two nodes, on loopback: `python benchmarks/cluster.py [ROW...]`. It exits with 1 on a miss."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
from peers import HERE

from gambol.storage.run_folder import find_checkpoint

os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
SLEEPER = ("--env=sleeper:Sleeper", "--seed=1", "--set=learner.buffer_size=256", "--set=summary_every=500")


@contextlib.contextmanager
def cluster() -> Iterator[tuple[str, Callable[[], int]]]:
    """The flag that names it, and a function that kills the second node and counts the busy workers that it had."""
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    nodes.add_node(num_cpus=1, include_dashboard=False)
    second = nodes.add_node(num_cpus=1)

    def kill() -> int:
        family = psutil.Process(second.all_processes["raylet"][0].process.pid).children(recursive=True)
        busy = sum(any(name in " ".join(each.cmdline()) for name in ("_spell", "_Host")) for each in family)
        for each in family:
            with contextlib.suppress(psutil.Error):
                each.kill()
        nodes.remove_node(second, allow_graceful=False)
        return busy

    try:
        yield f"--ray={nodes.address}", kill
    finally:
        nodes.shutdown()


def gambol(*arguments: str, meanwhile: Callable[[], None] = lambda: None) -> str:
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, "-m", "gambol", *arguments], stdout=output, stderr=output)
        meanwhile()
        code, _ = process.wait(900), output.seek(0)
        return output.read() if not code else sys.exit(output.read())


def killing(kill: Callable[[], int], sign: str) -> Callable[[], None]:
    def once_under_way() -> None:
        deadline = time.monotonic() + 300
        while not any(Path("results").glob(sign)) and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(3)
        assert kill(), "the node that was killed had no work"

    return once_under_way


def same(one: str, other: str) -> bool:
    try:
        for part in ("policies", "training"):
            np.testing.assert_equal(*(find_checkpoint(Path("results", each)).read(part) for each in (one, other)))
    except AssertionError:
        return False
    return True


def sweep() -> bool:
    with cluster() as (ray, kill):
        sign = "sweep/seed-2/metrics.jsonl"
        output = gambol(
            "sweep", *SLEEPER, "--steps=3000", "--seeds=3", "--episodes=2", ray, meanwhile=killing(kill, sign)
        )
    exact = 0
    for seed in (1, 2, 3):
        gambol("train", *SLEEPER, "--steps=3000", f"--seed={seed}", f"--run-id={seed}", "--set=env.kwargs.seconds=0")
        runs = [find_checkpoint(Path("results", each)).read("policies") for each in (str(seed), f"sweep/seed-{seed}")]
        exact += all(map(np.array_equal, *(each["Sleeper"]["actor"].values() for each in runs)))
    print(f"Sweep with a node killed: {output.count(' finished: ')} of 3 finished, {exact} with a local run's weights")
    return exact == 3


def workers() -> bool:
    settings = (*SLEEPER, "--num-envs=4", "--workers=4", "--steps=4000")
    gambol("train", *settings, "--run-id=local")
    with cluster() as (ray, kill):
        gambol("train", *settings, "--run-id=remote", ray)
        output = gambol("train", *settings, "--run-id=struck", ray, meanwhile=killing(kill, "struck/metrics.jsonl"))
    finished, exact = "all steps are done" in output, same("local", "remote")
    print(f"Remote workers: the same bits as local ones {exact}. With a node killed: finished {finished}, ", end="")
    print(f"after {output.count('Restarting worker')} restarts")
    return finished and exact


def scaling() -> bool:
    """PPO at its defaults but for the minibatch, over whole cycles of collecting and updating."""
    speeds = []
    with cluster() as (ray, _):
        for envs, actors in ((1, 1), (16, 16), (32, 32)):
            size = ("--set=learner.batch_size=512", "--set=summary_every=2048", f"--steps={2048 * (2 + envs // 2)}")
            gambol("train", SLEEPER[0], *size, f"--num-envs={envs}", f"--workers={actors}", f"--run-id={envs}", ray)
            first, *_, last = map(json.loads, Path(f"results/{envs}/metrics.jsonl").read_text().splitlines())
            speeds.append((last["step"] - first["step"]) / (last["seconds"] - first["seconds"]))
            learning = last["Speed/Learning Share"]
            print(f"{envs} remote: {speeds[-1]:,.0f} steps/s, {speeds[-1] / speeds[0]:.1f} times. ", end="")
            print(f"Learning takes {learning:.0%}, and could do {last['Speed/Steps per Second'] / learning:,.0f}")
    return speeds[1] >= 12 * speeds[0]


ROWS = {"sweep": sweep, "workers": workers, "scaling": scaling}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= ROWS.keys():
        sys.exit(f"The rows are: {', '.join(ROWS)}")
    met = []
    for name in sys.argv[1:] or ROWS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            shutil.copy(HERE / "contenders" / "sleeper.py", scratch)  # The nodes get it only through Ray.
            met.append(ROWS[name]())
    sys.exit(not all(met))
