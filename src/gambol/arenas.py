"""The kit for writing an arena of your own."""

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.worlds.arenas.kit import bodies
from gambol.worlds.arenas.kit.canvas import Canvas
from gambol.worlds.arenas.kit.rays import Boxes, Discs, Rays
from gambol.worlds.arenas.kit.task import Outcome, Parameter, Task, choosing, steering

__all__ = [
    "ActionSpec",
    "Actions",
    "BehaviorSpec",
    "Boxes",
    "Canvas",
    "Discs",
    "Outcome",
    "Parameter",
    "Rays",
    "SensorSpec",
    "Task",
    "bodies",
    "choosing",
    "steering",
]
