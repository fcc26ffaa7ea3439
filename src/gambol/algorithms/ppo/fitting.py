"""PPO's settings for a task that has no preset, sized to its step budget."""

import math
from typing import Any

_UPDATES = 150  # Roughly, in a whole run.
_SMALLEST_BUFFER, _LARGEST_BUFFER = 256, 16_384
_SMALLEST_BATCH, _BATCHES = 64, 8
COPIES = 8


def fitted_settings(steps: int) -> dict[str, Any]:
    """With these, the units of observations and rewards do not matter."""
    wanted = min(max(steps / _UPDATES, _SMALLEST_BUFFER), _LARGEST_BUFFER)
    buffer_size = 2 ** round(math.log2(wanted))
    sizes = {"buffer_size": buffer_size, "batch_size": max(buffer_size // _BATCHES, _SMALLEST_BATCH)}
    return {
        "network": {"normalize": True},
        "learner": {**sizes, "learning_rate": 1e-3, "learning_rate_end": 0},
        "rewards": {"extrinsic": {"normalize": True}},
    }
