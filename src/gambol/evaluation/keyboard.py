"""A player that a person controls from the keyboard."""

from collections.abc import Mapping

import numpy as np

from gambol.buffers.episodes import Turn
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.world import Pictured, World
from gambol.evaluation.window import Window
from gambol.networks.distributions import ActionScale

_AXES = (("up", "down"), ("right", "left"), ("w", "s"), ("d", "a"), ("i", "k"), ("l", "j"))
_ROWS = ("123456789", "qetyuop", "zxcvbnm", "fgh")


def default_keys(actions: ActionSpec) -> dict[str, tuple[int, float]]:
    """Each key's action (the continuous ones first, then the branches), and the value that it gives while held."""
    keys = {}
    for index, (positive, negative) in enumerate(_AXES[: actions.continuous]):
        keys[positive] = (index, 1.0)
        keys[negative] = (index, -1.0)
    for index, (row, size) in enumerate(zip(_ROWS, actions.branches, strict=False), actions.continuous):
        keys |= {key: (index, float(choice)) for choice, key in enumerate(row[: size - 1], 1)}
    return keys


class KeyboardPlayer:
    """With no key down, every action is 0. Escape or closing the window is taken as Ctrl-C."""

    def __init__(
        self, name: str, spec: BehaviorSpec, world: World, keys: Mapping[str, tuple[int, float]], slowness: float
    ) -> None:
        self.name = name
        self.spec = spec
        self._world = world
        self._slowness = slowness
        self._keys = keys or default_keys(spec.actions)
        self._scale = ActionScale.of(spec.actions, 1.0)
        self._window = Window(f"{name}: {' '.join(self._keys)}. Escape ends it.")

    def act(self, turn: Turn) -> Actions:
        spec = self.spec.actions
        if len(turn.rows) > 1:
            raise InputError(
                f"A keyboard plays one agent, and {self.name!r} has {len(turn.rows)}. Set env.num_envs to 1. For "
                "FoodCollector, also set env.kwargs.school to true, and play its Teacher."
            )
        if isinstance(self._world, Pictured):
            image, seconds = self._world.picture()
        else:
            image = np.zeros((120, 640, 3), np.uint8)
            seconds = 0.0
        held = self._window.show(image, seconds * self._slowness)
        if held is None:
            raise KeyboardInterrupt
        values = np.zeros((1, spec.continuous + len(spec.branches)), np.float32)
        for key in sorted(held & self._keys.keys()):
            index, value = self._keys[key]
            values[0, index] = value
        chosen = values[:, spec.continuous :].astype(np.int64)
        if turn.rows.mask is not None:
            for branch, choices in enumerate(spec.branch_slices):
                allowed = turn.rows.mask[0, choices]
                if not allowed[chosen[0, branch]]:
                    chosen[0, branch] = allowed.argmax()
        return Actions(self._scale.apply(values[:, : spec.continuous]), chosen)

    def close(self) -> None:
        self._window.close()
