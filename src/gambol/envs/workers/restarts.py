"""How often a failed worker may be started again."""

import time
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class RestartBudget:
    """At most `lifetime` restarts for each worker, and `burst` of them in any `period` seconds. None is no limit."""

    lifetime: int | None
    burst: int | None = None
    period: float = 60.0
    _times: defaultdict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    def spend(self, worker: int) -> str | None:
        """Use up one restart, or else say why there is none."""
        times = self._times[worker]
        now = time.monotonic()
        if self.lifetime is not None and len(times) >= self.lifetime:
            return f"It has used all {self.lifetime} of its restarts (env.max_restarts)."
        if self.burst is not None and sum(now - then < self.period for then in times) >= self.burst:
            return f"It may restart only {self.burst} time(s) in {self.period:g} s (unity.restart_burst)."
        times.append(now)
        return None
