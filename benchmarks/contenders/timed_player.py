"""Prints the steps/s that a game sees: `timed_player.py AGENTS TRAINER_COMMAND...`.

It plays Ball on the Editor's port, as `gambol serve` does. Timing at the player treats every trainer alike,
however each counts its own steps.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping

import psutil

from gambol.core.steps import Actions, Tick
from gambol.worlds.arenas.ball import Ball
from gambol.worlds.unity.player import play_for_trainer

# Halfway between updates of 12,000 steps, so that the window holds five whole cycles.
FIRST, LAST = 6_000, 66_000


class Finished(Exception):
    """Carries the speed."""


class TimedBall(Ball):
    decisions = timed_from = 0
    started = 0.0

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        self.decisions += len(actions["3DBall"].continuous)
        if self.decisions <= FIRST:
            self.timed_from, self.started = self.decisions, time.perf_counter()
        elif self.decisions >= LAST:
            raise Finished((self.decisions - self.timed_from) / (time.perf_counter() - self.started))
        return super().step(actions)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        trainer = subprocess.Popen(sys.argv[2:], cwd=folder, stdout=output, stderr=output)
        try:
            play_for_trainer(lambda _: TimedBall(int(sys.argv[1])), 5004, patience=60)
            output.seek(0)
            sys.exit(f"The trainer left early:\n{output.read().decode(errors='replace')}")
        except Finished as finished:
            print(finished)
        finally:
            # mlagents-learn talks to the game from a child process, which holds the port.
            for process in [*psutil.Process(trainer.pid).children(recursive=True), trainer]:
                process.kill()
            trainer.wait()
