"""Bouncer: jump at a floating target. An agent decides only when it lands, so agents decide on different steps."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import GREEN, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, steering

_GRAVITY = 25.0
_EDGE = 19.0
_SAMPLES = np.arange(1, 4)[:, None, None] / 3  # Moments within a step at which a catch is looked for.


class Bouncer(Task):
    """A catch pays 1 and moves the target. Effort costs a little, and leaving the floor ends the episode with -1."""

    behaviors = {"Bouncer": BehaviorSpec((SensorSpec("VectorSensor_size6", (6,)),), ActionSpec.unit(3))}
    parameters = {"target_scale": Parameter(1.0, 0.2, 3)}
    areas = 256
    limit = 20

    def __init__(self, areas: int) -> None:
        self._place, self._velocity, self._target = np.zeros((3, areas, 3))

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._place[areas] = rng.uniform(-5, 5, (len(areas), 3)) * (1, 0, 1)
        self._move_targets(areas, rng)

    def _move_targets(self, areas: Array, rng: np.random.Generator) -> None:
        self._target[areas] = rng.uniform((-5, 2, -5), (5, 7, 5), (len(areas), 3))

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        push = actions.continuous.clip(-1, 1)
        launching = self._place[:, 1] == 0
        self._velocity[launching] = push[launching] * (10, 5, 10) + (0, 15, 0)
        times = _SAMPLES * self.seconds
        path = self._place + self._velocity * times - np.array([0, _GRAVITY / 2, 0]) * times**2
        caught = (bodies.length(path - self._target) < 0.5 + self.values["target_scale"]).any(axis=0)
        self._move_targets(np.flatnonzero(caught), rng)
        self._place = np.maximum(path[-1], (-np.inf, 0, -np.inf))
        self._velocity[:, 1] -= _GRAVITY * self.seconds
        landed = self._place[:, 1] == 0
        lost = landed & (np.abs(self._place).max(axis=1) > _EDGE)
        effort = 0.05 * (push**2).mean(axis=1) * launching
        return Outcome(1.0 * caught - lost - effort, lost, ready=landed)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """Its place, and the target's from there."""
        place = self._place[areas]
        return (np.concatenate([place, self._target[areas] - place], axis=1, dtype=np.float32) / 10,)

    def expert(self) -> Actions:
        """The highest jump, aimed to meet the target on the way down."""
        gap = self._target - self._place
        seconds = (20 + np.sqrt(np.maximum(20**2 - 2 * _GRAVITY * gap[:, 1], 0))) / _GRAVITY
        return steering(gap[:, 0] / seconds / 10, np.ones(len(gap)), gap[:, 2] / seconds / 10)

    def draw(self) -> Canvas:
        canvas = Canvas((5, 14, -26), (0, 1.4, 0), 1.6)
        canvas.floor((8, 8))
        canvas.line([self._target[0], self._target[0] * (1, 0, 1)], GREEN, 0.06, 0.6)
        canvas.ball(self._target[0], self.values["target_scale"][0] * 0.8, GREEN)
        canvas.agent(self._place[0] + (0, 0.7, 0), math.atan2(*self._velocity[0, ::2]), size=1.4)
        return canvas
