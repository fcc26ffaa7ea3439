"""Gathering one behaviour's evidence as it trains. It only reads, and draws from none of the run's generators."""

import math
import re

import numpy as np

from gambol.buffers.episodes import Episodes, Turn
from gambol.core.steps import Actions
from gambol.core.types import Array, State, on_host
from gambol.core.world import Statistic
from gambol.diagnosis.episode_log import EpisodeLog
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.randomness import randomness
from gambol.diagnosis.window import Window
from gambol.policy.policy import Decision, Policy

_SHORTEST_PERIOD, _LONGEST_PERIOD = 1000, 25_000  # Steps. Between those, a period is a share of the run so far.
_PERIOD_SHARE = 1 / 40
_FEWEST_TICKS = 8  # In a period or a window, so that a crowd's steps can be followed too.
_WINDOW = 2000  # Rows.
_MOST_AGENTS = 256  # In a window. Of a larger crowd, it follows those in the first slots.
_WATCHFUL_STEPS = 50_000  # Until then every step is sampled, while anything is in doubt.
_PERIODS_A_WINDOW = 24  # Otherwise.
_GLIMPSE = 8  # Rows of each period.
_MOST_EXAMPLES, _EXAMPLE_BYTES = 256, 2**19
_TELLS_OF_SUCCESS = re.compile(r"(?i)success|(?<![a-z])(win|won)|goal.?reached|reached.?goal")


