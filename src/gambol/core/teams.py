"""Taking a tick apart by team, and putting the teams' actions together again."""

from collections.abc import Mapping

import numpy as np

from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import Array


def teams_of(rows: Rows) -> Array:
    """[B] int64."""
    return np.zeros(len(rows), np.int64) if rows.team is None else rows.team


def teams_in(steps: Steps) -> list[int]:
    """In order of appearance."""
    return list(dict.fromkeys([*teams_of(steps.deciding).tolist(), *teams_of(steps.ended).tolist()]))


def share_of(steps: Steps, team: int, *, others: bool = False) -> Steps:
    """One team's rows, or all the `others`. Lost ids name no team, so every share has them all."""
    ended, deciding = (
        rows.select((teams_of(rows) == team) != others) if len(rows) else rows for rows in (steps.ended, steps.deciding)
    )
    return Steps(ended, deciding, steps.lost)


def interleave(labels: Array, answers: Mapping[int, Actions]) -> Actions:
    """Actions for B rows, from [B] labels and the actions for the rows of each label."""
    first = next(iter(answers.values()))
    if len(answers) == 1:
        return first
    merged = Actions(*(np.empty((len(labels), part.shape[1]), part.dtype) for part in first))
    for label, answer in answers.items():
        rows = labels == label
        merged.continuous[rows], merged.discrete[rows] = answer
    return merged
