"""FoodCollector: five agents compete for good food, avoid bad food, and can freeze each other."""

import math

import numpy as np

from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import BLUE, GREEN, ORANGE, PURPLE, RED, STONE, Canvas, turned
from gambol.envs.arenas.kit.rays import Boxes, Discs, Rays
from gambol.envs.arenas.kit.task import Areas, Outcome, Parameter, Task, steering

_ROOM = np.array([20.0, 20.0])
_GOOD, _BAD = 20, 12  # Pieces of food.
_FOOD_RADIUS = 1.0
_WORTH = np.array([1.0] * _GOOD + [-1.0] * _BAD)
_GOOD_TAG, _AGENT_TAG, _WALL_TAG, _BAD_TAG, _FROZEN_TAG = range(5)
_RAYS = Rays(3, 60, 20, tags=5)
_BEAM = 10.0  # Its length.
_FREEZE = 20  # Steps.
_TURN = math.radians(30)
_PIXELS = 20  # Along each side of the camera's image.
_PIXEL = 1.0  # The ground that one pixel spans.


class FoodCollector(Task):
    """Good food pays 1 and bad food -1, and both reappear elsewhere. The beam pays nothing, and slows its user."""

    parameters = {"laser_length": Parameter(1.0, 0.2, 7), "agent_scale": Parameter(1.0, 0.5, 5)}
    keys = {"up": (0, 1), "down": (0, -1), "d": (1, 1), "a": (1, -1), "left": (2, 1), "right": (2, -1), "space": (3, 1)}
    areas = 16
    agents = 5
    limit = 200

    def __init__(self, areas: int, sensor: str = "rays", school: bool = False) -> None:
        """In a `school`, each area's first agent has the behaviour Teacher, and the others Student."""
        self._school = bool(school)
        if sensor not in ("rays", "camera"):
            raise InputError(f"arena/FoodCollector: sensor must be rays or camera, but is {sensor!r}.")
        self._camera = sensor == "camera"
        if self._camera:
            vision = SensorSpec("CameraSensor", (3, _PIXELS, _PIXELS), "image")
        else:
            vision = _RAYS.spec("RayPerceptionSensor")
        spec = BehaviorSpec((vision, SensorSpec("VectorSensor_size4", (4,))), ActionSpec.unit(3, (2,)))
        names = ["Teacher", "Student"] if school else ["FoodCollector"]
        self.behaviors = dict.fromkeys(names, spec)
        self._place, self._velocity = np.zeros((2, areas, self.agents, 2))
        self._heading, self._frozen, self._firing = np.zeros((3, areas, self.agents))
        self._food = np.zeros((areas, len(_WORTH), 2))

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._place[areas] = rng.uniform(1 - _ROOM, _ROOM - 1, (len(areas), self.agents, 2))
        self._food[areas] = rng.uniform(1 - _ROOM, _ROOM - 1, (len(areas), len(_WORTH), 2))
        self._heading[areas] = rng.uniform(0, math.tau, (len(areas), self.agents))
        self._velocity[areas] = self._frozen[areas] = self._firing[areas] = 0

    def casting(self) -> Array | None:
        if not self._school:
            return None
        return np.minimum(np.arange(self._heading.size) % self.agents, 1)

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        free = self._frozen == 0
        radius = self.values["agent_scale"] / 2
        forward, right, turn = actions.continuous.clip(-1, 1).T.reshape(3, *free.shape) * free
        self._firing = 1.0 * actions.discrete.reshape(free.shape) * free
        self._heading -= _TURN * turn
        slowing = 1 - self._firing[..., None] / 2
        thrust = bodies.to_world(np.stack([0.5 * right, forward], axis=-1), self._heading) * slowing
        self._velocity += 0.4 * (1.2 * thrust - self._velocity)
        self._place += self._velocity
        self._place = bodies.keep_within(self._place + bodies.apart(self._place, radius), radius[:, None, None], _ROOM)

        others = bodies.to_local(self._place[:, None] - self._place[:, :, None], self._heading[..., None])
        reach = _BEAM * self.values["laser_length"][:, None, None]
        struck = (
            (self._firing[..., None] > 0)
            & (np.abs(others[..., 0]) < 1)
            & (others[..., 1] > 0)
            & (others[..., 1] < reach)
        )
        self._frozen = np.where(struck.any(axis=1) & free, _FREEZE, np.maximum(self._frozen - 1, 0))

        distances = bodies.length(self._food[:, None] - self._place[:, :, None])
        eaten = (distances < radius[:, None, None] + _FOOD_RADIUS) & (distances == distances.min(axis=1, keepdims=True))
        gone = eaten.any(axis=1)
        self._food[gone] = rng.uniform(1 - _ROOM, _ROOM - 1, (np.count_nonzero(gone), 2))
        return Outcome((eaten * _WORTH).sum(axis=2).ravel(), np.zeros(len(free), bool))

    def _things(self, areas: Areas) -> list[Discs | Boxes]:
        def for_each_agent(values: Array) -> Array:
            return values[areas].repeat(self.agents, axis=0)

        tags = np.where(for_each_agent(self._frozen) > 0, _FROZEN_TAG, _AGENT_TAG)
        return [
            # A little wider than they are, as a thick ray would find them.
            Discs(for_each_agent(self._food), _FOOD_RADIUS + 0.4, np.where(_WORTH > 0, _GOOD_TAG, _BAD_TAG)),
            Discs(for_each_agent(self._place), for_each_agent(self.values["agent_scale"])[:, None] / 2 + 0.4, tags),
            Boxes(np.zeros((1, 2)), _ROOM, _WALL_TAG),
        ]

    def observe(self, areas: Areas) -> tuple[Array, ...]:
        place = self._place[areas].reshape(-1, 2)
        heading = self._heading[areas].ravel()
        velocity = bodies.to_local(self._velocity[areas].reshape(-1, 2), heading)
        frozen = self._frozen[areas].ravel() > 0
        own = np.column_stack([velocity, frozen, self._firing[areas].ravel()]).astype(np.float32)
        if self._camera:
            return _photograph(place, heading, self._things(areas)), own
        return _RAYS.cast(place, heading, self._things(areas)), own

    def expert(self) -> Actions:
        """It goes by the rays alone, as a learner must."""
        tags, distances = _RAYS.trace(self._place.reshape(-1, 2), self._heading.ravel(), self._things(slice(None)))
        nearness = 1 / (distances + 1)
        appeal = np.select([tags == _GOOD_TAG, tags == _BAD_TAG, tags == _WALL_TAG], [1, -1, -1], 0) * nearness
        turn = np.where(appeal.max(axis=1) > 0, _RAYS.angles[appeal.argmax(axis=1)] / _TURN, 0.3)
        blocked = appeal[:, :3].min(axis=1) < -0.3
        continuous = steering(1.0 - blocked, 0 * turn, -np.where(blocked, 1, turn)).continuous
        return Actions(continuous, np.zeros((len(turn), 1), np.int64))

    def draw(self) -> Canvas:
        canvas = Canvas((0, 44, -41), (0, -3.5, 0), 1.5)
        canvas.floor(_ROOM, tile=5)
        for (x, z), worth in zip(self._food[0], _WORTH, strict=True):
            canvas.ball((x, 0.8, z), 0.8, GREEN if worth > 0 else RED)
        size = 1.7 * self.values["agent_scale"][0]
        colors = [BLUE] * self.agents
        if self._school:
            colors[0] = ORANGE
        for color, place, heading, frozen, firing in zip(
            colors, self._place[0], self._heading[0], self._frozen[0], self._firing[0], strict=True
        ):
            centre = np.insert(place, 1, size / 2)
            if firing:
                beam = turned(heading)[:, 2] * _BEAM * self.values["laser_length"][0]
                canvas.line([centre, centre + beam], PURPLE, 0.5, 0.6)
            canvas.agent(centre, heading, STONE if frozen else color, size)
        return canvas


