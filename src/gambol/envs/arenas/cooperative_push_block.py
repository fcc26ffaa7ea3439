"""Cooperative PushBlock: three agents, and blocks that only one, two or all three of them together can move."""

import math

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import ORANGE, RED, WHITE, Canvas, mix
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, choosing
from gambol.envs.arenas.push_block import GOAL_LINE, RADIUS, ROOM, PushBlock, draw_room, pushing, walk

_HALVES = np.array([[0.8], [1.2], [1.6]])
_WORTH = np.array([1.0, 2.0, 3.0])
_LANES = np.array([-4.6, 0.0, 4.6])


class CooperativePushBlock(Task):
    """Each block pays the group its number of pushers, and disappears. An episode's time costs the group 0.5 in all.

    Blocks slide only towards the goal or away from it. `most_pushers` caps how many any of them needs.
    """

    behaviors = {"PushBlockCollab": BehaviorSpec((SensorSpec("VectorSensor_size17", (17,)),), ActionSpec.unit(0, (7,)))}
    parameters = {"most_pushers": Parameter(3, 1, 3)}
    keys = PushBlock.keys
    areas = 64
    agents = 3
    teams = (0, 0, 0)
    limit = 150

    def __init__(self, areas: int) -> None:
        self._place, self._velocity, self._blocks = np.zeros((3, areas, 3, 2))
        self._heading = np.zeros((areas, 3))
        self._scored = np.zeros((areas, 3), bool)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        shape = (len(areas), 3)
        lanes = _LANES[rng.random(shape).argsort(axis=1)]
        self._blocks[areas] = np.stack([lanes, rng.uniform(0, 1.5, shape)], axis=2)
        self._place[areas] = rng.uniform((-6, -6), (6, -3), (*shape, 2))
        self._heading[areas] = rng.uniform(0, math.tau, shape)
        self._velocity[areas] = 0
        self._scored[areas] = False

    def _overlaps(self, place: Array) -> Array:
        """[A, agents, blocks, 2] the move that takes each agent out of each block."""
        moves = bodies.out_of_box(place[:, :, None], RADIUS, self._blocks[:, None], _HALVES)
        overlaps: Array = moves * ~self._scored[:, None, :, None]
        return overlaps

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        place = walk(actions.discrete.reshape(-1, 3), self._place, self._heading, self._velocity)
        place += bodies.apart(place, RADIUS)
        pushes = -self._overlaps(place)[..., 1]
        pushers = np.abs(np.sign(pushes).sum(axis=1))
        enough = pushers >= np.minimum(_WORTH, self.values["most_pushers"].round()[:, None])
        self._blocks[..., 1] += enough * pushes.sum(axis=1) / np.maximum(pushers, 1)
        self._blocks = bodies.keep_within(self._blocks, _HALVES, ROOM)
        self._place = place + self._overlaps(place).sum(axis=2)
        scoring = (self._blocks[..., 1] + _HALVES[:, 0] > GOAL_LINE) & ~self._scored
        self._scored |= scoring
        shared = (scoring @ _WORTH - 0.5 / self.limit).repeat(3)
        done = self._scored.sum(axis=1) == len(_WORTH)
        return Outcome(np.zeros_like(shared), done, success=done, group_reward=shared)

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """In the agent's frame: the blocks that remain, its team-mates, the middle of the room and the goal's way."""
        place = self._place[areas]
        remain = ~self._scored[areas, None, :, None]
        own = place[:, :, None]
        vectors = [
            (self._blocks[areas, None] - own) * remain,
            bodies.of_the_others(place) - own,
            -own,
            0 * own + (0, 5),
        ]
        seen = bodies.to_local(np.concatenate(vectors, axis=2) / 5, self._heading[areas, :, None])
        return (np.column_stack([seen.reshape(3 * len(place), -1), remain[:, 0, :, 0].repeat(3, axis=0)]),)

    def expert(self) -> Actions:
        """All three take the largest block that remains, side by side."""
        block = (~self._scored * _WORTH).argmax(axis=1)
        abreast = self._place[..., 0].argsort(axis=1).argsort(axis=1) - 1
        to_block = self._blocks[np.arange(len(block)), block][:, None] - self._place
        half = _HALVES[block].repeat(3, axis=1)
        behind = to_block[..., 1] > half + RADIUS - 0.1
        to_block[..., 0] = np.where(behind, 2 * (to_block[..., 0] + abreast), to_block[..., 0])
        actions = pushing(to_block.reshape(-1, 2), self._heading.ravel(), half.ravel())
        return choosing(np.where(behind.ravel() | (actions == 3) | (actions == 4), actions, 2))

    def draw(self) -> Canvas:
        canvas = draw_room()
        colors = (mix(ORANGE, WHITE, 0.4), ORANGE, mix(ORANGE, RED, 0.6))
        for (x, z), (half,), scored, color in zip(self._blocks[0], _HALVES, self._scored[0], colors, strict=True):
            if not scored:
                canvas.box((x, 0.4, z), (2 * half, 0.8, 2 * half), color)
        for (x, z), heading in zip(self._place[0], self._heading[0], strict=True):
            canvas.agent((x, 0.5, z), heading)
        return canvas
