"""Ball: tilt a cube to keep a ball on it. The tasks are ML-Agents' 3DBall and 3DBallHard, with simpler physics."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit.canvas import BLUE, INK, ORANGE, WHITE, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, steering

_SECONDS = 0.1  # For each decision: five physics ticks.
_TURNS = math.radians(10) * np.array([-1, 1])  # For each decision, at full action.
_MAX_TILT = 2 * math.asin(0.25)
_HALF_SIDE = 2.5
_ROLLING = 5 / 7  # The share of gravity's pull that moves a solid ball rather than spinning it.
_DRAG = 0.05


def _within(values: Array, limit: float) -> Array:
    clipped: Array = np.minimum(np.maximum(values, -limit), limit)  # For a few values, faster than np.clip.
    return clipped


def _dot(a: Array, b: Array) -> Array:
    """[agents] from two [agents, 2]."""
    product: Array = a * b
    return product[:, 0] + product[:, 1]


class Ball(Task):
    """Each agent sees its cube's tilt and the ball's place and velocity, and earns 0.1 until it drops it.

    Columns of `_tilt` are the slopes towards +x and +z. `_place` and `_velocity` are (x, y, z), from the cube's centre.
    """

    # Unity's names for the behaviours, so that its config files work unchanged.
    behaviors = {"3DBall": BehaviorSpec((SensorSpec("VectorSensor_size8", (8,)),), ActionSpec.unit(2))}
    parameters = {"gravity": Parameter(9.81), "scale": Parameter(1.0), "mass": Parameter(1.0)}
    keys = {"left": (0, 1), "right": (0, -1), "up": (1, 1), "down": (1, -1)}
    areas = 12

    def __init__(self, areas: int) -> None:
        self._tilt = np.zeros((areas, 2))
        self._place, self._velocity = np.zeros((2, areas, 3))

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        draws = rng.uniform(-1, 1, (len(areas), 4))
        self._tilt[areas] = math.radians(10) * draws[:, :2]
        self._place[areas, ::2] = 1.5 * draws[:, 2:]
        self._place[areas, 1] = 4
        self._velocity[areas] = 0

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        # Turning about z lowers -x, and turning about x lowers +z.
        self._move(_within(self._tilt + _within(actions.continuous, 1.0) * _TURNS, _MAX_TILT))
        offset = np.abs(self._place)
        dropped = (self._place[:, 1] < -2) | (np.maximum(offset[:, 0], offset[:, 2]) > 3)
        return Outcome(np.where(dropped, np.float32(-1), np.float32(0.1)), dropped)

    def _move(self, tilt: Array) -> None:
        gravity = self.values["gravity"]
        scale = self.values["scale"]
        mass = self.values["mass"]
        across = self._place[:, ::2]
        height = self._place[:, 1]
        speed = self._velocity[:, ::2]
        slope = np.tan(tilt)
        steepness = 1 + _dot(slope, slope)
        top = (_HALF_SIDE + scale / 2) * np.sqrt(steepness)
        falling = height + (self._velocity[:, 1] - gravity * _SECONDS / 2) * _SECONDS
        touching = falling <= top - _dot(across + speed * _SECONDS, slope)
        pull = np.sin(self._tilt + tilt) / 2 * (_ROLLING * gravity[:, None])  # sin * cos of the mean tilt
        drag = speed * np.minimum(_DRAG / mass[:, None], 1.0)
        contact_seconds = touching[:, None] * _SECONDS
        change = (pull - drag) * contact_seconds
        across += (speed + change / 2) * _SECONDS
        speed += change
        self._place[:, 1] = np.where(touching, top - _dot(across, slope), falling)
        along_slope = -_dot(speed, slope)
        self._velocity[:, 1] = np.where(touching, along_slope, self._velocity[:, 1] - gravity * _SECONDS)
        self._tilt = tilt

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """The z and x parts of the cube's quaternion, then the ball's place and velocity."""
        quaternion = np.sin(self._tilt[areas] * (-0.5, 0.5))
        return (np.concatenate([quaternion, self._place[areas], self._velocity[areas]], axis=1, dtype=np.float32),)

    def expert(self) -> Actions:
        wanted = -(0.12 * self._place[:, ::2] + 0.2 * self._velocity[:, ::2])
        return steering((wanted - self._tilt) / _TURNS)

    def draw(self) -> Canvas:
        canvas = Canvas((7, 8.5, -15), (0, -0.9, 0))
        canvas.floor((4.5, 4.5), tile=1.5, height=-4)
        up = np.array([math.tan(self._tilt[0, 0]), 1, math.tan(self._tilt[0, 1])])
        right = np.cross(up, (0, 0, 1))
        rotation = np.array([each / np.linalg.norm(each) for each in (right, up, np.cross(right, up))]).T
        canvas.box((0, 0, 0), [2 * _HALF_SIDE] * 3, BLUE, rotation)
        for side in (-1.1, 1.1):
            canvas.ball(rotation @ (side, 0.6, -2.5), 0.62, WHITE, layer=1, shadow=False)
            canvas.ball(rotation @ (side, 0.85, -2.7) + self._place[0] * (0.1, 0, 0), 0.28, INK, layer=2, shadow=False)
        canvas.ball(self._place[0], self.values["scale"][0] / 2, ORANGE, layer=3)
        return canvas


class BallHard(Ball):
    """The ball's velocity is hidden, and gusts keep changing it, so that holding the cube level is not enough."""

    behaviors = {"3DBallHard": BehaviorSpec((SensorSpec("VectorSensor_size5", (5,)),), ActionSpec.unit(2))}
    parameters = {**Ball.parameters, "gust": Parameter(0.2, 0)}

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        self._velocity[:, ::2] += self.values["gust"][:, None] * rng.standard_normal((len(self._tilt), 2))
        return super().advance(actions, rng)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        return (super().observe(areas)[0][:, :5].copy(),)
