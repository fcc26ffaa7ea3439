"""Keeping a rollout on the device of a tensor simulator, so that its observations and actions never leave it."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch

from gambol.algorithms.learner import LearnerSetup
from gambol.buffers.table import Table
from gambol.core.types import Array
from gambol.core.world import Batched


def against_tensors(setup: LearnerSetup) -> str | None:
    """Why an on-policy learner must have its observations on the host, if it must."""
    policy, behavior, world = setup.policy, setup.behavior, setup.world
    if not isinstance(world, Batched):
        return "they come from there"
    if torch.empty(0, device=policy.device).device != torch.device(world.device):
        return f"it learns on {policy.device}"
    reasons = {
        "it has network.memory, stack, previous_action, goal_sensors or entity_sensors": policy.view.changes,
        "it has gSDE": policy.config.sigma == "gsde",
        "it has an action mask": policy.codec.mask_sensors,
        "it has a reward signal of its own": behavior.rewards.signals.keys() - {"extrinsic"},
        "it is threaded": behavior.threaded,
        "it has self-play": behavior.self_play,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


class DeviceTable(Table):
    """The `large` columns are tensors. The rest, which say how the rows follow each other, stay on the host."""

    def __init__(
        self, blank_row: Mapping[str, Array], expected: int, large: Collection[str], *, device: torch.device
    ) -> None:
        super().__init__(blank_row, expected)
        self._large, self._device = large, device

    def _zeros(self, name: str, rows: int) -> Any:
        if name not in self._large:
            return super()._zeros(name, rows)
        blank = torch.from_numpy(self._blank[name])
        return blank.new_zeros((rows, *blank.shape), device=self._device)

    def _fitted(self, name: str, values: Any) -> Any:
        if name in self._large and isinstance(values, np.ndarray):
            return torch.tensor(values, device=self._device)
        return values
