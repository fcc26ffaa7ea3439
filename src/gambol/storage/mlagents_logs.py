"""The two JSON files that ML-Agents keeps in `run_logs`, which users' scripts read."""

import json
from collections.abc import Mapping

import torch

from gambol.core.types import State
from gambol.core.version import VERSION
from gambol.storage.files import replace_file
from gambol.storage.run_folder import RunFolder


def write_status(
    folder: RunFolder,
    returns: Mapping[str, Mapping[int, float | None]],
    ratings: Mapping[str, float],
    lessons: Mapping[str, int],
) -> None:
    """`training_status.json`. `returns` gives each behaviour's recent return at each kept checkpoint."""
    status: State = {name: {"lesson_num": lesson} for name, lesson in lessons.items()}
    for name, by_step in returns.items():
        entries = [
            {
                "steps": step,
                "file_path": str(model),
                "reward": reward,
                "creation_time": model.stat().st_mtime,
                "auxillary_file_paths": [str(folder.checkpoints.path / str(step))],  # Their spelling.
            }
            for step, reward in by_step.items()
            if (model := folder.model(name, step)).is_file()
        ]
        final = {"final_checkpoint": entries[-1] | {"file_path": str(folder.model(name))}} if entries else {}
        status[name] = {"checkpoints": entries, **final, **({"elo": ratings[name]} if name in ratings else {})}
    status["metadata"] = {
        "stats_format_version": "0.3.0",
        "gambol_version": VERSION,
        "torch_version": torch.__version__,
    }
    replace_file(folder.logs / "training_status.json", json.dumps(status, indent=4).encode())


def write_timers(folder: RunFolder, seconds: Mapping[str, float], gauges: Mapping[str, Mapping[str, float]]) -> None:
    """`timers.json`: this process's time by part, and the range of each metric."""
    timers = {
        "name": "root",
        "gauges": gauges,
        "metadata": {"timer_format_version": "0.1.0", "gambol_version": VERSION},
        "total": sum(seconds.values()),
        "count": 1,
        "self": 0.0,
        "children": {part: {"total": total, "count": 1, "self": total} for part, total in seconds.items()},
    }
    replace_file(folder.logs / "timers.json", json.dumps(timers, indent=4).encode())
