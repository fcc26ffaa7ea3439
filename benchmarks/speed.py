"""Steps per second beside the peers, in one run: `python benchmarks/speed.py [ROW...] [--repeats N]`.

Contenders take turns, each in a fresh process with every core, so that a slow spell hits all alike. Run it
on a quiet machine. The exit code is 1 if a target is missed.
"""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from peers import HERE, official_ball_config, peer_python, trainer_command


class Contender(NamedTuple):
    """`target` is how many times its speed Gambol should reach."""

    name: str
    measure: Callable[[], float]
    target: float | None = None


def script(python: Path | str, name: str, *arguments: object) -> Callable[[], float]:
    command = [str(part) for part in (python, HERE / "contenders" / name, *arguments)]
    return lambda: float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def beside_sb3(target: float, name: str, *arguments: str) -> list[Contender]:
    peer, cores = peer_python("sb3"), os.cpu_count()
    return [
        Contender("Gambol", script(sys.executable, name, *arguments, "gambol")),
        Contender("SB3, 1 thread", script(peer, name, *arguments, "sb3", 1), target),
        Contender(f"SB3, {cores} threads", script(peer, name, *arguments, "sb3", cores), target),
        Contender("SBX", script(peer, name, *arguments, "sbx", cores), 1.0),
    ]


def unity_ppo(agents: int) -> list[Contender]:
    config = official_ball_config()

    def trainer(*command: object) -> Callable[[], float]:
        return script(sys.executable, "timed_player.py", agents, *command)

    return [
        Contender("Gambol", trainer(*trainer_command("gambol"), config, "--seed=0")),
        Contender("mlagents-learn", trainer(*trainer_command("mlagents"), config, "--seed=0"), 4.0),
        Contender(
            "Ceiling: instant answers", trainer(sys.executable, HERE / "contenders" / "instant_server.py", agents)
        ),
    ]


ROWS: dict[str, Callable[[], list[Contender]]] = {
    "cartpole-ppo": lambda: beside_sb3(2.5, "cartpole_ppo.py"),
    "pendulum-sac": lambda: beside_sb3(1.8, "off_policy.py", "sac"),
    "pendulum-tqc": lambda: beside_sb3(1.8, "off_policy.py", "tqc"),
    "cartpole-dqn": lambda: beside_sb3(1.8, "off_policy.py", "dqn"),
    "unity-ppo-12": lambda: unity_ppo(12),
    "unity-ppo-128": lambda: unity_ppo(128),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores; median of {arguments.repeats}\n")
    print("| Work | Trainer | Steps/s | Range | Gambol's ratio | Target |\n|---|---|---|---|---|---|")
    missed = False
    for row in arguments.rows or ROWS:
        contenders = ROWS[row]()
        rounds = [[contender.measure() for contender in contenders] for _ in range(arguments.repeats)]
        speeds = list(zip(*rounds, strict=True))
        for contender, own in zip(contenders, speeds, strict=True):
            ratio = median(speeds[0]) / median(own)
            short = contender.target is not None and ratio < contender.target
            missed |= short
            verdict = f"{contender.target:g}: {'missed' if short else 'met'}" if contender.target else ""
            cells = (row, contender.name, f"{median(own):,.0f}", f"{min(own):,.0f} to {max(own):,.0f}", f"{ratio:.2f}")
            print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
