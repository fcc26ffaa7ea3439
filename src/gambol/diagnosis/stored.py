"""`run_logs/evidence.safetensors`, and diagnosing a run from what it stored."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError

from gambol.core.errors import DamagedError, InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.finding import Case, Setup
from gambol.diagnosis.history import Totals
from gambol.metrics.rows import read_rows
from gambol.metrics.summaries import RATING, RETURN, SUCCESS_RATE, total_return
from gambol.storage.files import patiently, replace_file
from gambol.storage.locks import is_locked
from gambol.storage.run_folder import RunFolder
from gambol.storage.trees import pack, unpack

log = logging.getLogger(__name__)

_FORMAT = 1


def _file(folder: RunFolder) -> Path:
    return folder.logs / "evidence.safetensors"


def write_cases(folder: RunFolder, cases: Iterable[Case]) -> None:
    behaviors = {case.behavior: {"setup": case.setup._asdict(), "evidence": case.evidence.state()} for case in cases}
    try:
        replace_file(_file(folder), pack({"format": _FORMAT, "behaviors": behaviors}), synced=False)
    except OSError as error:
        log.warning(f"{_file(folder)} was not updated ({error}). Only `gambol diagnose` and `report` read it.")


def read_cases(folder: RunFolder) -> list[Case]:
    """One for each behaviour that learns."""
    file, is_over = _file(folder), not is_locked(folder.path)
    if not file.is_file():
        log.warning(
            f"{folder.path} has no {file.name}, so only its curves were checked, and not its sensors, actions or "
            "episode ends. Resuming it gathers the rest."
        )
        return _cases_from_metrics(folder, is_over=is_over)
    try:
        stored = unpack(patiently(file.read_bytes))
    except (SafetensorError, json.JSONDecodeError, UnicodeDecodeError, KeyError):
        raise DamagedError(f"{file} is damaged. `gambol train --resume --stop-at 0` writes it again.") from None
    if stored["format"] > _FORMAT:
        raise InputError(f"{file} is from a later version of Gambol, so upgrade Gambol.")
    return [
        Case(name, Setup(**each["setup"]), Evidence.from_state(each["evidence"]), is_over)
        for name, each in stored["behaviors"].items()
    ]


def _cases_from_metrics(folder: RunFolder, *, is_over: bool) -> list[Case]:
    checkpoint, rows = folder.checkpoints.latest(), read_rows(folder.metrics_file)
    cases = []
    for name, policy in checkpoint.read("policies").items():
        evidence = Evidence.blank(BehaviorSpec.from_state(policy["spec"]))
        _fill_from_metrics(evidence, [row for row in rows.get(name, []) if RETURN in row])
        setup = Setup.of(checkpoint.manifest["config"], name, engine=None, lessons_remain=False)
        cases.append(Case(name, setup, evidence, is_over))
    return cases


def _fill_from_metrics(evidence: Evidence, rows: list[State]) -> None:
    step, lessons, rewards = 0, None, evidence.rewards
    for row in rows:
        now = [value for key, value in row.items() if key.startswith("Environment/Lesson Number/")]
        if now != lessons:
            evidence.task_began, lessons = len(evidence.history), now
        count, success = row.get("Environment/Episodes", 1), row.get(SUCCESS_RATE)
        mean, std = total_return(row), row.get(f"{RETURN} Std", 0)
        length = row.get("Environment/Episode Length", 0)
        rewards.lowest_return = min(rewards.lowest_return, mean - std)
        rewards.highest_return = max(rewards.highest_return, mean + std)
        period = Totals(
            steps=row["step"] - step,
            ended=count,
            episodes=count,
            lengths=count * length,
            returns=count * mean,
            squared_returns=count * (mean**2 + std**2),
            single_steps=count * (length == 1),
            judged=0 if success is None else count,
            successes=count * (success or 0),
            rated=RATING in row,
            ratings=row.get(RATING, 0),
        )
        evidence.history.add(period)
        step = row["step"]
