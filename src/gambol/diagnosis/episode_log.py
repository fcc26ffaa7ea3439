"""The episodes of the period in hand, until they are summed."""

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.core.steps import SUCCESS
from gambol.core.types import Array, State
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.history import Totals

BONUS = 5  # Times the mean size of a reward.
# What a column is where a world leaves it out: lengths, returns, group returns, whole, reward, group reward,
# truncated and success.
_ABSENT = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, np.nan)


class EpisodeLog:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._table: Array = np.zeros((len(_ABSENT), 0))
        self._ticks: list[tuple[Array | None, ...]] = []
        self._reported = [0.0, 0.0]  # The count and the sum of the statistics that tell of success.

    def add(self, ended: Episodes) -> None:
        rows = ended.rows
        ends = rows.reward, rows.group_reward, rows.truncated, rows.extras.get(SUCCESS)
        self._ticks.append((ended.lengths, ended.returns, ended.group_returns, ended.whole, *ends))

    def add_success(self, value: float) -> None:
        self._reported = [self._reported[0] + 1, self._reported[1] + value]

    def _joined(self) -> Array:
        """[columns, E]."""
        if self._ticks:
            columns = list(zip(*self._ticks, strict=True))
            sizes = [*map(len, columns[0])]
            joined = [_filled(parts, sizes, absent) for parts, absent in zip(columns, _ABSENT, strict=True)]
            self._table, self._ticks = np.concatenate([self._table, joined], axis=1), []
        return self._table

    def summed(self, evidence: Evidence) -> Totals:
        """It also tells the evidence of the extremes."""
        table = self._joined()
        judged, successes = self._reported
        ended = table.shape[1]
        lengths, own, shared, _, reward, group_reward, truncated, success = table[:, table[3] > 0]
        if not len(lengths):
            return Totals(ended=ended, judged=judged, successes=successes)
        returns, last, terminated = own + shared, reward + group_reward, truncated == 0
        rewards = evidence.rewards
        rewards.largest = max(rewards.largest, float(np.abs(last).max()))
        rewards.lowest_return = min(rewards.lowest_return, float(returns.min()))
        rewards.highest_return = max(rewards.highest_return, float(returns.max()))
        evidence.reports_success |= not np.isnan(success).all()
        succeeded = success > 0.5
        if evidence.reports_success:
            judged, successes = len(lengths), _count(succeeded)
        expected = rewards.usual * lengths
        eventful = (np.abs(returns - expected) > 1e-3 * np.abs(expected)) | (terminated & bool(rewards.usual))
        return Totals(
            ended=ended,
            episodes=len(lengths),
            lengths=lengths.sum(),
            returns=returns.sum(),
            squared_returns=np.square(returns).sum(),
            single_steps=_count(lengths == 1),
            terminations=_count(terminated),
            paid_ends=_count(terminated & (last > 0)),
            bonus_ends=_count(terminated & (last > BONUS * rewards.mean_size)),
            last_rewards=last[terminated].sum(),
            eventful=_count(eventful),
            eventful_lengths=lengths[eventful].sum(),
            judged=judged,
            successes=successes,
            successful_episodes=_count(succeeded),
            successful_returns=returns[succeeded].sum(),
        )

    def state(self) -> State:
        return {"table": self._joined(), "reported": self._reported}

    def restore(self, state: State) -> None:
        self._table, self._ticks, self._reported = state["table"], [], state["reported"]


def _filled(parts: tuple[Array | None, ...], sizes: list[int], absent: float) -> Array:
    present = [part for part in parts if part is not None]
    if not present:
        return np.full(sum(sizes), absent)
    if len(present) < len(parts):
        present = [np.full(size, absent) if part is None else part for part, size in zip(parts, sizes, strict=True)]
    return np.concatenate(present)


def _count(flags: Array) -> int:
    return int(np.count_nonzero(flags))