def _photograph(places: Array, headings: Array, things: list[Discs | Boxes]) -> Array:
    """[B, 3, pixels, pixels] from above, turned with the agent, which stands near the bottom. Outside is grey."""
    across = (np.arange(_PIXELS) - (_PIXELS - 1) / 2) * _PIXEL
    ahead = (_PIXELS - 3 - np.arange(_PIXELS)) * _PIXEL
    grid = np.stack(np.meshgrid(across, ahead), axis=-1)
    ground = places[:, None, None] + bodies.to_world(grid, headings[:, None, None])
    image = np.zeros((len(places), 3, _PIXELS, _PIXELS), np.uint8)
    image += (np.abs(ground) > _ROOM).any(axis=-1)[:, None] * np.uint8(90)
    for thing in things[:2]:
        local = bodies.to_local(thing.centres - places[:, None], headings[:, None]) / _PIXEL
        column = np.floor(local[..., 0] + _PIXELS / 2).astype(int)
        row = np.round(_PIXELS - 3 - local[..., 1]).astype(int)
        seen = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < _PIXELS)
        tags = np.broadcast_to(thing.tags, seen.shape)[seen]
        channel = np.array([1, 2, 0, 0, 2])[tags]
        brightness = np.where(tags == _FROZEN_TAG, 128, 255)
        image[seen.nonzero()[0], channel, row[seen], column[seen]] = brightness
    return image
