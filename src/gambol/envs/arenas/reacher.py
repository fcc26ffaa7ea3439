"""Reacher: keep the hand of a hanging two-link arm inside a goal that circles its shoulder."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, ORANGE, STONE, WHITE, Canvas
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, steering

_LINK = 6.0  # The length of each.
_ORBIT = 8.0  # The radius of the goal's circle.
_DEPTH = 4.0  # Of that circle, below the shoulder.
_STRENGTH = 10.0
_DAMPING = 4.0
_WIDEST = 2.4  # The largest swing, in radians.


def _directions(swings: Array) -> Array:
    """[..., 3] unit vectors, for [..., 2] swings towards +x and +z from straight down, in radians."""
    angle = bodies.length(swings)[..., None]
    level = swings * np.sinc(angle / math.pi)
    return np.concatenate([level[..., :1], -np.cos(angle), level[..., 1:]], axis=-1)


class Reacher(Task):
    """Each link takes two torques. A step with the hand in the goal pays 0.04, so the best is 10."""

    behaviors = {"Reacher": BehaviorSpec((SensorSpec("VectorSensor_size20", (20,)),), ActionSpec.unit(4))}
    parameters = {"goal_size": Parameter(5, 1, 10), "goal_speed": Parameter(1, 0, 4), "gravity": Parameter(9.81, 0, 20)}
    limit = 250
    seconds = 0.08

    def __init__(self, areas: int) -> None:
        self._swing, self._spin = np.zeros((2, areas, 2, 2))  # For each link.
        self._angle, self._pace = np.zeros((2, areas))

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._swing[areas] = self._spin[areas] = 0
        self._angle[areas] = rng.uniform(0, math.tau, len(areas))
        self._pace[areas] = math.radians(4) * self.values["goal_speed"][areas] * rng.uniform(-1, 1, len(areas))

    def _sag(self) -> Array:
        """[A, 2, 2] gravity's pull on each link."""
        pull: Array = _directions(self._swing)[..., ::2] * self.values["gravity"][:, None, None] / _LINK
        return pull

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        torques = _STRENGTH * actions.continuous.clip(-1, 1).reshape(-1, 2, 2)
        self._spin += (torques - self._sag() - _DAMPING * self._spin) * self.seconds
        self._swing += self._spin * self.seconds
        self._swing *= _WIDEST / np.maximum(bodies.length(self._swing), _WIDEST)[..., None]
        self._angle += self._pace
        inside = bodies.length(self._joints()[:, 1] - self._goal()) < self.values["goal_size"] / 2
        return Outcome(0.04 * inside, np.zeros(len(inside), bool))

    def _joints(self, areas: Areas = slice(None)) -> Array:
        """[A, 2, 3] the elbow and the hand, from the shoulder."""
        return np.cumsum(_directions(self._swing[areas]) * _LINK, axis=1)

    def _goal(self, areas: Areas = slice(None)) -> Array:
        return np.insert(bodies.facing(self._angle[areas]) * _ORBIT, 1, -_DEPTH, axis=1)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """The links' swings and spins; the hand, the goal and the gap; and the goal's velocity and pace."""
        hand = self._joints(areas)[:, 1]
        goal = self._goal(areas)
        pace = 15 * self._pace[areas]
        links = (each[areas].reshape(-1, 4) for each in (self._swing, self._spin))
        drift = bodies.facing(self._angle[areas] + math.pi / 2) * pace[:, None]
        return (np.column_stack([*links, hand / 10, goal / 10, (goal - hand) / 10, drift, pace]).astype(np.float32),)

    def expert(self) -> Actions:
        line = math.atan2(_ORBIT, _DEPTH)
        bend = math.acos(math.hypot(_ORBIT, _DEPTH) / (2 * _LINK))
        wanted = bodies.facing(self._angle + 3 * self._pace)[:, None] * np.array([line - bend, line + bend])[:, None]
        torques = 25 * (wanted - self._swing) - 3 * self._spin + self._sag()
        return steering((torques / _STRENGTH).reshape(-1, 4))

    def draw(self) -> Canvas:
        canvas = Canvas((0, 10, -33), (0, -6, 0), 1.55)
        canvas.floor((11, 11), tile=2.75, height=-12.6)
        canvas.ring((0, -_DEPTH, 0), _ORBIT, STONE, 0.07)
        elbow, hand = self._joints()[0]
        goal = self._goal()[0]
        radius = self.values["goal_size"][0] / 2
        canvas.rod((0, 0, 0), elbow, 0.45, WHITE)
        canvas.rod(elbow, hand, 0.4, WHITE)
        for centre, size, color in (((0, 0, 0), 1.0, STONE), (elbow, 0.7, STONE), (hand, 0.9, BLUE)):
            canvas.ball(centre, size, color, layer=1)
        inside = np.linalg.norm(hand - goal) < radius
        canvas.ball(goal, radius, GREEN if inside else ORANGE, opacity=0.4, layer=2)
        return canvas
