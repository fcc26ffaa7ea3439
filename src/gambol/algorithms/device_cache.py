"""Keeping images on a GPU, so that they cross to it once and not in every minibatch.

Other observations are small, and are normalised on the way.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gambol.buffers.replay import Replay, sensor_column
from gambol.buffers.table import Selection
from gambol.core.types import Array
from gambol.networks.weights import to_tensor
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 4096


def room_on(device: torch.device) -> int:
    """The bytes that images may use: half of the free memory, which leaves the rest for updates."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else 0


def resident(observations: Sequence[Selection], device: torch.device) -> Sequence[Any]:
    """A rollout's observations, with its images on the device if they fit."""
    if sum(each.nbytes for each in observations if each.dtype == np.uint8) >= room_on(device):
        return observations
    return [torch.from_numpy(each[:]).to(device) if each.dtype == np.uint8 else each for each in observations]


class _Mirror:
    """A copy on the device of one replay column. Checkpoints are still written from the replay."""

    def __init__(self, replay: Replay, column: str, device: torch.device) -> None:
        self._replay = replay
        self._column = column
        self._device = device
        self._rows = torch.zeros(0)
        self._copied = 0
        self._allocate()  # At once, so that the next behaviour sees what room is left.

    def _allocate(self) -> None:
        shape = self._replay.column(self._column, np.arange(0)).shape[1:]
        self._rows = torch.zeros(0)  # Free the old rows before allocating new ones.
        self._rows = torch.zeros(self._replay.capacity, *shape, dtype=torch.uint8, device=self._device)

    def __call__(self, serials: Array) -> Tensor:
        replay = self._replay
        if replay.capacity != len(self._rows):  # A resume may change it.
            self._allocate()
        for start in range(max(self._copied, replay.total - replay.capacity), replay.total, _ROWS_AT_ONCE):
            new = np.arange(start, min(start + _ROWS_AT_ONCE, replay.total))
            self._rows[self._places(new)] = to_tensor(replay.column(self._column, new), self._device)
        self._copied = replay.total
        return self._rows[self._places(serials)]

    def _places(self, serials: Array) -> Tensor:
        return to_tensor(serials % len(self._rows), self._device)


def mirror_images(replay: Replay, policy: Policy) -> None:
    images = {index: each for index, each in enumerate(policy.view.sensors) if each.kind == "image"}
    if policy.plain or not images:
        return
    room = room_on(policy.device)
    if not room:
        return
    needed = replay.capacity * sum(each.size for each in images.values())
    fits = needed < room
    log.info(f"The replay's {needed / 1e9:,.1f} GB of images {'stay' if fits else 'do not fit'} on {policy.device}.")
    if fits:
        replay.mirrors = {name: _Mirror(replay, name, policy.device) for name in map(sensor_column, images)}
