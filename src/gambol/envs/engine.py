"""An engine is a kind of simulator: how to recognise its `--env`, check a config for it, open it and describe it.

Nothing outside `envs` asks which engine it has. `check` uses these classes, so their modules import little.
"""

import contextlib
import copy
import logging
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from gambol.config.engines import EngineConfig
from gambol.config.layers import Layer
from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config, EnvConfig, ModelFormat
from gambol.core.errors import InputError

if TYPE_CHECKING:
    from gambol.core.samplers import Sampler
    from gambol.core.world import World

log = logging.getLogger(__name__)

# Plays the world that a function opens, at random, and describes how that went.
TryOut: TypeAlias = Callable[[Callable[[], "World"]], dict[str, Any]]

_FOR_ANY_ENGINE = ("id", "engine", "factory", "kwargs", "num_envs", "action_repeat")
_SECTIONS = ("unity", "godot")  # Of the config.


@dataclass(frozen=True)
class OpenOptions:
    """What a world needs from its caller, besides the config.

    Attributes:
        source: the factory, environment or world that the caller gave, if any.
        behavior: what to call a behaviour that has no name of its own.
        logs: where games write theirs. None is a temporary folder.
        side_channels: the caller's own, for the Unity players that train.
        while_waiting: called while the simulator is silent, and may raise to give up.
        for_matches: PettingZoo's agents are to be opponents, as in self-play.
    """

    source: Any = None
    behavior: str | None = None
    logs: Path | None = None
    side_channels: Sequence[Any] = ()
    while_waiting: Callable[[], None] = lambda: None
    for_matches: bool = False


class Engine(ABC):
    """A kind of simulator, which Gambol asks for worlds to train and evaluate in.

    Subclass it, write `make_world`, and name your class with `--engine module:Name`. Gambol makes the instance. For
    settings of your own, nest a class `Settings(Engine.Settings)` whose fields are made with `setting`.

    Attributes:
        Settings: The class of its settings, whose values a config gives under `env.kwargs`.
        name: What `--env` or `env.id` says, or None.
        copies: What `--num-envs` or `env.num_envs` says, or 1.
        episodes: How many episodes the world that is being made is to evaluate, or None if it is for training.
        second: True if that world will be open at the same time as the one that trains, so that it may need
            another port.
    """

    Settings: TypeAlias = EngineConfig
    overridable = ("make_world",)

    def __init__(self, config: Config, options: OpenOptions) -> None:
        self.config, self.options = config, options
        self.name, self.copies = config.env.id, config.env.num_envs or 1
        self.episodes: int | None = None
        self.second = False

    @property
    def settings(self) -> Any:
        """The values under `env.kwargs`, checked, as an instance of `Settings`."""
        return self.Settings.model_validate(self.config.env.kwargs)

    @abstractmethod
    def make_world(self) -> "World":
        """Open a new world. It is called for training, and again for evaluation, which has a world of its own.

        A tick is a dict from behaviours' names to their `Steps`. A world is any object that has these members:

        - `specs`: a dict from behaviours' names to their `BehaviorSpec`.
        - `reset(seed)`: abandons any open episodes, starts afresh, and returns the first tick.
        - `step(actions)`: takes `Actions` by behaviour, with a row for each agent that was deciding, and returns the
          next tick.
        - `close()`: releases whatever it holds. It may be called twice.

        It may also have `state()` and `restore(state)` for exact resume, `set_parameters(samplers)` for curricula, and
        `picture()` for video.

        Returns:
            The world, which Gambol resets and closes.
        """

    # What follows serves Gambol's own packages, and is not part of the public interface.

    # Its simulators are programs of their own, which are slow to start and send no picture.
    external: ClassVar[bool] = False
    # The part of the config that is its own, if any.
    section: ClassVar[str | None] = None
    # The settings that these command-line flags stand for here, instead of their usual ones.
    flags: ClassVar[Mapping[str, str]] = {}
    # The form of model that `export_to` gets, unless the config says.
    game_format: ClassVar[ModelFormat] = "onnx"

    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        """From `env.id` alone, running none of the user's code."""
        return False

    @classmethod
    def default_config(cls, algo: str) -> tuple[list[Layer], str] | None:
        """What stands in for a config file where there is no preset, and a note that says so."""
        return None

    @classmethod
    def changes_on_resume(cls, request: Request) -> list[Layer]:
        """To lay over a run's saved settings."""
        return []

    @property
    def label(self) -> str:
        env = self.config.env
        return str(env.id or env.factory or env.engine)

    @property
    def can_open_twice(self) -> bool:
        return True

    @property
    def can_be_reopened(self) -> bool:
        """Closing its world and making another costs little."""
        return self.can_open_twice and not self.external

    @property
    def is_known_to_allow_copies(self) -> bool:
        """A user's own task may hold a port or a robot."""
        return False

    @property
    def runs_users_code(self) -> bool:
        """Whether `env.id` names a module or a program, or its arguments reach one."""
        return True

    @property
    def idle_env_keys(self) -> tuple[str, ...]:
        """Keys of `env` that it has no use for, and cannot refuse, since every run of release 0.1.0 sets them."""
        return ("seeding", "pictures") if self.external else ()

    @property
    def processes(self) -> int:
        """How many it starts."""
        return self.config.env.workers

    def review(self, resolved: Resolved) -> None:
        """Refuse the settings that it cannot honour."""
        for key, value in self.config.env:
            if key not in _FOR_ANY_ENGINE and value != EnvConfig.model_fields[key].default:
                place = resolved.place_of("env", key)
                raise InputError(f"{place}env.{key} does not apply to the engine {self.config.env.engine}. Remove it.")
        self._warn_of_other_engines_settings()

    def _warn_of_other_engines_settings(self) -> None:
        for section in (each for each in _SECTIONS if each != self.section):
            settings = getattr(self.config, section)
            changed = [key for key, value in settings if value != type(settings).model_fields[key].default]
            if changed:
                title, keys = section.capitalize(), ", ".join(changed)
                log.warning(f"{self.label} is not {title}, so these settings do not apply: {keys}.")

    def open(
        self, parameters: Mapping[str, "Sampler"], episodes: int | None = None, *, second: bool = False
    ) -> "World":
        """The world to train in or, given a number of `episodes`, one sized for evaluating them."""
        from gambol.envs.opening import open_world

        engine = copy.copy(self)
        engine.episodes, engine.second = episodes, second
        return open_world(engine, parameters)

    def for_pictures(self) -> Config:
        """The config for one copy, which renders."""
        return self._with_env(num_envs=None, workers=0)

    def for_person(self, slowness: float) -> Config:
        """The config for someone to play, with so many times as long for each step."""
        return self.for_pictures()

    def _with_env(self, **changes: Any) -> Config:
        return self.config.model_copy(update={"env": self.config.env.model_copy(update=changes)})

    def for_experiment(self, number: int) -> Config:
        """The config for one of many runs that go on at once."""
        return self.config

    def describe(self, try_out: TryOut) -> dict[str, Any]:
        """For `gambol inspect`."""
        return {"kind": "environment", "env": self.label, **try_out(partial(self.open, {}))}


