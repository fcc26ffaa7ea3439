"""The kit for writing an arena of your own."""

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.envs.arenas.kit import bodies
from gambol.envs.arenas.kit.canvas import Canvas
from gambol.envs.arenas.kit.rays import Boxes, Discs, Rays
from gambol.envs.arenas.kit.task import Outcome, Parameter, Task, choosing, steering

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
