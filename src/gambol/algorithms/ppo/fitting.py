"""PPO's settings for a task that has no preset, sized to its step budget."""

import math
from typing import Any

_UPDATES = 150  # Roughly, in a whole run.
_SMALLEST_BUFFER, _LARGEST_BUFFER = 256, 16_384
_SMALLEST_BATCH, _BATCHES = 64, 8
COPIES = 8
MANY_COPIES = 256
_HORIZON, _BATCHES_OF_MANY = 24, 4


def batch_settings(copies: int) -> dict[str, Any]:
    """For at least `MANY_COPIES`, as for legged robots (Rudin et al. 2021): short stretches of every copy."""
    sizes = {"buffer_size": _HORIZON * copies, "batch_size": _HORIZON * copies // _BATCHES_OF_MANY}
    steps = {"epochs": 5, "learning_rate": 1e-3, "adaptive_kl": 0.01, "max_gradient_norm": 1.0}
    return {
        "network": {"hidden": [128, 128], "activation": "elu", "normalize": True},
        "learner": {**sizes, **steps, "entropy_weight": 0.005},
        "rewards": {"extrinsic": {"normalize": True}},
    }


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
