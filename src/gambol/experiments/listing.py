"""One line's worth of facts about each run in a folder."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from gambol.core.types import State
from gambol.experiments.histories import GAMBOL, find_runs, read_history
from gambol.metrics.rows import latest_metrics
from gambol.metrics.summaries import EVALUATION_RETURN, RATING, RETURN, total_return
from gambol.storage import record
from gambol.storage.locks import is_locked
from gambol.storage.run_folder import RunFolder

KILLED = "killed"


@dataclass(frozen=True)
class Listed:
    """`scores` is by behaviour: the latest rating in self-play, and otherwise the latest return.

    Attributes:
        budget: the steps that it was given, if that is known.
        modified: when it last wrote, in seconds since the epoch.
    """

    run: str
    path: str
    task: str
    algo: str
    steps: int
    budget: int | None
    scores: dict[str, float]
    state: str
    modified: float

    @property
    def score(self) -> float | None:
        return sum(self.scores.values()) / len(self.scores) if self.scores else None

    @property
    def progress(self) -> str:
        """Such as `2,000 of 5,000`, or only the steps if none are left."""
        if self.budget and self.steps < self.budget:
            return f"{self.steps:,} of {self.budget:,}"
        return f"{self.steps:,}"


def list_runs(folder: Path) -> list[Listed]:
    """Newest first."""
    runs = [
        describe(path, path.relative_to(folder).as_posix() if path != folder else None) for path in find_runs([folder])
    ]
    return sorted(runs, key=lambda each: -each.modified)


def describe(path: Path, name: str | None = None) -> Listed:
    """A run of ML-Agents or Stable-Baselines3 is read from its TensorBoard logs."""
    name, facts = name or path.resolve().name, record.read_record(path)
    return _ours(name, path, facts) if facts or RunFolder(path).metrics_file.is_file() else _theirs(name, path)


def _modified(path: Path) -> float:
    times = []
    for file in (path, *path.glob("metrics.jsonl"), *path.glob(record.RECORD.as_posix()), *path.glob("*/events.*")):
        with contextlib.suppress(OSError):  # A run that is training may have just replaced it.
            times.append(file.stat().st_mtime)
    return max(times[1:] or times, default=0.0)


def _score(row: State) -> float | None:
    score: float | None = row.get(RATING, row.get(EVALUATION_RETURN))
    if score is None and RETURN in row:
        return float(total_return(row))
    return score


def _ours(name: str, path: Path, facts: State) -> Listed:
    config, latest = facts.get("config") or {}, latest_metrics(RunFolder(path).metrics_file)
    env = config.get("env") or {}
    sections = list((config.get("behaviors") or {}).values()) or [config]
    trained = [each for each in sections if not each.get("player")]
    state = facts.get("status", "unknown")
    if is_locked(path):
        state = record.RUNNING
    elif state == record.RUNNING:
        state = KILLED
    logged = sum(row["step"] for row in latest.values())
    budgets = [each.get("steps", 0) for each in trained]
    if not config.get("behaviors"):  # The one section stands for them all.
        budgets *= max(len(latest), 1)
    return Listed(
        name,
        str(path),
        str(env.get("id") or env.get("factory") or env.get("engine") or ("editor" if config else "")),
        ", ".join(dict.fromkeys(str(each.get("algo", "")) for each in trained)),
        max([logged, *RunFolder(path).checkpoints.steps()]),
        sum(budgets) or None,
        {behavior: score for behavior, row in latest.items() if (score := _score(row)) is not None},
        state,
        _modified(path),
    )


def _theirs(name: str, path: Path) -> Listed:
    history = read_history(path, None)
    steps = sum(int(curve.steps[-1]) for curve in history.curves.values())
    scores = {behavior: float(curve.values[-1]) for behavior, curve in history.curves.items()}
    state = "unknown" if history.trainer == GAMBOL else f"by {history.trainer}"
    return Listed(name, str(path), ", ".join(history.curves), "", steps, None, scores, state, _modified(path))
