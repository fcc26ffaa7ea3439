"""Feeding the live view."""

from collections.abc import Callable

from gambol.metrics.status import BehaviorStatus, Status
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

_INTERVAL = 0.25  # Seconds.


class StatusHook(Hook):
    def __init__(self, on_status: Callable[[Status], None], stop_at: int | None) -> None:
        self._on_status, self._stop_at = on_status, stop_at
        self._shown_at = 0.0

    def between_ticks(self, loop: Loop) -> None:
        clock = loop.clock
        if clock.now - self._shown_at < _INTERVAL and not loop.reason:
            return
        self._shown_at = clock.now
        behaviors = [
            BehaviorStatus(each.name, each.counted, each.config.steps, each.metrics.recent_return, each.rating)
            for each in loop.trainers.values()
        ]
        steps = loop.trainers.steps
        left = sum(max(each.limit - each.steps, 0) for each in behaviors)
        if self._stop_at is not None:
            left = min(left, max(self._stop_at - steps, 0))
        speed = clock.speed(steps)
        self._on_status(Status(behaviors, speed, left / speed if speed else None, clock.shares()))
