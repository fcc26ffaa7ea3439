"""One game, and each change that it might go through, for `surgery.py`."""

from typing import Any

import numpy as np

from gambol.arenas import Actions, ActionSpec, BehaviorSpec, Discs, Outcome, Rays, SensorSpec, Task
from gambol.core.types import Array

_FANS = {"denser rays": (6, 90), "wider rays": (5, 150)}


class Hunter(Task):
    """It steers by a branch and speeds by a continuous action, to prey and past poison that only its rays show.

    A new input is noise on a scale of its own, and a new action does harm unless it is left idle.
    """

    areas, limit = 16, 60

    def __init__(self, areas: int, change: str = "") -> None:
        self._change = change
        self._rays = Rays(*_FANS.get(change, (3, 90)), length=2.0, tags=2 + (change == "another tag"))
        self._place, self._things = np.zeros((areas, 2)), np.zeros((areas, 2, 2))
        self._heading, self._speed = np.zeros((2, areas))
        self._noise = np.zeros((areas, 5), np.float32)
        size = 5 if change == "longer vector" else 3
        sensors = {
            "rays": self._rays.spec("RayPerceptionSensor"),
            "vector": SensorSpec(f"VectorSensor_size{size}", (size,)),
        }
        sensors |= {"wind": SensorSpec("Wind", (2,)), "radar": SensorSpec("Radar", (3,))}
        orders = {
            "sensor added": ("radar", "rays", "vector", "wind"),
            "sensor removed": ("rays", "vector"),
            "sensors reordered": ("wind", "vector", "rays"),
        }
        self._order = orders.get(change, ("rays", "vector", "wind"))
        branches = {"another branch": (3, 2), "another choice": (4,)}.get(change, (3,))
        actions = ActionSpec.unit(1 + (change == "another action"), branches)
        name = "Stalker" if change == "renamed" else "Hunter"
        self.behaviors = {name: BehaviorSpec(tuple(sensors[key] for key in self._order), actions)}

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._place[areas], self._speed[areas] = 0, 0
        self._heading[areas] = rng.uniform(-np.pi, np.pi, len(areas))
        angles, distances = rng.uniform(-np.pi, np.pi, (len(areas), 2)), rng.uniform(0.6, 1.2, (len(areas), 2, 1))
        self._things[areas] = distances * np.stack([np.sin(angles), np.cos(angles)], axis=2)

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        self._noise = rng.standard_normal(self._noise.shape, np.float32)
        self._heading += np.array([0, 0.3, -0.3, 2.0])[actions.discrete[:, 0]]
        self._heading += 0.3 * (actions.continuous[:, 1:].sum(axis=1) + actions.discrete[:, 1:].sum(axis=1))
        self._speed = 0.5 * self._speed + 0.03 * (actions.continuous[:, 0] + 0.5)
        self._place += self._speed[:, None] * np.column_stack([np.sin(self._heading), np.cos(self._heading)])
        won, poisoned = (np.linalg.norm(self._things - self._place[:, None], axis=2) < 0.25).T
        return Outcome((1.0 * won - poisoned - 0.005).astype(np.float32), won | poisoned, won)

    def observe(self, areas: Any) -> tuple[Array, ...]:
        vector = [self._place, 10 * self._speed] + [100 + 30 * self._noise[:, 3:]] * (self._change == "longer vector")
        seen = {
            "rays": self._rays.cast(self._place, self._heading, [Discs(self._things, 0.2, np.arange(2))]),
            "vector": np.column_stack(vector),
            "wind": self._noise[:, :2],
            "radar": 50 * self._noise[:, 2:],
        }
        return tuple(seen[key][areas].astype(np.float32) for key in self._order)
