"""Steps per second beside the peers, in one run: `python benchmarks/speed.py [ROW...] [--repeats N]`.

Contenders take turns, each in a fresh process, so that a slow spell hits all alike. Run it
on a quiet machine. The exit code is 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from contenders.laps import SEED
from peers import HERE, official_config, peer_python, trainer_command

CEILING = "Ceiling"


class Contender(NamedTuple):
    """`measure` gives steps/s, and perhaps peak memory in MB. Gambol should be `target` times as fast."""

    name: str
    measure: Callable[[], list[float]]
    target: float | None = None


def script(python: Path | str, name: str, *arguments: object) -> Callable[[], list[float]]:
    command = [str(part) for part in (python, HERE / "contenders" / name, *arguments)]

    def measure() -> list[float]:
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return [*map(float, output.splitlines()[-1].split())]

    return measure


def timed_player(scene: dict, *command: object) -> Callable[[], list[float]]:
    return script(sys.executable, "timed_player.py", json.dumps(scene), *command)


def beside_rltools(algo: str) -> list[Contender]:
    return [
        Contender("Gambol", script(sys.executable, "one_core.py", algo, "gambol")),
        Contender("RLtools", script(peer_python("rltools"), "one_core.py", algo, "rltools"), 1.0),
        Contender(CEILING, script(sys.executable, "bare_products.py", f"small-{algo}")),
    ]


def beside_sb3(target: float, name: str, *arguments: str) -> list[Contender]:
    """The ceiling is the environments and the matrix products alone."""
    peer, cores = peer_python("sb3"), os.cpu_count()
    return [
        Contender("Gambol", script(sys.executable, name, *arguments, "gambol")),
        Contender("SB3, 1 thread", script(peer, name, *arguments, "sb3", 1), target),
        Contender(f"SB3, {cores} threads", script(peer, name, *arguments, "sb3", cores), target),
        Contender("SBX", script(peer, name, *arguments, "sbx", cores), 1.0),
        Contender(CEILING, script(sys.executable, "bare_products.py", *arguments or ["ppo"])),
    ]


def over_the_wire(config: str, target: float, **scene: object) -> list[Contender]:
    """One of ML-Agents' own files. The timed decisions hold whole cycles of collecting and updating.

    The ceiling is a server that answers at once and learns nothing.
    """
    scene = {"settings": {}, **scene}
    arguments = [official_config(config), f"--seed={SEED}"]
    ours, theirs = ([*trainer_command(name), *arguments] for name in ("gambol", "mlagents"))
    return [
        Contender("Gambol", timed_player(scene, *ours)),
        Contender("mlagents-learn", timed_player(scene, *theirs), target),
        Contender(CEILING, timed_player(scene, sys.executable, HERE / "contenders" / "instant_server.py")),
    ]


def unity_ppo(agents: int, target: float) -> list[Contender]:
    return over_the_wire("ppo/3DBall", target, arena="arena/Ball", areas=agents, first=30_000, last=78_000)


def ray_arenas() -> list[Contender]:
    """These stand alone: each should pass 50,000."""
    names = ("Hallway", "FoodCollector", "PushBlock", "WallJump")
    return [Contender(name, script(sys.executable, "arena_steps.py", f"arena/{name}")) for name in names]


ROWS: dict[str, Callable[[], list[Contender]]] = {
    "small-sac": lambda: beside_rltools("sac"),
    "small-ppo": lambda: beside_rltools("ppo"),
    "cartpole-ppo": lambda: beside_sb3(12, "cartpole_ppo.py"),
    "pendulum-sac": lambda: beside_sb3(4, "off_policy.py", "sac"),
    "pendulum-tqc": lambda: beside_sb3(4, "off_policy.py", "tqc"),
    "cartpole-dqn": lambda: beside_sb3(6, "off_policy.py", "dqn"),
    "unity-ppo-12": lambda: unity_ppo(12, 6.5),
    "unity-ppo-128": lambda: unity_ppo(128, 9),
    "unity-camera": lambda: over_the_wire(
        "ppo/GridWorld",
        2.5,
        arena="arena/GridWorld",
        areas=9,
        settings={"pixels": 84},
        first=600,
        last=3160,
        weigh=True,
    ),
    "unity-lstm": lambda: over_the_wire("ppo/Hallway", 4, arena="arena/Hallway", areas=16, first=3000, last=23_480),
    # An episode is a segment, so an update is due about every 41,000 decisions, half of which are the opponents'.
    "unity-poca": lambda: over_the_wire("poca/SoccerTwos", 4, arena="arena/Soccer", areas=8, first=3200, last=54_400),
    "ray-arenas": ray_arenas,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores; median of {arguments.repeats}\n")
    print("| Work | Trainer | Steps/s | Range | Gambol over it | Peak MB |\n|---|---|---|---|---|---|")
    missed = False
    for row in arguments.rows or ROWS:
        contenders = ROWS[row]()
        rounds = [[contender.measure() for contender in contenders] for _ in range(arguments.repeats)]
        results = list(zip(*rounds, strict=True))
        speeds = [[each[0] for each in own] for own in results]
        for contender, own, measured in zip(contenders, speeds, results, strict=True):
            memory = max(sum(each[1:]) for each in measured)
            comparison = ""
            if contenders[0].name == "Gambol" and contender is not contenders[0]:
                ratio = median(speeds[0]) / median(own)
                short = ratio < (contender.target or 0)
                missed |= short
                comparison = f"{ratio:.2f}" + (f" (short of {contender.target:g})" if short else "")
            cells = (row, contender.name, f"{median(own):,.0f}", f"{min(own):,.0f} to {max(own):,.0f}", comparison)
            print(f"| {' | '.join(cells)} | {f'{memory:,.0f}' if memory else ''} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
