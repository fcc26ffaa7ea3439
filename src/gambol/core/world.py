"""What a simulator must do, and what it may offer besides."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from gambol.core.samplers import Sampler
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.types import Array, State


@runtime_checkable
class World(Protocol):
    """Any number of behaviours, whose agents decide on any ticks, join and leave."""

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        """The behaviours met so far. One is listed by the time it first appears in a tick."""

    def reset(self, seed: int) -> Tick:
        """Abandon every open episode and start afresh."""

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        """Answer the last tick's deciding rows, and run until there is something to report."""

    def close(self) -> None:
        """Release every process, port and file. Safe to call twice."""


@runtime_checkable
class Restorable(Protocol):
    """A world that can be put back to a tick boundary."""

    def state(self) -> State:
        """Everything needed to return to the last tick."""

    def restore(self, state: State) -> bool:
        """Return to that tick, and say whether it worked exactly. If not, the caller resets."""


@runtime_checkable
class Parameterized(Protocol):
    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Use these from each agent's next episode on."""


@runtime_checkable
class Pictured(Protocol):
    def picture(self) -> tuple[Array, float]:
        """The first copy as a [height, width, 3] uint8 image, and the seconds that one of its steps stands for."""


@runtime_checkable
class Scripted(Protocol):
    """A world that knows how it is played.

    Attributes:
        has_expert: `expert` gives answers.
        keys: for a person, each key's action and the value that it gives while held. Empty for the usual ones.
    """

    has_expert: bool
    keys: Mapping[str, tuple[int, float]]

    def expert(self, ids: Array) -> Actions:
        """What a scripted player would do, for these agents."""


@runtime_checkable
class Interactive(Protocol):
    def reads_keyboard(self) -> bool:
        """Whether its `expert` is the person at the game's own window."""


class Goals(NamedTuple):
    """How a task would have judged a step, had its goal been another.

    Attributes:
        achieved: the index of the sensor that shows what the agent has achieved.
        desired: that of the sensor that shows its goal.
        judge: from [B, n] achieved and [B, n] desired goals to the [B] rewards, and [B] bool: the goal is reached.
        reaching_ends: reaching the goal is known to end an episode. If not, real episodes show whether it does.
        info_size: the width of each row's `goal_info`. Unless it is 0, `judge` takes the steps' as a third argument.
    """

    achieved: int
    desired: int
    judge: Callable[..., tuple[Array, Array]]
    reaching_ends: bool = False
    info_size: int = 0


@runtime_checkable
class GoalDirected(Protocol):
    def goals(self) -> Goals:
        """Raises `InputError` if this task has none."""


@runtime_checkable
class Batched(Protocol):
    """A simulator whose `num_envs` agents all decide on every tick, and whose state is on a torch `device`.

    While `hands_over_tensors` is set, the observations in its rows are tensors there. It takes either for actions.
    """

    device: str
    num_envs: int
    hands_over_tensors: bool


class Statistic(NamedTuple):
    """A number that a world reports about itself, and how a summary should combine those of its period."""

    name: str
    value: float
    aggregation: Literal["mean", "latest", "sum", "histogram"]


class News(NamedTuple):
    """`intermission` says that the simulator has gone away for now, so this is the time to save."""

    statistics: list[Statistic]
    intermission: bool


@runtime_checkable
class Reporting(Protocol):
    def news(self) -> News:
        """What has happened since the last call that belongs to no agent."""


@runtime_checkable
class UnityGame(Protocol):
    def unity_package(self) -> str:
        """The version of `com.unity.ml-agents` that the game reported, which decides what models it can run."""


_OPTIONAL = (
    "state",
    "restore",
    "set_parameters",
    "picture",
    "has_expert",
    "keys",
    "expert",
    "goals",
    "news",
    "reads_keyboard",
    "unity_package",
)


class WorldWrapper:
    """A world around another. It offers whatever else the inner one does, unless a subclass has its own."""

    def __init__(self, inner: World) -> None:
        self.inner = inner
        for name in _OPTIONAL:
            if hasattr(inner, name) and not hasattr(type(self), name):
                setattr(self, name, getattr(inner, name))

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self.inner.specs

    def close(self) -> None:
        self.inner.close()
