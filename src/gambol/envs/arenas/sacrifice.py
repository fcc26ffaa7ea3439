"""Sacrifice: the door opens only when one agent has gone into the pit, and those who are left collect the reward."""

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import GREEN, INK, RED, STONE, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_MOVES = np.array([(0, 0), (0, 1), (0, -1), (-1, 0), (1, 0)])  # Stay, up, down, left, right.


class Sacrifice(Task):
    """The group is paid 1 when a member reaches the open door. The one who opened it is gone by then, and gets nothing.

    So to an agent that counts only what it is paid itself, the pit is never worth it.
    """

    behaviors = {"Sacrifice": BehaviorSpec((SensorSpec("VectorSensor_size11", (11,)),), ActionSpec.unit(0, (5,)))}
    parameters = {"room": Parameter(3, 2, 8)}  # Cells from the middle to a wall.
    keys = {"up": (0, 1), "down": (0, 2), "left": (0, 3), "right": (0, 4)}
    areas = 64
    agents = 3
    teams = (0, 0, 0)
    limit = 25
    seconds = 0.3

    def __init__(self, areas: int) -> None:
        self._place = np.zeros((areas, self.agents, 2))
        self._pit, self._door = np.zeros((2, areas, 2))
        self._gone = np.zeros((areas, self.agents), bool)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        """The pit is in the left wall, and the door in the right."""
        room = self.values["room"][areas].round().astype(np.int64)
        self._pit[areas] = np.column_stack([-room, rng.integers(-room, room + 1)])
        self._door[areas] = np.column_stack([room, rng.integers(-room, room + 1)])
        inside = room[:, None, None] - (1, 0)
        self._place[areas] = rng.integers(-inside, inside + 1, (len(areas), self.agents, 2))
        self._gone[areas] = False

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        room = self.values["room"].round()[:, None, None]
        was_open = self._gone.sum(axis=1) > 0
        moves = _MOVES[actions.discrete.reshape(self._gone.shape)] * ~self._gone[..., None]
        self._place = np.clip(self._place + moves, -room, room)
        falls = (self._place == self._pit[:, None]).all(axis=2) & ~was_open[:, None]
        falls &= falls.cumsum(axis=1) == 1  # The pit holds one.
        self._gone |= falls
        out = was_open & (self._place == self._door[:, None]).all(axis=2).any(axis=1)
        shared = out.repeat(self.agents).astype(np.float32)
        return Outcome(np.zeros_like(shared), out, success=out, group_reward=shared, left=falls.ravel())

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        place, gone = self._place[areas], self._gone[areas]
        here = bodies.of_the_others(~gone[..., None])
        mates = (bodies.of_the_others(place) - place[:, :, None]) * here
        parts = [(each[areas, None] - place) / 3 for each in (self._pit, self._door)]
        parts += [
            (mates / 3).reshape(*gone.shape, -1),
            here[..., 0],
            gone.sum(axis=1)[:, None, None] + 0 * place[..., :1],
        ]
        return (np.concatenate(parts, axis=2).reshape(gone.size, -1),)

    def expert(self) -> Actions:
        """Whoever is nearest the pit goes into it."""
        nearest = np.abs(self._place - self._pit[:, None]).sum(axis=2).argmin(axis=1)
        chosen = (nearest[:, None] == np.arange(self.agents)) & ~self._gone.any(axis=1, keepdims=True)
        way = np.where(chosen[..., None], self._pit[:, None], self._door[:, None]) - self._place
        return choosing((way @ _MOVES.T).argmax(axis=2).ravel())

    def draw(self) -> Canvas:
        room = self.values["room"][0].round() + 0.5
        canvas = Canvas((0, 2.6 * room, -2.3 * room), (0, -0.22 * room, 0), 1.5)
        canvas.floor((room, room), tile=1)
        is_open = self._gone[0].any()
        canvas.patch(self._pit[0], (0.45, 0.45), STONE if is_open else INK)
        canvas.patch(self._door[0], (0.45, 0.45), GREEN if is_open else RED)
        if not is_open:
            canvas.box((room, 0.6, self._door[0, 1]), (0.15, 1.2, 1), RED)
        for x, z in self._place[0, ~self._gone[0]]:
            canvas.agent((x, 0.35, z), np.pi, size=0.7)
        return canvas