class Recorder:
    """Every episode counts. Steps are sampled, in windows, and a glimpse of each period shows how the policy acts."""

    def __init__(self, policy: Policy) -> None:
        self.evidence = Evidence.blank(policy.spec)
        self._policy = policy
        self._episodes, self._window = EpisodeLog(), Window(policy.spec)
        row_bytes = sum(sensor.size * sensor.dtype.itemsize for sensor in policy.view.spec.sensors)
        self._most_examples = min(max(_EXAMPLE_BYTES // row_bytes, _GLIMPSE), _MOST_EXAMPLES)
        self._steps, self._period = 0, _SHORTEST_PERIOD
        self._is_sampling, self._is_crowd = True, False
        self._glimpsed: list[list[Array]] = []  # The columns of `Evidence.examples`, then any of the policy's outputs.
        self._glimpse_left = _GLIMPSE

    def observe(self, ended: Episodes) -> None:
        self._episodes.add(ended)
        if self._is_sampling:
            turn = Turn(ended.rows, ended.lengths, ended.slots)
            self._add_to_window(turn, None)

    def _add_to_window(self, turn: Turn, actions: Actions | None) -> None:
        rows, ages, slots = turn
        if len(slots) > _MOST_AGENTS:
            self._is_crowd = True
        if self._is_crowd:
            watched = np.flatnonzero(slots < _MOST_AGENTS)
            rows, ages, slots = rows.select(watched), ages[watched], slots[watched]
            actions = actions and Actions(*(each[watched] for each in actions))
        if not isinstance(rows.observations[0], np.ndarray):
            rows, actions = rows.on_host(), actions and Actions(*map(on_host, actions))
        if len(slots):
            self._window.add(rows, ages, slots, actions)

    def add_statistic(self, statistic: Statistic) -> None:
        name, value, aggregation = statistic
        if aggregation != "sum" and 0 <= value <= 1 and _TELLS_OF_SUCCESS.search(name):
            self._episodes.add_success(value)

    def record(self, turn: Turn, decision: Decision, rating: float | None) -> None:
        agents = len(turn.slots)
        self._steps += agents
        if self._is_sampling:
            self._add_to_window(turn, decision.actions)
            self._is_sampling = self._window.size < _WINDOW or self._steps < max(self._dense, _FEWEST_TICKS * agents)
        if self._glimpse_left > 0:
            self._glimpse(turn, decision)
        if self._steps >= self._period and self._steps >= _FEWEST_TICKS * agents:
            self._close_period(turn, rating)

    @property
    def _dense(self) -> int:
        """The steps of this period that are sampled however many rows they make."""
        return self._period if self._period <= _WATCHFUL_STEPS * _PERIOD_SHARE else 0

    def _glimpse(self, turn: Turn, decision: Decision) -> None:
        count, record = self._glimpse_left, decision.record
        columns = [*turn.rows.observations, *decision.actions]
        if "logits" in record:
            mask = np.ones(record["logits"].shape, bool) if turn.rows.mask is None else turn.rows.mask
            log_std = record["log_std"]
            if len(log_std) < len(mask):
                log_std = on_host(log_std).repeat(min(len(mask), count), 0)
            columns += [log_std, record["logits"], mask]
        self._glimpsed.append([on_host(column[:count]).copy() for column in columns])
        self._glimpse_left -= len(turn.slots)

    def _close_period(self, turn: Turn, rating: float | None) -> None:
        evidence = self.evidence
        has_window = not self._is_sampling or not evidence.slots.count
        self._digest(evidence, int(turn.ages.max()), rating, with_window=has_window)
        self._episodes.clear()
        self._steps, self._glimpsed, self._glimpse_left = 0, [], _GLIMPSE
        steps = evidence.steps
        self._period = min(max(int(steps * _PERIOD_SHARE), _SHORTEST_PERIOD), _LONGEST_PERIOD)
        if has_window:
            self._window.clear()
            is_watchful = steps < _WATCHFUL_STEPS and evidence.is_in_doubt
            self._is_sampling = is_watchful or len(evidence.history) % _PERIODS_A_WINDOW == 0

    def _digest(self, evidence: Evidence, oldest: int, rating: float | None, *, with_window: bool) -> None:
        sample = self._window.sample() if with_window else None
        if sample:
            with np.errstate(all="ignore"):  # A game's wildest values must not stop its training.
                evidence.add(sample)
        period = self._episodes.summed(evidence)._replace(steps=self._steps)
        if rating is not None:
            period = period._replace(rated=1, ratings=rating)
        reading = self._digest_glimpse(evidence)
        if not math.isnan(reading):
            period = period._replace(measured=1, randomness=reading)
        evidence.history.add(period)
        evidence.oldest = oldest

    def _digest_glimpse(self, evidence: Evidence) -> float:
        """Returns the policy's randomness, or NaN if the learner explores in a way of its own."""
        if not self._glimpsed:
            return math.nan
        columns = [*map(np.concatenate, zip(*self._glimpsed, strict=False))]
        count = len(self._policy.view.spec.sensors) + 2
        examples, outputs = columns[:count], columns[count:]
        if evidence.examples:
            examples = [*map(np.concatenate, zip(evidence.examples, examples, strict=True))]
        evidence.examples = [column[-self._most_examples :] for column in examples]
        return randomness(self._policy, *outputs) if outputs else math.nan

    def begin_task(self) -> None:
        """Scores from here on do not compare with earlier ones."""
        self.evidence.task_began = len(self.evidence.history) + bool(self._steps)

    def evidence_so_far(self, oldest: int, rating: float | None) -> Evidence:
        """A copy, with the period in hand."""
        evidence = Evidence.from_state(self.evidence.state())
        if self._steps:
            self._digest(evidence, oldest, rating, with_window=True)
        return evidence

    def state(self) -> State:
        return {
            "evidence": self.evidence.state(),
            "episodes": self._episodes.state(),
            "window": self._window.state(),
            "glimpsed": self._glimpsed,
            "counts": [self._steps, self._period, self._glimpse_left],
            "is_sampling": self._is_sampling,
            "is_crowd": self._is_crowd,
        }

    def restore(self, state: State) -> None:
        self.evidence = Evidence.from_state(state["evidence"])
        self._episodes.restore(state["episodes"])
        self._window.restore(state["window"])
        self._glimpsed = state["glimpsed"]
        self._steps, self._period, self._glimpse_left = state["counts"]
        self._is_sampling, self._is_crowd = state["is_sampling"], state.get("is_crowd", False)
