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
    """A number in a task that a config can set, draw at random, or change from lesson to lesson.

    List it in `Task.parameters`, and read it from `Task.values`. A config that states a value outside the bounds is
    refused. What a Gaussian draws is clipped to them, and so is the default.

    Attributes:
        default: Its value where the config gives none.
        low: The least that it may be. This is just above 0, so state it for a parameter that may be 0 or negative.
        high: The most that it may be.
    """

    default: float
    low: float = 1e-3
    high: float = math.inf


class Outcome(NamedTuple):
    """What one step of a task led to. `Task.advance` returns it.

    In shapes, A is the number of areas, and `agents` the number in each.

    Attributes:
        reward: [A * agents] what each agent earned.
        terminated: [A] bool, the areas whose episodes are over. Gambol applies the time limit by itself.
        success: [A] bool, for a task that has such a thing. It is read when an episode ends.
        ready: [A] bool, the areas that want a decision. None is all. The others keep their last action, and their
            rewards add up until they are ready.
        statistics: Named [A] numbers, which are logged when an episode ends. Lessons can wait on them.
        group_reward: [A * agents] what each agent's group earned. The task needs `teams` for it.
        left: [A * agents] bool, the agents whose episodes end here, while the rest of their areas play on.
    """

    reward: Array
    terminated: Array
    success: Array | None = None
    ready: Array | None = None
    statistics: Mapping[str, Array] = {}
    group_reward: Array | None = None
    left: Array | None = None


class Task(abc.ABC):
    """The rules of an arena: a task that steps many copies of itself at once, on NumPy arrays.

    Subclass it, set `behaviors`, and write `__init__`, `begin`, `advance` and `observe`. Then train it with
    `--env module:Name`, or pass the class as `env`. Gambol handles episodes, time limits, parameters and saving.

    The copies are called areas, and in shapes there are A of them. Where an array has a row for each agent, the rows
    are in order of area, and then of agent. A task resumes exactly if it keeps all its state in attributes that are
    arrays or numbers, and draws only from the generator that it is given.

    Attributes:
        behaviors: The `BehaviorSpec` of each behaviour, by name. All must have the same sensors and actions.
        parameters: Each `Parameter` that a config may set, by name.
        values: Each parameter's [A] values in the episodes under way. Gambol sets them after `__init__`, and draws
            an area's afresh before each `begin`.
        goals: For hindsight, which sensors hold the achieved and desired goals, and how to judge other goals.
        keys: For keyboard play, by the name of a key: the index of the action that it sets (continuous ones first,
            then branches), and the value that it gives while held.
        teams: The team of each agent of an area, or empty for no teams. Team-mates form a group.
        areas: How many areas there are, unless `--num-envs` says.
        agents: How many agents each area has.
        limit: The decisions after which an episode is cut short.
        seconds: The time that one step stands for, which sets the speed of video and keyboard play.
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
        """Make the arrays that hold the task's state.

        A subclass may take further arguments, which need defaults. A config sets them under `env.kwargs`.

        Args:
            areas: How many areas to make.
        """

    @abc.abstractmethod
    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        """Start a new episode in some areas, and leave the others as they are.

        Args:
            areas: The indices of those areas.
            rng: The generator to draw anything random from.
        """

    @abc.abstractmethod
    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        """Take one step in every area.

        Args:
            actions: A row for each agent: `continuous` is [A * agents, n], and `discrete` [A * agents, branches].
            rng: The generator to draw anything random from.

        Returns:
            The rewards, and the episodes that are over. Gambol calls `begin` for those.
        """

    @abc.abstractmethod
    def observe(self, areas: Areas) -> tuple[Array, ...]:
        """What the agents of some areas see now.

        Args:
            areas: An array of indices or a slice. Either can index the task's arrays.

        Returns:
            An array for each sensor, in the spec's order, with a row for each agent of those areas.
        """

    def allowed(self) -> Array | None:
        """Which discrete choices are allowed now. Override it to mask some.

        Returns:
            [A * agents, choices] bool, True where allowed, with the branches side by side. None allows all.
        """
        return None

    def casting(self) -> Array | None:
        """Which behaviour each agent has in this episode. Override it in a task that has several.

        Returns:
            Indices into `behaviors`, as [A] for whole areas or as [A * agents]. None gives everyone the first.
        """
        return None

    def expert(self) -> Actions | None:
        """What a scripted player would do now. Override it for a baseline, an opponent or demonstrations.

        Returns:
            Actions for every agent, as `steering` or `choosing` makes them. None says that there is no such player.
        """
        return None

    def draw(self) -> Canvas | None:
        """Draw the first area. Override it for video, `--watch` and keyboard play.

        Returns:
            A new `Canvas` with the scene on it. None says that the task has no picture.
        """
        return None


def steering(*values: Array) -> Actions:
    """Make the actions of B agents whose actions are all continuous, for `Task.expert`.

    Args:
        *values: [B] for one action, or [B, n] for several, in the order of the actions.

    Returns:
        Those values side by side, clipped to between -1 and 1.
    """
    continuous = np.column_stack(values).clip(-1, 1).astype(np.float32)
    return Actions(continuous, np.zeros((len(continuous), 0), np.int64))


def choosing(*choices: Array) -> Actions:
    """Make the actions of B agents whose actions are all discrete, for `Task.expert`.

    Args:
        *choices: [B] for each branch, counted from 0.

    Returns:
        Those choices side by side.
    """
    return Actions(np.zeros((len(choices[0]), 0), np.float32), np.column_stack(choices).astype(np.int64))
