"""The table of algorithms. Each entry is a record in its own folder under `algorithms/`, which needs no torch."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gambol.config.fields import merged
from gambol.config.learners import LearnerConfig
from gambol.config.network import NetworkConfig
from gambol.config.plug_in_shape import require_shape
from gambol.config.tables import Table
from gambol.core.errors import InputError, suggest


@dataclass(frozen=True)
class Algorithm:
    """All that is known of an algorithm before it trains.

    Attributes:
        summary: one line, for `gambol list`.
        settings: the class of its `learner` section.
        learner: its `Learner` class, or the `module:Class` of that.
        defaults: its `network` and `learner` settings, where they differ from those sections' own.
        actions: the kinds that it takes.
        presets: a YAML file that maps known tasks to tuned configs.
        search_space: what `tune` searches, if not that of `settings`.
    """

    summary: str
    settings: type[LearnerConfig]
    learner: Any
    defaults: Mapping[str, Any] = field(default_factory=dict)
    actions: Literal["any", "continuous", "discrete"] = "any"
    presets: Path | None = None
    search_space: Mapping[str, Any] | None = None


def _as_algorithm(found: Any) -> Algorithm:
    """A learner class stands for a record, which its attributes fill in."""
    if isinstance(found, Algorithm):
        return found
    require_shape(found, LearnerConfig, "OnPolicy or OffPolicy, from gambol.extend")
    if found.actions not in ("any", "continuous", "discrete"):
        raise TypeError("its `actions` must be 'any', 'continuous' or 'discrete'")
    defaults: dict[str, Any] = {}
    for base in reversed(found.__mro__):
        own = vars(base).get("defaults", {})
        if not isinstance(own, dict) or not all(_is_section(name, each) for name, each in own.items()):
            raise TypeError("its `defaults` must be a dict such as {'network': {...}, 'learner': {...}}")
        defaults = merged(defaults, own)
    for name, section in (("network", NetworkConfig), ("learner", found.Settings)):
        for key in defaults.get(name, {}).keys() - section.model_fields.keys():
            hint = suggest(key, section.model_fields).rstrip(".?")
            raise TypeError(f"its `defaults` have an unknown key {name}.{key}. {hint}")
    summary = inspect.cleandoc(found.__doc__ or "").partition("\n")[0]
    return Algorithm(summary, found.Settings, found, defaults, found.actions)


def _is_section(name: str, value: Any) -> bool:
    return name in ("network", "learner") and isinstance(value, dict)


ALGORITHMS = Table(
    "algorithm",
    "gambol.algorithms",
    {
        "auto": "gambol.algorithms.auto:AUTO",
        "ppo": "gambol.algorithms.ppo:PPO",
        "a2c": "gambol.algorithms.ppo:A2C",
        "trpo": "gambol.algorithms.trpo:TRPO",
        "poca": "gambol.algorithms.poca:POCA",
        "sac": "gambol.algorithms.sac:SAC",
        "tqc": "gambol.algorithms.sac:TQC",
        "td3": "gambol.algorithms.sac:TD3",
        "ddpg": "gambol.algorithms.sac:DDPG",
        "crossq": "gambol.algorithms.sac:CROSSQ",
        "droq": "gambol.algorithms.sac:DROQ",
        "dqn": "gambol.algorithms.dqn:DQN",
        "qrdqn": "gambol.algorithms.dqn:QRDQN",
        "ars": "gambol.algorithms.ars:ARS",
        "bc": "gambol.algorithms.bc:BC",
    },
    _as_algorithm,
)


def algorithm_or_ppo(name: Any) -> Algorithm:
    """For a name that has not been checked yet. Validation reports a bad one, with its file and line."""
    try:
        return ALGORITHMS.find(str(name or "ppo"))
    except InputError:
        return ALGORITHMS.find("ppo")


def defaults_of(algo: Any, sigma: Any) -> dict[str, Any]:
    """What an algorithm's settings are when a config says nothing but `network.sigma`."""
    algorithm = algorithm_or_ppo(algo)
    usual = {"network": algorithm.settings.network_defaults(sigma), "learner": {}}
    defaults: dict[str, Any] = merged(usual, dict(algorithm.defaults))
    return defaults


def family_of(algo: Any) -> type[LearnerConfig]:
    """The class of its `learner` section."""
    return algorithm_or_ppo(algo).settings
