"""BitFlip: make a row of bits match another, one flip at a time (Andrychowicz et al. 2017, section 3.1)."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.steps import SUCCESS, Actions, Rows, Steps, Tick
from gambol.core.types import Array, State
from gambol.core.world import Goals

BEHAVIOR = "BitFlip"


def _judge(achieved: Array, desired: Array) -> tuple[Array, Array]:
    reached = (achieved == desired).all(axis=1)
    return reached.astype(np.float32) - 1, reached


class BitFlip:
    """Each step costs 1 until the goal is met, and there are as many steps as bits. Chance almost never meets it."""

    def __init__(self, areas: int = 8, bits: int = 20) -> None:
        if not isinstance(bits, int) or not 2 <= bits <= 1024:
            raise InputError(f"arena/BitFlip: bits must be a whole number from 2 to 1024, but is {bits!r}.")
        row = spaces.Box(0, 1, (bits,), np.float32)
        self.specs = {BEHAVIOR: Codec(spaces.Dict(achieved_goal=row, desired_goal=row), spaces.Discrete(bits)).spec}
        self._nobody = Rows.empty(self.specs[BEHAVIOR])
        self._ids = np.arange(areas, dtype=np.int64)
        self._rng = np.random.default_rng(0)
        self._rows = np.zeros((2, areas, bits), np.float32)  # The bits, and the goal.
        self._age = np.zeros(areas, np.int64)

    def goals(self) -> Goals:
        return Goals(0, 1, _judge, reaching_ends=True)

    def reset(self, seed: int) -> Tick:
        self._rng = np.random.default_rng(seed)
        self._begin(self._ids)
        return {
            BEHAVIOR: Steps(
                self._nobody, Rows(self._ids, tuple(self._rows.copy()), np.zeros(len(self._ids), np.float32))
            )
        }

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        flipped = (0, self._ids, actions[BEHAVIOR].discrete[:, 0])
        self._rows[flipped] = 1 - self._rows[flipped]
        self._age += 1
        reward, reached = _judge(*self._rows)
        ended = self._nobody
        if len(over := (reached | (self._age >= self._rows.shape[2])).nonzero()[0]):
            success = {SUCCESS: reached[over].astype(np.float64)}
            ended = Rows(over, tuple(self._rows[:, over]), reward[over], truncated=~reached[over], extras=success)
            self._begin(over)
            reward[over] = 0
        return {BEHAVIOR: Steps(ended, Rows(self._ids, tuple(self._rows.copy()), reward))}

    def _begin(self, areas: Array) -> None:
        self._age[areas] = 0
        while len(areas):  # Until no goal is met from the start.
            self._rows[:, areas] = self._rng.integers(2, size=(2, len(areas), self._rows.shape[2]))
            areas = areas[_judge(*self._rows[:, areas])[1]]

    def state(self) -> State:
        return {"rows": self._rows.copy(), "age": self._age.copy(), "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> bool:
        if state["rows"].shape != self._rows.shape:
            return False
        self._rows, self._age = state["rows"].copy(), state["age"].copy()
        self._rng.bit_generator.state = state["rng"]
        return True

    def close(self) -> None:
        """There is nothing to release."""
