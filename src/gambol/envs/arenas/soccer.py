"""Soccer: two a side, on a walled pitch. Team 0 attacks towards +x."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, ORANGE, PURPLE, WHITE, Canvas, mix
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

_PITCH = np.array([9.0, 6.0])
_MOUTH = 2.5  # Half the width of a goal.
_RADIUS = 0.5
_SPEED = 0.45
_TURN = math.radians(20)
_KICK = 1.7
_ROLL = 0.93  # The share of its speed that the ball keeps on each step.
_ATTACK = np.array([1.0, 1.0, -1.0, -1.0])  # Along x, for each agent.
_GOALS = np.column_stack([_ATTACK * _PITCH[0], np.zeros(4)])
_OTHERS = np.array([(1, 2, 3), (0, 2, 3), (3, 0, 1), (2, 0, 1)])  # The team-mate, then the opponents.
_SIGNS = np.array([0.0, 1.0, -1.0])  # Each branch: nothing, then forward, right or turn right, then the opposite.


class Soccer(Task):
    """A goal pays the scorers' group 1, less half the share of the time that it took, and the other group -1.

    `ball_touch` pays an agent for the speed towards the goal that its kick gives the ball. It helps play get started.
    """

    behaviors = {"SoccerTwos": BehaviorSpec((SensorSpec("VectorSensor_size18", (18,)),), ActionSpec.unit(0, (3, 3, 3)))}
    parameters = {"ball_touch": Parameter(0.0, 0, 1)}
    keys = {"up": (0, 1), "down": (0, 2), "d": (1, 1), "a": (1, 2), "right": (2, 1), "left": (2, 2)}
    areas = 64
    agents = 4
    teams = (0, 0, 1, 1)
    limit = 200

    def __init__(self, areas: int) -> None:
        self._place, self._velocity = np.zeros((2, areas, 4, 2))
        self._heading = np.zeros((areas, 4))
        self._ball, self._roll = np.zeros((2, areas, 2))
        self._time = np.zeros(areas)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._place[areas] = rng.uniform((-7, -4), (-3, 4), (len(areas), 4, 2)) * _ATTACK[:, None]
        self._heading[areas] = _ATTACK * math.pi / 2 + rng.uniform(-0.3, 0.3, (len(areas), 4))
        self._ball[areas] = rng.uniform((-1.5, -3), (1.5, 3), (len(areas), 2))
        self._velocity[areas] = self._roll[areas] = self._time[areas] = 0

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        forward, right, turn = _SIGNS[actions.discrete.T.reshape(3, -1, 4)]
        self._time += 1
        self._heading += _TURN * turn
        thrust = bodies.to_world(np.stack([0.6 * right, forward], axis=-1), self._heading)
        self._velocity += 0.5 * (_SPEED * thrust - self._velocity)
        self._place += self._velocity
        self._place = bodies.keep_within(self._place + bodies.apart(self._place, _RADIUS), _RADIUS, _PITCH)
        kicks = self._kick()
        self._ball += self._roll
        scored = (np.abs(self._ball[:, 0]) > _PITCH[0] - _RADIUS) & (np.abs(self._ball[:, 1]) < _MOUTH)
        inside = bodies.keep_within(self._ball, _RADIUS, _PITCH)
        self._roll *= np.where(inside == self._ball, _ROLL, -0.8)
        self._ball = inside
        won = self._ball[:, :1] * _ATTACK > 0
        shared = np.where(won, 1 - self._time[:, None] / self.limit / 2, -1) * scored[:, None]
        # Nothing is paid on a goal's own step, whose sign is the result.
        own = 0.2 * self.values["ball_touch"][:, None] * kicks[..., 0] * _ATTACK * ~scored[:, None]
        return Outcome(own.ravel(), scored, group_reward=shared.ravel())

    def _kick(self) -> Array:
        """[A, 4, 2] the velocity that each agent gives the ball."""
        gaps = self._ball[:, None] - self._place
        distances = bodies.length(gaps)[..., None] + 1e-9
        normals = gaps / distances
        overlap = np.maximum(2 * _RADIUS - distances, 0)
        closing = ((self._velocity - self._roll[:, None]) * normals).sum(axis=2, keepdims=True)
        kicks: Array = normals * (overlap > 0) * (_KICK * np.maximum(closing, 0) + 0.05)
        self._ball += (normals * overlap).sum(axis=1)
        self._roll += kicks.sum(axis=1)
        self._roll /= np.maximum(bodies.length(self._roll)[:, None], 1)
        return kicks

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """All in the agent's own frame, so one policy plays either side."""
        place = self._place[areas]
        ball = self._ball[areas, None] - place
        vectors = [
            ball / 5,
            ball / (bodies.length(ball)[..., None] + 0.5),
            (_GOALS - place) / 10,
            (-_GOALS - place) / 10,
        ]
        vectors += [2 * self._velocity[areas], 2 * self._roll[areas, None] + 0 * place]
        others = (place[:, _OTHERS] - place[:, :, None]) / 10
        seen = bodies.to_local(
            np.concatenate([np.stack(vectors, axis=2), others], axis=2), self._heading[areas, :, None]
        )
        return (seen.reshape(4 * len(place), -1),)

    def expert(self) -> Actions:
        """The nearer of each pair gets behind the ball and drives it at the goal. The other keeps goal."""
        to_ball = self._ball[:, None] + 2 * self._roll[:, None] - self._place
        line = _GOALS - self._ball[:, None]
        line /= bodies.length(line)[..., None] + 1e-9
        distance = bodies.length(to_ball)
        lined_up = ((to_ball * line).sum(axis=2) > 0.8 * distance)[..., None]
        aside = line[..., ::-1] * (1, -1)
        past = ((to_ball * line).sum(axis=2) < 0.3)[..., None]
        detour = -aside * np.sign((to_ball * aside).sum(axis=2, keepdims=True) + 1e-9) * past * 1.3
        drive = to_ball - 0.6 * line + 0.3 * to_ball / (distance[..., None] + 1e-9)
        get_behind = to_ball - 1.5 * line + detour
        attack = np.where(lined_up, drive, get_behind)
        keep = 0.25 * self._ball[:, None] - 0.75 * _GOALS - self._place
        way = np.where((distance <= distance[:, _OTHERS[:, 0]])[..., None], attack, keep)
        local = bodies.to_local(way, self._heading)
        turn = bodies.bearing(line, self._heading)
        least = 0.3 * bodies.length(way) + 0.02
        wishes = (local[..., 1] / least, local[..., 0] / least, turn / (_TURN / 2))
        return choosing(*(np.select([each > 1, each < -1], [1, 2]).ravel() for each in wishes))

    def draw(self) -> Canvas:
        canvas = Canvas((0, 17, -16), (0, -1, 0), 1.5)
        canvas.floor(_PITCH + np.array([1, 0.3]), tile=30)
        canvas.patch((0, 0), _PITCH, mix(GREEN, WHITE, 0.45))
        canvas.line([(0, 0, -_PITCH[1]), (0, 0, _PITCH[1])], WHITE, 0.12)
        canvas.ring((0, 0, 0), 1.8, WHITE, 0.12)
        for side, color in ((-1, BLUE), (1, PURPLE)):
            canvas.box((side * (_PITCH[0] + 0.4), 0.7, 0), (0.6, 1.4, 2 * _MOUTH), mix(color, WHITE, 0.4), layer=-1)
        for (x, z), heading, attack in zip(self._place[0], self._heading[0], _ATTACK, strict=True):
            canvas.agent((x, 0.5, z), heading, BLUE if attack > 0 else PURPLE)
        canvas.ball(np.insert(self._ball[0], 1, _RADIUS), _RADIUS, ORANGE)
        return canvas
