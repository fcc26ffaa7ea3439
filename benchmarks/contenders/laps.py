"""Timing Gambol between its summaries, and the seed that every contender takes."""

import tempfile
import time
from collections.abc import Mapping
from typing import Any

SEED = 301


def timed_laps(config: dict[str, Any], lap: int, laps: int, num_envs: int = 1) -> float:
    """The seconds for `laps` laps of `lap` steps each, after a first that is not timed."""
    import gambol  # A peer's Python has none.

    class Laps(gambol.Callback):
        def on_summary(self, progress: gambol.Progress, metrics: Mapping[str, float]) -> None:
            assert "Losses/Value Loss" in metrics, "each lap must hold updates"
            ends.append(time.perf_counter())

    ends: list[float] = []
    options = {"steps": lap * (1 + laps), "num_envs": num_envs, "seed": SEED, "quiet": True}
    with tempfile.TemporaryDirectory() as folder:
        gambol.train(config | {"summary_every": lap}, results_dir=folder, callbacks=[Laps()], **options)
    assert len(ends) == 1 + laps
    return ends[-1] - ends[0]
