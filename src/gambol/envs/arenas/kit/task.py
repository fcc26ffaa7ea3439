"""The rules of an arena, for many copies of it at once."""

import abc
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.core.world import Goals
from gambol.envs.arenas.kit.canvas import Canvas

Areas: TypeAlias = Array | slice


class Parameter(NamedTuple):
    """A value that lessons and samplers can set. What they draw is clipped to these bounds."""

    default: float
    low: float = 1e-3
    high: float = math.inf


class Outcome(NamedTuple):
    """One step of A areas.

    Attributes:
        reward: [A * agents].
        terminated: [A] bool.
        success: [A] bool, for a task that has such a thing. It is read when an episode ends.
        ready: [A] bool, the areas that want a decision. None is all. The others keep their last action.
        statistics: named [A] numbers, logged when an episode ends. Lessons can wait on them.
        group_reward: [A * agents] what each one's group earned.
        left: [A * agents] bool, the agents whose episodes end here, while their areas' go on.
    """

    reward: Array
    terminated: Array
    success: Array | None = None
    ready: Array | None = None
    statistics: Mapping[str, Array] = {}
    group_reward: Array | None = None
    left: Array | None = None


class Task(abc.ABC):
    """The rules of an arena, vectorised over its copies, which are called areas.

    A task resumes exactly if it keeps all its state in arrays or numbers, and draws only from the generator given.

    Attributes:
        behaviors: their specs, by name. All must have the same sensors and actions.
        values: each parameter's [A] values in the episodes under way.
        keys: for keyboard play, each key's action index (continuous ones first, then branches) and its value.
        goals: how to judge other goals, for hindsight.
        areas: how many copies there are by default.
        agents: how many each has. Rows are in order of area, then agent.
        teams: the team of each agent of an area. Team-mates form a group.
        limit: the decisions after which an episode is cut short.
        seconds: the time that one step stands for.
    """

    behaviors: Mapping[str, BehaviorSpec]
    values: dict[str, Array]
    parameters: Mapping[str, Parameter] = {}
    goals: Goals | None = None
    keys: Mapping[str, tuple[int, float]] = {}
    teams: tuple[int, ...] = ()
    areas = 64
    agents = 1
    limit = 1000
    seconds = 0.1

    @abc.abstractmethod
    def __init__(self, areas: int) -> None:
        """Make the arrays. Further arguments, which need defaults, can be set by `env.kwargs`."""

    @abc.abstractmethod
    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        """Start an episode in these areas."""

    @abc.abstractmethod
    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        """Take one step everywhere."""

    @abc.abstractmethod
    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """An array for each sensor, with a row for each agent of these areas."""

    def allowed(self) -> Array | None:
        """[A * agents, choices] bool, for a task that masks some."""
        return None

    def casting(self) -> Array | None:
        """[A] or [A * agents] the index of each one's behaviour in this episode, for a task that has several."""
        return None

    def expert(self) -> Actions | None:
        """What a scripted player would do, for every agent."""
        return None

    def draw(self) -> Canvas | None:
        """A picture of the first area."""
        return None


def steering(*values: Array) -> Actions:
    """Continuous actions from [B] or [B, n] parts, clipped to [-1, 1]."""
    continuous = np.column_stack(values).clip(-1, 1).astype(np.float32)
    return Actions(continuous, np.zeros((len(continuous), 0), np.int64))


def choosing(*choices: Array) -> Actions:
    """Discrete actions from each branch's [B] choices."""
    return Actions(np.zeros((len(choices[0]), 0), np.float32), np.column_stack(choices).astype(np.int64))
