"""Prints the steps/s that a game sees, and the trainer's peak memory in MB: `timed_player.py SCENE TRAINER_COMMAND...`.

It plays an arena on the Editor's port, as `gambol serve` does. Timing at the player treats every trainer alike,
however each counts its own steps. SCENE is JSON: the arena, its areas and settings, and the decisions to time.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

import psutil

from gambol.core.steps import Actions, Tick
from gambol.envs.arenas import make_arena
from gambol.envs.unity.player import play_for_trainer


class Finished(Exception):
    """Carries the speed."""


class Timed:
    def __init__(self, arena: str, areas: int, settings: dict, first: int, last: int) -> None:
        self._world, self._first, self._last = make_arena(arena, areas, settings), first, last
        self.specs, self.reset, self.close = self._world.specs, self._world.reset, self._world.close
        self._decisions = self._timed_from = 0
        self._started = 0.0

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        self._decisions += sum(len(each.continuous) for each in actions.values())
        if self._decisions <= self._first:
            self._timed_from, self._started = self._decisions, time.perf_counter()
        elif self._decisions >= self._last:
            raise Finished((self._decisions - self._timed_from) / (time.perf_counter() - self._started))
        return self._world.step(actions)


def family(pid: int) -> list[psutil.Process]:
    """mlagents-learn talks to the game from a child process."""
    return [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]


def follow_memory(pid: int, samples: list[int]) -> None:
    """Where the system can say, pages that processes share are counted once."""
    with suppress(psutil.Error):
        while True:
            sizes = [each.memory_full_info() for each in family(pid)]
            samples.append(sum(getattr(each, "pss", each.rss) for each in sizes))
            time.sleep(0.25)


if __name__ == "__main__":
    scene, memory = json.loads(sys.argv[1]), [0]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        trainer = subprocess.Popen(sys.argv[2:], cwd=folder, stdout=output, stderr=output)
        if scene.pop("weigh", False):
            threading.Thread(target=follow_memory, args=(trainer.pid, memory), daemon=True).start()
        try:
            play_for_trainer(lambda _: Timed(**scene), 5004, patience=120)
            output.seek(0)
            sys.exit(f"The trainer left early:\n{output.read().decode(errors='replace')}")
        except Finished as finished:
            print(finished, max(memory) / 1e6)
        finally:
            for process in family(trainer.pid):
                process.kill()
            trainer.wait()
