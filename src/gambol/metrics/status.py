"""A run's progress, timing and console line."""

import datetime
import time
from typing import NamedTuple

from gambol.metrics.summaries import (
    EVALUATION_RETURN,
    GROUP_RETURN,
    RATING,
    RETURN,
    SPEED,
    SUCCESS_RATE,
    WIN_RATE,
    Summary,
)

PARTS = ("simulator", "acting", "learning", "other")


class BehaviorStatus(NamedTuple):
    name: str
    steps: int
    limit: int
    recent_return: float | None
    rating: float | None = None

    @property
    def measure(self) -> str:
        return "return" if self.rating is None else "Elo"

    @property
    def score(self) -> float | None:
        return self.recent_return if self.rating is None else self.rating


class Status(NamedTuple):
    """`shares` splits this process's time over `PARTS`. `eta` is in seconds."""

    behaviors: list[BehaviorStatus]
    steps_per_second: float
    eta: float | None
    shares: dict[str, float]

    @property
    def time_left(self) -> str:
        if self.eta is None:
            return "unknown"
        return str(datetime.timedelta(seconds=round(min(self.eta, 1e9))))


class Stopwatch:
    """Adds up the time spent in each of `PARTS`."""

    def __init__(self, steps: int = 0, earlier_seconds: float = 0.0) -> None:
        self._first_step = steps
        self._earlier = earlier_seconds
        self._started = self.now = time.perf_counter()
        self.seconds = dict.fromkeys(PARTS, 0.0)

    def charge(self, part: str) -> None:
        before = self.now
        self.now = time.perf_counter()
        self.seconds[part] += self.now - before

    @property
    def elapsed(self) -> float:
        """Seconds of training, those before a resume included."""
        return self._earlier + self.now - self._started

    def speed(self, steps: int) -> float:
        return (steps - self._first_step) / max(self.now - self._started, 1e-9)

    def shares(self) -> dict[str, float]:
        total = max(self.now - self._started, 1e-9)
        return {part: seconds / total for part, seconds in self.seconds.items()}


def summary_line(summary: Summary, seconds: float, activity: str = "Training") -> str:
    """In the form of ML-Agents' console line, which users' scripts read."""
    scalars = summary.scalars
    start = f"{summary.behavior}. Step: {summary.step}. Time Elapsed: {seconds:.3f} s."
    if SPEED not in scalars:  # An evaluation's.
        wins = [
            f" Wins against {key.removeprefix(WIN_RATE)}: {rate:.0%}."
            for key, rate in scalars.items()
            if key.startswith(WIN_RATE)
        ]
        return f"{start} Evaluation Return: {scalars[EVALUATION_RETURN]:.3f}.{''.join(wins)}"
    if GROUP_RETURN in scalars and RETURN in scalars:
        result = f"Mean Reward: {scalars[RETURN]:.3f}. Mean Group Reward: {scalars[GROUP_RETURN]:.3f}."
    elif {RETURN, f"{RETURN} Std"} <= scalars.keys():
        result = f"Mean Reward: {scalars[RETURN]:.3f}. Std of Reward: {scalars[f'{RETURN} Std']:.3f}."
    elif "Losses/Cloning Loss" in scalars:
        result = " ".join(
            f"{name.partition('/')[2]}: {value:.4f}."
            for name, value in scalars.items()
            if "Loss" in name or "Accuracy" in name
        )
    else:
        result = "No episode was completed since last summary."
    rating = f" ELO: {scalars[RATING]:.3f}." if RATING in scalars else ""
    success = f" Success: {scalars[SUCCESS_RATE]:.0%}." if SUCCESS_RATE in scalars else ""
    return f"{start} {result} {activity}.{rating}{success} {scalars[SPEED]:,.0f} steps/s."
