"""Hallway: see a symbol, walk on, and enter the goal that bears the same one."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import ORANGE, PURPLE, STONE, WHITE, Canvas, mix
from gambol.envs.arenas.kit.rays import Boxes, Rays
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_ROOM = np.array([4.0, 9.0])
_GOALS = np.array([(-2.0, 8.5), (2.0, 8.5)])
_GOAL_HALVES = np.array([2.0, 0.5])
_SYMBOL_HALVES = np.array([1.5, 0.25])
_RAYS = Rays(2, 60, 7, tags=5)  # The O goal, the X goal, the O symbol, the X symbol, and walls.
_TURN = math.radians(25)
# For each action: nothing, forward, back, turn right, turn left.
_THRUST = np.array([0, 1, -0.5, 0, 0])
_TURNING = np.array([0, 0, 0, 1, -1])


class Hallway(Task):
    """No place shows both the symbol and a goal. The right goal pays 1, and the wrong one -0.1."""

    behaviors = {"Hallway": BehaviorSpec((_RAYS.spec("RayPerceptionSensor"),), ActionSpec.unit(0, (5,)))}
    # The distance is from the goals. Past 7, no ray reaches from one to the other.
    parameters = {"symbol_distance": Parameter(12, 2, 13)}
    keys = {"up": (0, 1), "down": (0, 2), "right": (0, 3), "left": (0, 4)}
    limit = 100

    def __init__(self, areas: int) -> None:
        self._place, self._symbol_place = np.zeros((2, areas, 2))
        self._heading, self._speed = np.zeros((2, areas))
        self._symbol, self._left = np.zeros((2, areas), np.int64)  # 0 is O, and 1 is X.

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        across, turn, sideways = rng.uniform(-1, 1, (3, len(areas)))
        depth = 8 - self.values["symbol_distance"][areas]
        self._symbol_place[areas] = np.column_stack([sideways, depth])
        self._place[areas] = np.column_stack([across, depth - 3])
        self._heading[areas] = 0.5 * turn
        self._speed[areas] = 0
        self._symbol[areas], self._left[areas] = rng.integers(2, size=(2, len(areas)))

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        action = actions.discrete[:, 0]
        self._heading += _TURN * _TURNING[action]
        self._speed += 0.5 * (1.2 * _THRUST[action] - self._speed)
        self._place = bodies.keep_within(self._place + bodies.facing(self._heading) * self._speed[:, None], 0.5, _ROOM)
        arrived = self._place[:, 1] > 7.5
        right = arrived & ((self._place[:, 0] < 0) == (self._left == self._symbol))
        final_reward = np.where(right, 1.0, -0.1)
        return Outcome(np.where(arrived, final_reward, -1 / self.limit / 2), arrived, success=right)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        left = self._left[areas]
        things = [
            Boxes(_GOALS, _GOAL_HALVES, np.column_stack([left, 1 - left])),
            Boxes(self._symbol_place[areas, None], _SYMBOL_HALVES, 2 + self._symbol[areas, None]),
            Boxes(np.zeros((1, 2)), _ROOM, 4),
        ]
        return (_RAYS.cast(self._place[areas], self._heading[areas], things),)

    def expert(self) -> Actions:
        turn = bodies.bearing(_GOALS[(self._left != self._symbol).astype(int)] - self._place, self._heading)
        return choosing(np.select([turn > 0.6 * _TURN, turn < -0.6 * _TURN], [3, 4], 1))

    def draw(self) -> Canvas:
        canvas = Canvas((15, 15, -7), (0, -0.8, 0), 1.45)
        canvas.floor(_ROOM)
        marks = [
            (self._symbol_place[0], self._symbol[0]),
            (_GOALS[0] - (0, 0.7), self._left[0]),
            (_GOALS[1] - (0, 0.7), 1 - self._left[0]),
        ]
        for index, ((x, z), symbol) in enumerate(marks):
            color = PURPLE if symbol else ORANGE
            halves = (2, 1.2) if index else (1.5, 1.2)
            canvas.patch((x, z), halves, mix(color, WHITE, 0.7))
            radius = 0.7 + 0.2 * symbol
            if symbol:
                canvas.cross(np.array([x, 0, z]), radius, color)
            else:
                canvas.ring(np.array([x, 0, z]), radius, color)
        canvas.box((-4.2, 0.6, 0), (0.4, 1.2, 18), STONE, layer=-1)
        canvas.box((-0.2, 0.6, 9.2), (8.4, 1.2, 0.4), STONE, layer=-1)
        canvas.agent(np.insert(self._place[0], 1, 0.6), self._heading[0], size=1.2)
        return canvas
