"""Pyramids: find a switch, which raises a pyramid in another room, and then reach that. Nothing else pays."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import GREEN, ORANGE, RED, STONE, Canvas
from gambol.envs.arenas.kit.rays import Boxes, Discs, Rays
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_ROOM = np.array([15.0, 5.0])
_RADIUS = 0.5
# Three rooms in a row. The door to the switch's is at the back, and that to the pyramid's at the front.
_WALLS = np.array([(5.0, -2.5), (-5.0, 2.5)])
_WALL_HALVES = np.array([0.5, 3.5])
_DOORS = np.array([(5.0, 3.0), (-5.0, -3.0)])
_RAYS = Rays(3, 75, 15, tags=4)  # Walls, the switch off, the switch on, and the pyramid.
_TURN = math.radians(25)
_THRUST = np.array([0, 1, -0.5, 0, 0])
_TURNING = np.array([0, 0, 0, 1, -1])


class Pyramids(Task):
    """The pyramid pays 2, and an episode's time costs 1 in all. Chance almost never finds both."""

    behaviors = {
        "Pyramids": BehaviorSpec(
            (_RAYS.spec("RayPerceptionSensor"), SensorSpec("VectorSensor_size6", (6,))), ActionSpec.unit(0, (5,))
        )
    }
    parameters = {"switch_size": Parameter(1.5, 0.5, 3)}
    keys = {"up": (0, 1), "down": (0, 2), "right": (0, 3), "left": (0, 4)}
    limit = 200

    def __init__(self, areas: int) -> None:
        self._place, self._switch, self._pyramid = np.zeros((3, areas, 2))
        self._heading, self._speed = np.zeros((2, areas))
        self._on = np.zeros(areas, bool)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        for places, middle in ((self._place, 0), (self._switch, 11), (self._pyramid, -11)):
            places[areas] = rng.uniform((middle - 2, -3), (middle + 2, 3), (len(areas), 2))
        self._heading[areas] = rng.uniform(0, math.tau, len(areas))
        self._speed[areas] = 0
        self._on[areas] = False

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        action = actions.discrete[:, 0]
        self._heading += _TURN * _TURNING[action]
        self._speed += 0.6 * (0.95 * _THRUST[action] - self._speed)
        place = self._place + bodies.facing(self._heading) * self._speed[:, None]
        place += bodies.out_of_box(place[:, None], _RADIUS, _WALLS, _WALL_HALVES).sum(axis=1)
        self._place = bodies.keep_within(place, _RADIUS, _ROOM)
        self._on |= bodies.length(self._place - self._switch) < self.values["switch_size"] + _RADIUS
        won = self._on & (bodies.length(self._place - self._pyramid) < 2)
        return Outcome(2.0 * won - 1 / self.limit, won, success=won)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """Rays; then the switch's state, and the agent's speed, place and heading."""
        place, heading, on = self._place[areas], self._heading[areas], self._on[areas]
        things: list[Discs | Boxes] = [
            Boxes(np.vstack([_WALLS, (0, 0)]), np.vstack([_WALL_HALVES, _WALL_HALVES, _ROOM]), 0),
            Discs(self._switch[areas, None], self.values["switch_size"][areas, None], 1 + on[:, None]),
            Discs(self._pyramid[areas, None], 1.5 * on[:, None], 3),
        ]
        own = np.column_stack([on, self._speed[areas], place / _ROOM, bodies.facing(heading)])
        return _RAYS.cast(place, heading, things), own.astype(np.float32)

    def expert(self) -> Actions:
        x = self._place[:, :1]
        beyond = np.array([1.2, 0])
        outward = np.select([x < 3.5, x < 5.8], [_DOORS[0] - beyond / 2, _DOORS[0] + beyond], self._switch)
        cases = [x > 6.5, x > 4.2, x > -3.5, x > -5.8]
        homeward = np.select(
            cases,
            [_DOORS[0] + beyond / 2, _DOORS[0] - beyond, _DOORS[1] + beyond / 2, _DOORS[1] - beyond],
            self._pyramid,
        )
        turn = bodies.bearing(np.where(self._on[:, None], homeward, outward) - self._place, self._heading)
        return choosing(np.select([turn > 0.7 * _TURN, turn < -0.7 * _TURN], [3, 4], 1))

    def draw(self) -> Canvas:
        canvas = Canvas((2, 25, -24), (0, -0.5, 0), 1.5)
        canvas.floor(_ROOM, tile=2.5)
        canvas.box((0, 0.6, 5.2), (30, 1.2, 0.4), STONE, layer=-1)
        for x, z in np.clip(_WALLS, (-9, -2), (9, 2)):
            canvas.box((x, 0.6, z), (1, 1.2, 6), STONE)
        side = 1.4 * self.values["switch_size"][0]
        color = GREEN if self._on[0] else RED
        canvas.box(np.insert(self._switch[0], 1, 0.15), (side, 0.3, side), color, layer=-1)
        if self._on[0]:
            for level in range(3):
                centre = np.insert(self._pyramid[0], 1, 0.4 + 0.8 * level)
                canvas.box(centre, (3 - level, 0.8, 3 - level), ORANGE, layer=level)
        canvas.agent(np.insert(self._place[0], 1, 0.6), self._heading[0], size=1.2)
        return canvas