class GameEngine(Engine):
    """A game engine, whose editor the user starts, and whose builds we do."""

    external = True

    @property
    @abstractmethod
    def is_editor(self) -> bool: ...

    @property
    def can_open_twice(self) -> bool:
        return not self.is_editor

    @property
    def runs_users_code(self) -> bool:
        return not self.is_editor

    @property
    def processes(self) -> int:
        return self.copies

    @property
    def logs(self) -> Path:
        return self.options.logs or temporary_logs()

    @property
    def _title(self) -> str:
        return str(self.section).capitalize()

    def _refuse_python_settings(self, resolved: Resolved, keys: Sequence[str]) -> None:
        for key in keys:
            if getattr(self.config.env, key):
                raise InputError(
                    f"{resolved.place_of('env', key)}env.{key} is for Python environments, not {self._title}. Remove "
                    "it, or name an environment with --env."
                )

    def _require_launchable(self) -> None:
        if self.is_editor:
            raise InputError(
                f"An experiment makes many runs, and there is one {self.label.removeprefix('the ')}. Name a build or a "
                "task with --env."
            )

    def for_pictures(self) -> Config:
        raise InputError(
            f"{self._title} sends no picture of its scene. To watch it, use `gambol train --resume --inference`."
        )

    def for_person(self, slowness: float) -> Config:
        return self.config

    def describe(self, try_out: TryOut) -> dict[str, Any]:
        """The behaviours that ask for the scene's first decisions."""
        with contextlib.closing(self.open({})) as world:
            tick = world.reset(0)
            behaviors = {key: f"{len(steps.deciding)} agents; {world.specs[key]}" for key, steps in tick.items()}
        return {"kind": self.section, "env": self.name, "behaviors": behaviors}


def temporary_logs() -> Path:
    return Path(tempfile.gettempdir(), f"gambol-players-{os.getpid()}")
