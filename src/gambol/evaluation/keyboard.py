"""A person as a player, through a window."""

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
    keys = {
        key: (index, value)
        for index, pair in enumerate(_AXES[: actions.continuous])
        for key, value in zip(pair, (1.0, -1.0), strict=True)
    }
    for index, (row, size) in enumerate(zip(_ROWS, actions.branches, strict=False), actions.continuous):
        keys |= {key: (index, float(choice)) for choice, key in enumerate(row[: size - 1], 1)}
    return keys


class KeyboardPlayer:
    """With no key down, every action is 0. Escape or closing the window is taken as Ctrl-C."""

    def __init__(
        self, name: str, spec: BehaviorSpec, world: World, keys: Mapping[str, tuple[int, float]], slowness: float
    ) -> None:
        self.name, self.spec, self._world, self._slowness = name, spec, world, slowness
        self._keys, self._scale = keys or default_keys(spec.actions), ActionScale.of(spec.actions, 1.0)
        self._window = Window(f"{name}: {' '.join(self._keys)}. Escape ends it.")

    def act(self, turn: Turn) -> Actions:
        spec = self.spec.actions
        if len(turn.rows) > 1:
            raise InputError(
                f"A keyboard plays one agent, and {self.name!r} has {len(turn.rows)}. Set env.num_envs to 1. For "
                "FoodCollector, also set env.kwargs.school to true, and play its Teacher."
            )
        image, seconds = (
            self._world.picture() if isinstance(self._world, Pictured) else (np.zeros((120, 640, 3), np.uint8), 0.0)
        )
        if (held := self._window.show(image, seconds * self._slowness)) is None:
            raise KeyboardInterrupt
        values = np.zeros((1, spec.continuous + len(spec.branches)), np.float32)
        for key in sorted(held & self._keys.keys()):
            values[0, self._keys[key][0]] = self._keys[key][1]
        chosen = values[:, spec.continuous :].astype(np.int64)
        for branch, choices in enumerate(spec.branch_slices):
            if turn.rows.mask is not None and not (allowed := turn.rows.mask[0, choices])[chosen[0, branch]]:
                chosen[0, branch] = allowed.argmax()
        return Actions(self._scale.apply(values[:, : spec.continuous]), chosen)

    def close(self) -> None:
        self._window.close()
