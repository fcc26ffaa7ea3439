"""Tennis: two rackets in a vertical plane. Each sees the court as if from the left, so one policy plays both."""

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, ORANGE, PURPLE, WHITE, Canvas, mix
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, steering

_BASELINE, _FENCE = 10.0, 13.0  # Distances from the net.
_NET, _STANCE = 1.5, 0.8  # Heights: of the net, and of a racket at rest.
_RUN, _JUMP, _STROKE = 6.0, 6.0, 12.5  # Speeds.
_BOUNCE = 0.7  # The share of its speed that the ball keeps.
_TICK = 0.05  # Seconds in one physics step.
_MIRROR = np.array([(1.0, 1.0), (-1.0, 1.0)])  # From the court's axes to each player's, and back.
_AIMS = np.linspace(-1, 1, 11)


def _elevation(aim: Array) -> Array:
    angles: Array = np.radians(45 + 30 * aim)
    return angles


def _time_to_fall(height: Array, rise: Array, gravity: Array) -> Array:
    """Until something that is rising this fast is `height` lower, or else until it is at its highest."""
    times: Array = (rise + np.sqrt(np.maximum(rise**2 + 2 * gravity * height, 0))) / gravity
    return times


class Tennis(Task):
    """A point pays 1 to its winner and -1 to its loser.

    A racket strikes the ball by touching it, at the angle that its third action sets, and harder if it is running
    forwards. Strokes grow less accurate as a rally goes on. A player loses by hitting the net, short or long, by
    letting the serve drop, or by not returning a ball after one bounce.
    """

    behaviors = {"Tennis": BehaviorSpec((SensorSpec("VectorSensor_size11", (11,)),), ActionSpec.unit(3))}
    parameters = {"gravity": Parameter(9.81, 6, 20), "scale": Parameter(1.0, 0.2, 5)}
    keys = {"right": (0, 1), "left": (0, -1), "space": (1, 1), "up": (2, 1), "down": (2, -1)}
    areas = 128
    agents = 2
    teams = (0, 1)
    limit = 600

    def __init__(self, areas: int) -> None:
        self._racket, self._pace = np.zeros((2, areas, 2, 2))  # In each player's own axes.
        self._aim = np.zeros((areas, 2))
        self._ball, self._flight = np.zeros((2, areas, 2))
        self._turn, self._strokes = np.zeros((2, areas), np.int64)  # Who is to strike next.
        self._bounced = np.zeros(areas, bool)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        count = len(areas)
        server = rng.integers(2, size=count)
        self._turn[areas] = server
        self._racket[areas] = np.stack([rng.uniform(-8, -6, (count, 2)), np.full((count, 2), _STANCE)], axis=2)
        self._ball[areas] = np.column_stack([rng.uniform(-8, -6, count), np.full(count, 5)]) * _MIRROR[server]
        self._pace[areas] = self._aim[areas] = self._flight[areas] = self._strokes[areas] = 0
        self._bounced[areas] = True  # So the serve may not drop.

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        run, jump, self._aim = actions.continuous.clip(-1, 1).T.reshape(3, -1, 2).astype(float)
        self._pace[..., 0] += 0.5 * (_RUN * run - self._pace[..., 0])
        self._pace[(jump > 0.5) & (self._racket[..., 1] <= _STANCE), 1] = _JUMP
        loser = np.full(len(self._turn), -1)
        for _ in range(round(self.seconds / _TICK)):
            self._move_rackets()
            loser = np.where(loser < 0, self._move_ball(), loser)
            self._strike(rng)
        over = loser >= 0
        reward = np.where(loser[:, None] == np.arange(2), -1.0, 1.0) * over[:, None]
        return Outcome(reward.ravel(), over, statistics={"strokes": self._strokes})

    def _move_rackets(self) -> None:
        self._pace[..., 1] -= self.values["gravity"][:, None] * _TICK
        moved = self._racket + self._pace * _TICK
        self._racket = np.minimum(np.maximum(moved, (1 - _FENCE, _STANCE)), (-1, np.inf))
        self._pace *= self._racket == moved

    def _move_ball(self) -> Array:
        """[A] the player who has lost the point, or -1."""
        before = self._ball[:, 0].copy()
        self._ball += self._flight * _TICK
        self._flight[:, 1] -= self.values["gravity"] * _TICK
        x, y = (self._ball * _MIRROR[self._turn]).T
        netted = (before * self._ball[:, 0] <= 0) & (y < _NET)
        down = y < 0
        away = np.abs(x) > _FENCE
        good = down & ~self._bounced & (x < 0) & (x >= -_BASELINE) & ~netted
        at_fault = np.where(self._bounced, self._turn, 1 - self._turn)
        loser = np.where((netted | down | away) & ~good, at_fault, -1)
        self._bounced |= good
        self._ball[good, 1] *= -1
        self._flight[good] *= (_BOUNCE, -_BOUNCE)
        return loser

    def _strike(self, rng: np.random.Generator) -> None:
        gap = self._ball * _MIRROR[self._turn] - self._racket[np.arange(len(self._turn)), self._turn]
        areas = np.flatnonzero(np.hypot(*gap.T) < self.values["scale"])
        player = self._turn[areas]
        angle = _elevation(self._aim[areas, player]) + np.radians(rng.normal(0, 1 + self._strokes[areas]))
        speed = _STROKE + 0.3 * self._pace[areas, player, 0]
        self._flight[areas] = speed[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) * _MIRROR[player]
        self._turn[areas] = 1 - player
        self._bounced[areas] = False
        self._strokes[areas] += 1

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        racket = self._racket[areas]
        mine = self._turn[areas, None] == np.arange(2)
        ball, flight = (each[areas, None] * _MIRROR for each in (self._ball, self._flight))
        flags = np.stack([-racket[:, ::-1, 0] / 10, mine, mine & self._bounced[areas, None]], axis=2)
        parts = [racket / 10, self._pace[areas] / 10, (ball - racket) / 5, flight / 10, flags]
        return (np.concatenate(parts, axis=2).reshape(mine.size, -1),)

    def expert(self) -> Actions:
        """It runs to where the ball will come down, and picks the stroke that clears the net and lands mid-court."""
        gravity = self.values["gravity"][:, None]
        x, y = np.moveaxis(self._ball[:, None] * _MIRROR, 2, 0)
        across, rise = np.moveaxis(self._flight[:, None] * _MIRROR, 2, 0)
        meeting = x + across * _time_to_fall(y - _STANCE - 0.4, rise, gravity)
        target = np.where(self._turn[:, None] == np.arange(2), meeting, -6)
        run = (target - self._racket[..., 0] - 0.15 * self._pace[..., 0]) * 0.8
        start = self._racket[..., :1]
        angle = _elevation(_AIMS)
        speed = _STROKE + 0.3 * self._pace[..., :1]
        forward, up = speed * np.cos(angle), speed * np.sin(angle)
        gravity = gravity[..., None]
        to_net = -start / forward
        clear = 1.4 + up * to_net - gravity * to_net**2 / 2 > _NET + 0.5
        landing = start + forward * _time_to_fall(np.array(1.4), up, gravity)
        aim = _AIMS[(np.abs(landing - 6) + 100 * ~clear).argmin(axis=2)]
        return steering(run.ravel(), np.zeros(run.size), aim.ravel())

    def draw(self) -> Canvas:
        canvas = Canvas((0, 9, -27), (0, 3.2, 0), 1.45)
        canvas.floor((_FENCE, 3), tile=6)
        canvas.patch((0, 0), (_BASELINE, 2.4), mix(GREEN, WHITE, 0.45))
        canvas.box((0, _NET / 2, 0), (0.15, _NET, 5.2), WHITE)
        for racket, aim, mirror, color in zip(self._racket[0], self._aim[0], _MIRROR, (BLUE, PURPLE), strict=True):
            angle = _elevation(aim)
            along = np.array([-np.sin(angle), np.cos(angle)]) * self.values["scale"][0] * 0.9
            ends = [np.append((racket + share * along) * mirror, 0) for share in (-1, 0, 1)]
            canvas.rod(ends[0], ends[1], 0.1, color)
            canvas.rod(ends[1], ends[2], 0.3, color)
        canvas.ball((*self._ball[0], 0), 0.3, ORANGE, layer=1)
        return canvas
