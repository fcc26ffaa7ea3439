"""PushBlock: push a block into the goal that runs along one wall."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import GREEN, ORANGE, STONE, WHITE, Canvas, mix
from gambol.envs.arenas.kit.rays import Boxes, Rays
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing

ROOM = np.array([7.0, 7.0])
GOAL_LINE = 4.5
RADIUS = 0.5
_GOAL = Boxes(np.array([[0, 7.0]]), np.array([7.0, 0.1]), 1)
_WALLS = Boxes(np.zeros((1, 2)), ROOM, 2)
_RAYS = Rays(8, 170, 14, tags=3)  # The block, the goal and walls.
_TURN = math.radians(20)
# For each action: nothing, forward, back, turn right, turn left, left, right.
_THRUST = np.array([(0, 0), (0, 1), (0, -1), (0, 0), (0, 0), (-0.75, 0), (0.75, 0)])
_TURNING = np.array([0, 0, 0, 1, -1, 0, 0])


def walk(action: Array, place: Array, heading: Array, velocity: Array) -> Array:
    """[..., 2] where [...] actions take agents in the room. Their headings and velocities are changed in place."""
    heading += _TURN * _TURNING[action]
    velocity += 0.7 * (bodies.to_world(_THRUST[action], heading) - velocity)
    return bodies.keep_within(place + velocity, RADIUS, ROOM)


def pushing(to_block: Array, heading: Array, half: Array) -> Array:
    """[B] actions that face the goal, walk round behind a block that is [B, 2] away, and push."""
    turn = bodies.bearing(np.array([0.0, 1.0]), heading)
    across, ahead = to_block.T
    clear = half + RADIUS
    behind = ahead > clear - 0.1
    cases = [
        turn > _TURN / 2,
        turn < -_TURN / 2,
        behind & (np.abs(across) < clear / 2),
        behind,
        np.abs(across) > clear + 0.1,
    ]
    towards = np.where(across > 0, 6, 5)
    return np.select(cases, [3, 4, 1, towards, 2], 11 - towards)


def draw_room() -> Canvas:
    canvas = Canvas((5, 17, -16), (0, -1.9, 0), 1.45)
    canvas.floor(ROOM)
    canvas.patch((0, (7 + GOAL_LINE) / 2), (7, (7 - GOAL_LINE) / 2), mix(GREEN, WHITE, 0.25))
    canvas.box((0, 0.4, 7.2), (14, 0.8, 0.4), STONE, layer=-1)
    canvas.box((-7.2, 0.4, 0.2), (0.4, 0.8, 14.4), STONE, layer=-1)
    return canvas


class PushBlock(Task):
    """Scoring pays 5, and an episode's time costs 1 in all. A second fan of rays sees over the block."""

    behaviors = {"PushBlock": BehaviorSpec((_RAYS.spec("LowRays"), _RAYS.spec("RaisedRays")), ActionSpec.unit(0, (7,)))}
    parameters = {"block_scale": Parameter(2.5, 0.5, 4)}
    keys = {"up": (0, 1), "down": (0, 2), "right": (0, 3), "left": (0, 4), "a": (0, 5), "d": (0, 6)}
    limit = 150

    def __init__(self, areas: int) -> None:
        self._place, self._velocity, self._block = np.zeros((3, areas, 2))
        self._heading = np.zeros(areas)

    def _halves(self, areas: Areas = slice(None)) -> Array:
        halves: Array = self.values["block_scale"][areas, None] / 2
        return halves

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        block = rng.uniform((-3.5, -2), (3.5, 2.5), (len(areas), 2))
        self._block[areas] = block
        place = rng.uniform(1 - ROOM, ROOM - 1, (len(areas), 2))
        self._place[areas] = place + bodies.out_of_box(place, RADIUS, block, self._halves(areas))
        self._heading[areas] = rng.uniform(0, math.tau, len(areas))
        self._velocity[areas] = 0

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        place = walk(actions.discrete[:, 0], self._place, self._heading, self._velocity)
        self._place, self._block = bodies.shove(place, RADIUS, self._block, self._halves(), ROOM)
        scored = self._block[:, 1] + self._halves()[:, 0] > GOAL_LINE
        return Outcome(5.0 * scored - 1 / self.limit, scored, success=scored)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        place, heading = self._place[areas], self._heading[areas]
        block = Boxes(self._block[areas, None], self._halves(areas)[:, None], 0)
        return _RAYS.cast(place, heading, [block, _GOAL, _WALLS]), _RAYS.cast(place, heading, [_GOAL, _WALLS])

    def expert(self) -> Actions:
        return choosing(pushing(self._block - self._place, self._heading, self._halves()[:, 0]))

    def draw(self) -> Canvas:
        canvas = draw_room()
        side = self.values["block_scale"][0]
        canvas.box(np.insert(self._block[0], 1, 0.4), (side, 0.8, side), ORANGE)
        canvas.agent(np.insert(self._place[0], 1, 0.5), self._heading[0])
        return canvas
