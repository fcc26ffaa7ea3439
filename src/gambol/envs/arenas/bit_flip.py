"""BitFlip: make a row of bits match another, one flip at a time (Andrychowicz et al. 2017, section 3.1)."""

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.core.world import Goals
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, WHITE, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing


def _judge(achieved: Array, desired: Array) -> tuple[Array, Array]:
    reached = (achieved == desired).all(axis=1)
    return reached.astype(np.float32) - 1, reached


class BitFlip(Task):
    """Each step costs 1 until the goal is met, and there are as many steps as bits. Chance almost never meets it."""

    goals = Goals(0, 1, _judge, reaching_ends=True)
    parameters = {"difference": Parameter(0.5, 0.05, 1)}  # The chance that a bit starts wrong.
    areas = 8
    seconds = 0.25

    def __init__(self, areas: int, bits: int = 20) -> None:
        if not isinstance(bits, int) or not 2 <= bits <= 1024:
            raise InputError(f"arena/BitFlip: bits must be a whole number from 2 to 1024, but is {bits!r}.")
        row = spaces.Box(0, 1, (bits,), np.float32)
        self.behaviors = {
            "BitFlip": Codec(spaces.Dict(achieved_goal=row, desired_goal=row), spaces.Discrete(bits)).spec
        }
        self.limit = bits
        self._bits, self._goal = np.zeros((2, areas, bits), np.float32)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._bits[areas] = rng.integers(2, size=(len(areas), self.limit))
        while len(areas):  # Until no goal is met from the start.
            wrong = rng.random((len(areas), self.limit)) < self.values["difference"][areas, None]
            self._goal[areas] = self._bits[areas] != wrong
            areas = areas[~wrong.any(axis=1)]

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        flipped = (np.arange(len(self._bits)), actions.discrete[:, 0])
        self._bits[flipped] = 1 - self._bits[flipped]
        reward, reached = _judge(self._bits, self._goal)
        return Outcome(reward, reached, success=reached)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        return self._bits[areas].copy(), self._goal[areas].copy()

    def expert(self) -> Actions:
        return choosing((self._bits != self._goal).argmax(axis=1))

    def draw(self) -> Canvas:
        half = self.limit / 2
        canvas = Canvas((0, 1.3 * half + 2, -1.5 * half - 2), (0, 0, 0))
        canvas.floor((half + 0.5, 2), tile=1)
        for index, (bit, goal) in enumerate(zip(self._bits[0], self._goal[0], strict=True)):
            canvas.patch((index - half + 0.5, -1), (0.4, 0.4), GREEN if goal else WHITE)
            canvas.box((index - half + 0.5, 0.4, 0.6), [0.8] * 3, BLUE if bit else WHITE)
        return canvas
