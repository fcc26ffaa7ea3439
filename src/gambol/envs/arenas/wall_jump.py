"""WallJump: cross a wall to the goal. A tall one can be cleared only from a block that has been pushed up to it."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import GREEN, ORANGE, STONE, WHITE, Canvas, mix
from gambol.envs.arenas.kit.rays import Boxes, Rays
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_ROOM = np.array([5.0, 9.0])
_RADIUS = 0.5
_GOAL_LINE = 6.5
_WALL = np.array([0, 4.0])
_WALL_HALVES = np.array([9.0, 0.5])
_BLOCK_HALVES = np.array([2.0, 1.5])
_BLOCK_HEIGHT = 3.5
_LEAP, _GRAVITY = 3.0, 1.0  # For each step. A jump rises 4.5, and lasts 6.
_RAYS = Rays(3, 90, 20, tags=3)  # The wall, the fence and the block.
_TURN = math.radians(15)
_SIGNS = np.array([0, 1, -1])


class WallJump(Task):
    """Each episode has no wall (one in five), a small wall (one in five) or a big one, which has its own behaviour.

    The branches are forward or back, turn left or right, left or right, and jump. Arriving pays 1.
    """

    behaviors = dict.fromkeys(
        ["SmallWallJump", "BigWallJump"],
        BehaviorSpec(
            (_RAYS.spec("RayPerceptionSensor"), SensorSpec("VectorSensor_size10", (10,))),
            ActionSpec.unit(0, (3, 3, 3, 2)),
        ),
    )
    parameters = {
        "no_wall_height": Parameter(0, 0, 8),
        "small_wall_height": Parameter(4, 0, 8),
        "big_wall_height": Parameter(8, 0, 8),
    }
    keys = {"up": (0, 1), "down": (0, 2), "left": (1, 1), "right": (1, 2), "a": (2, 1), "d": (2, 2), "space": (3, 1)}
    limit = 100

    def __init__(self, areas: int) -> None:
        self._place, self._block = np.zeros((2, areas, 2))
        self._heading, self._height, self._rise, self._wall = np.zeros((4, areas))
        self._grounded, self._big = np.zeros((2, areas), bool)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        layout = np.minimum(rng.integers(5, size=len(areas)), 2)
        self._wall[areas] = np.choose(layout, [self.values[name][areas] for name in self.parameters])
        self._big[areas] = layout == 2
        self._grounded[areas] = True
        self._block[areas] = rng.uniform((-3, -4), (3, -1), (len(areas), 2))
        self._place[areas] = rng.uniform((-4, -8.5), (4, -7), (len(areas), 2))
        self._heading[areas] = rng.uniform(-1, 1, len(areas))
        self._height[areas] = self._rise[areas] = 0

    def casting(self) -> Array:
        return self._big.astype(np.int64)

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        forward, left_turn, left = _SIGNS[actions.discrete[:, :3].T]
        self._heading -= _TURN * left_turn
        self._rise[self._grounded & (actions.discrete[:, 3] == 1)] = _LEAP
        # What it stands on is decided before it moves, so that it cannot climb by walking into a side.
        block_top = self._over(self._block, _BLOCK_HALVES) * _BLOCK_HEIGHT
        wall_top = self._over(_WALL, _WALL_HALVES) * self._wall
        floor = np.maximum(block_top, wall_top)
        self._height = np.maximum(self._height + self._rise - _GRAVITY / 2, floor)
        self._grounded = self._height == floor
        self._rise = np.where(self._grounded, 0, self._rise - _GRAVITY)

        direction = bodies.to_world(np.column_stack([-0.6 * left, np.maximum(forward, -0.5)]), self._heading)
        move = direction * np.where(self._grounded, 0.9, 0.6)[:, None]
        place = bodies.keep_within(self._place + move, _RADIUS, _ROOM)
        on_floor = (self._height == 0)[:, None]
        pushed = self._block - bodies.out_of_box(place, _RADIUS, self._block, _BLOCK_HALVES) * on_floor
        farthest = (9, _WALL[1] - 0.5 - _BLOCK_HALVES[1])
        self._block = np.minimum(bodies.keep_within(pushed, _BLOCK_HALVES, _ROOM), farthest)
        place += bodies.out_of_box(place, _RADIUS, self._block, _BLOCK_HALVES) * (self._height < _BLOCK_HEIGHT)[:, None]
        # A fast step would carry it past the middle of the wall, and so out of the far side.
        side = np.where(self._place[:, 1] < _WALL[1], -1, 1)
        clear = _WALL_HALVES[1] + _RADIUS
        place[:, 1] += side * np.maximum(clear - side * (place[:, 1] - _WALL[1]), 0) * (self._height < self._wall)
        self._place = place
        arrived = place[:, 1] > _GOAL_LINE
        return Outcome(np.where(arrived, 1.0, -0.25 / self.limit), arrived, success=arrived)

    def _over(self, centre: Array, halves: Array) -> Array:
        return np.asarray((np.abs(self._place - centre) < halves + _RADIUS - 1e-6).all(axis=1))

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """Rays at its own height; then its place, heading and footing, the wall's height, and the block from there."""
        place, heading, height, wall = (each[areas] for each in (self._place, self._heading, self._height, self._wall))
        below = np.array([0, 1000.0])  # Moves whatever is below the agent out of the rays' reach.
        things = [
            Boxes((_WALL + below * (height >= wall)[:, None])[:, None], _WALL_HALVES, 0),
            Boxes(np.zeros((1, 2)), _ROOM, 1),
            Boxes((self._block[areas] + below * (height >= _BLOCK_HEIGHT)[:, None])[:, None], _BLOCK_HALVES, 2),
        ]
        own = [
            place / 10,
            height / 8,
            bodies.facing(heading),
            self._grounded[areas],
            wall / 8,
            (self._block[areas] - place) / 5,
            self._rise[areas] / 3,
        ]
        return _RAYS.cast(place, heading, things), np.column_stack(own).astype(np.float32)

    def expert(self) -> Actions:
        turn = bodies.bearing(np.array([0.0, 1.0]), self._heading)
        across, ahead = (self._block - self._place).T
        pushing = (self._wall > 4.5) & (self._height == 0) & (ahead > 0)
        aside = pushing & (np.abs(across) > 1)
        arrived = (self._block[:, 1] > _WALL[1] - 2.1) & (ahead > 0) & (ahead < 2.3) & (self._height == 0)
        to_wall = _WALL[1] - self._place[:, 1]
        jump = np.where(pushing, arrived, arrived | ((to_wall > 0) & (to_wall < 2.6) & (self._wall > 0)))
        return choosing(
            ~aside & (np.abs(turn) < 2 * _TURN),
            np.select([turn > _TURN / 2, turn < -_TURN / 2], [2, 1], 0),
            np.where(across > 0, 2, 1) * aside,
            jump,
        )

    def draw(self) -> Canvas:
        canvas = Canvas((25, 16, -2), (0, 2.6, 0.3), 1.7)
        canvas.floor(_ROOM)
        canvas.patch((0, (9 + _GOAL_LINE) / 2), (5, (9 - _GOAL_LINE) / 2), mix(GREEN, WHITE, 0.25))
        x, z = self._place[0]
        wall = self._wall[0]
        if wall:
            canvas.box((0, wall / 2, _WALL[1]), (10, wall, 1), STONE, layer=-1)
        canvas.box(
            np.insert(self._block[0], 1, _BLOCK_HEIGHT / 2), np.insert(2 * _BLOCK_HALVES, 1, _BLOCK_HEIGHT), ORANGE
        )
        height = self._height[0]
        if z > _WALL[1] and height < wall:
            layer = -2  # Behind the wall.
        elif height >= _BLOCK_HEIGHT:
            layer = 1
        else:
            layer = 0
        canvas.agent(np.array([x, height + 0.65, z]), self._heading[0], size=1.3, layer=layer)
        return canvas
