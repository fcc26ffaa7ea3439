"""Ball: tilt a cube to keep a ball on top of it. The task is ML-Agents' 3DBall, with simpler physics."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from gambol.core.errors import InputError, suggest
from gambol.core.samplers import Sampler
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions, Rows, Steps, Tick
from gambol.core.types import Array, State

BEHAVIOR = "3DBall"  # Unity's name for it, so that its config file works unchanged.
_SECONDS = 0.1  # For each decision: five physics ticks.
_TURNS = math.radians(10) * np.array([-1, 1])  # For each decision, at full action.
_MAX_TILT = 2 * math.asin(0.25)
_HALF_SIDE = 2.5
_ROLLING = 5 / 7  # The share of gravity's pull that moves a solid ball rather than spinning it.
_DRAG = 0.05
_DECISIONS = 1000


def _within(values: Array, limit: float) -> Array:
    clipped: Array = np.minimum(np.maximum(values, -limit), limit)  # For a few values, faster than np.clip.
    return clipped


def _dot(a: Array, b: Array) -> Array:
    """[agents] from two [agents, 2]."""
    product: Array = a * b
    return product[:, 0] + product[:, 1]


class Ball:
    """Each agent sees its cube's tilt and the ball's place and velocity, and earns 0.1 until it drops it.

    Columns of `_tilt` are the slopes towards +x and +z. `_place` and `_velocity` are (x, y, z) with y up,
    from the cube's centre.
    """

    def __init__(self, areas: int = 12, gravity: float = 9.81, scale: float = 1.0, mass: float = 1.0) -> None:
        given = {"gravity": gravity, "scale": scale, "mass": mass}
        for name, value in given.items():
            if not isinstance(value, Real) or not 0 < value < math.inf:
                raise InputError(f"arena/Ball: {name} must be a positive number, but is {value!r}.")
        self._samplers = {name: Sampler("constant", (value,)) for name, value in given.items()}
        self._parameters = np.ones((len(given), areas))
        self.specs = {BEHAVIOR: BehaviorSpec((SensorSpec("VectorSensor_size8", (8,)),), ActionSpec.unit(2))}
        self._nobody = Rows.empty(self.specs[BEHAVIOR])
        self._ids = np.arange(areas, dtype=np.int64)
        self._rng = np.random.default_rng(0)
        self._tilt = np.zeros((areas, 2))
        self._place = np.zeros((areas, 3))
        self._velocity = np.zeros((areas, 3))
        self._age = np.zeros(areas, np.int64)

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        for name in parameters.keys() - self._samplers.keys():
            raise InputError(f"arena/Ball has no parameter {name!r}. {suggest(name, self._samplers)}")
        self._samplers |= parameters

    def reset(self, seed: int) -> Tick:
        self._rng = np.random.default_rng(seed)
        self._begin(self._ids)
        deciding = Rows(self._ids, (self._observe(),), np.zeros(len(self._ids), np.float32))
        return {BEHAVIOR: Steps(self._nobody, deciding)}

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        # Turning about z lowers -x, and turning about x lowers +z.
        tilt = self._tilt + _within(actions[BEHAVIOR].continuous, 1.0) * _TURNS
        self._move(_within(tilt, _MAX_TILT))
        self._age += 1
        offset = np.abs(self._place)
        dropped = (self._place[:, 1] < -2) | (np.maximum(offset[:, 0], offset[:, 2]) > 3)
        reward = np.where(dropped, np.float32(-1), np.float32(0.1))
        ended = self._nobody
        if len(over := (dropped | (self._age >= _DECISIONS)).nonzero()[0]):
            ended = Rows(self._ids[over], (self._observe()[over],), reward[over], truncated=~dropped[over])
            self._begin(over)
            reward[over] = 0
        return {BEHAVIOR: Steps(ended, Rows(self._ids, (self._observe(),), reward))}

    def _move(self, tilt: Array) -> None:
        gravity, scale, mass = self._parameters
        across, height = self._place[:, ::2], self._place[:, 1]
        speed = self._velocity[:, ::2]
        slope = np.tan(tilt)
        steepness = 1 + _dot(slope, slope)
        top = (_HALF_SIDE + scale / 2) * np.sqrt(steepness)
        falling = height + (self._velocity[:, 1] - gravity * _SECONDS / 2) * _SECONDS
        touching = falling <= top - _dot(across + speed * _SECONDS, slope)
        pull = np.sin(self._tilt + tilt) / 2 * (_ROLLING * gravity[:, None])  # sin * cos of the mean tilt
        change = (pull - speed * np.minimum(_DRAG / mass[:, None], 1.0)) * (touching[:, None] * _SECONDS)
        across += (speed + change / 2) * _SECONDS
        speed += change
        self._place[:, 1] = np.where(touching, top - _dot(across, slope), falling)
        along_slope = -_dot(speed, slope)
        self._velocity[:, 1] = np.where(touching, along_slope, self._velocity[:, 1] - gravity * _SECONDS)
        self._tilt = tilt

    def _begin(self, areas: Array) -> None:
        draws = self._rng.uniform(-1, 1, (len(areas), 4))
        self._tilt[areas] = math.radians(10) * draws[:, :2]
        self._place[areas, ::2] = 1.5 * draws[:, 2:]
        self._place[areas, 1] = 4
        self._velocity[areas] = 0
        self._age[areas] = 0
        for values, sampler in zip(self._parameters, self._samplers.values(), strict=True):
            values[areas] = np.maximum(sampler.draw(self._rng, len(areas)), 1e-3)  # A Gaussian can fall below zero.

    def _observe(self) -> Array:
        """[agents, 8]: the z and x parts of the cube's quaternion, then the ball's place and velocity."""
        quaternion = np.sin(self._tilt * (-0.5, 0.5))
        return np.concatenate([quaternion, self._place, self._velocity], axis=1, dtype=np.float32)

    def state(self) -> State:
        bodies = np.concatenate([self._tilt, self._place, self._velocity, self._parameters.T], axis=1)
        return {"bodies": bodies, "age": self._age.copy(), "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> bool:
        if len(state["age"]) != len(self._ids):
            return False
        self._tilt, self._place, self._velocity, drawn = (part.copy() for part in np.hsplit(state["bodies"], [2, 5, 8]))
        self._parameters = drawn.T.copy()
        self._age = state["age"].copy()
        self._rng.bit_generator.state = state["rng"]
        return True

    def close(self) -> None:
        """There is nothing to release."""
