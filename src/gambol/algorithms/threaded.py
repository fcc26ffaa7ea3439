"""Learning on a thread while the agents play on.

During an update a frozen copy of the policy acts, and calls that pass data to the learner wait in a queue. The copy
acts for a set number of steps, however soon the update ends. So the lag is bounded, and timing changes nothing.
"""

import contextlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from gambol.algorithms.driver import Driver
from gambol.algorithms.learner import Learned
from gambol.buffers.episodes import Turn
from gambol.core.types import State
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy


class Background:
    def __init__(self, learner: Driver, policy: Policy, lag: int) -> None:
        self._learner = learner
        self._policy = policy
        self._lag = lag
        self._frozen = policy.twin()
        self._thread = ThreadPoolExecutor(1, "gambol-learner")
        self._job: Future[Learned] | None = None
        self._queue: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._left: int | None = None  # Steps for which the copy has yet to act.
        self._learned: Learned = (0, {})
        self._catching_up = False

    def later(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call it now or, during an update, once that is over."""
        if self._job or self._queue:
            self._queue.append((function, arguments))
        else:
            function(*arguments)

    def wait(self) -> None:
        """Wait for the update and run the queued calls, so the learner is safe to read. Raises the update's error."""
        if self._job:
            self._job.exception()  # If this is interrupted, the job is still to be waited for.
            job = self._job
            self._job = None
            self._learned = job.result()
        while self._queue:
            self._catching_up = True
            function, arguments = self._queue.popleft()
            function(*arguments)
            self._catching_up = False

    @property
    def midway(self) -> bool:
        with contextlib.suppress(Exception):  # The run is ending with an error already.
            self.wait()
        return self._catching_up or self._learner.midway

    def learn(self, progress: float) -> Learned:
        """An update is reported when its weights come into use."""
        if self._left is None:
            if progress >= 1 or not self._learner.due:
                return self._learner.learn(progress)
            self._frozen.copy_from(self._policy)
            self._job = self._thread.submit(self._learner.learn, progress)
            self._left = self._lag
        elif self._left <= 0 or progress >= 1:
            self.wait()
            updates, metrics = self._learned
            self._learned = (0, {})
            self._left = None
            final_updates, final_metrics = self._learner.learn(progress) if progress >= 1 else (0, {})
            return updates + final_updates, metrics | final_metrics
        elif self._job and self._job.done():
            self.wait()
        return 0, {}

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        if self._left is None:
            return self._learner.act(turn, progress, rng)
        self._left -= len(turn.rows)
        decision = self._learner.explore(self._frozen, turn, progress, rng)
        self.later(self._learner.record, turn, decision)
        return decision

    def state(self) -> State:
        self.wait()
        frozen = None if self._left is None else self._frozen.state()
        return {"left": self._left, "learned": list(self._learned), "frozen": frozen}

    def restore(self, state: State) -> None:
        if state["left"] is not None:
            self._left = min(state["left"], self._lag)
            self._learned = tuple(state["learned"])
            self._frozen.restore(state["frozen"])

    def close(self) -> None:
        self._thread.shutdown()
