"""Refusing, by name, what a config asks for and Gambol cannot yet do."""

import logging

from gambol.config.algorithms import ALGORITHMS
from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import ActorCriticConfig, DqnConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec

log = logging.getLogger(__name__)


_FOR_CONTINUOUS = ("action_noise", "target_noise", "output_penalty", "target_entropy")


def missing_features(settings: BehaviorConfig) -> list[str]:
    used = {
        f"the {settings.algo} trainer": settings.algo not in ALGORITHMS,
        "self_play": settings.self_play,
    }
    return [feature for feature, present in used.items() if present]


def _needs(name: str, missing: list[str]) -> str:
    return f"{name} needs {' and '.join(missing)}, which this version of Gambol lacks."


def describe_gaps(config: Config) -> list[str]:
    named = {f"Behavior {name!r}": settings for name, settings in config.behaviors.items()}
    if not named or config.other_behaviors == "defaults":
        named["Any behavior that is not listed" if named else "The config"] = config
    return [_needs(name, missing) for name, settings in named.items() if (missing := missing_features(settings))]


def require_trainable(config: Config) -> None:
    """Refuse at once if no listed behaviour could train. One that may never connect is refused if it does."""
    gaps = describe_gaps(config)
    if all(map(missing_features, config.behaviors.values() or [config])):
        raise InputError("\n".join([*gaps, "Remove that from the config to train without it."]))
    for gap in gaps:
        log.warning(f"{gap} The run will stop if it appears.")


def _action_problem(actions: ActionSpec, settings: BehaviorConfig) -> str | None:
    network, learner = settings.network, settings.learner
    if isinstance(learner, DqnConfig) and actions.continuous:
        return "dqn takes only discrete ones. Use sac"
    if (
        isinstance(learner, ActorCriticConfig)
        and actions.branches
        and (network.quantiles > 1 or network.sigma == "none")
    ):
        return f"{settings.algo} with these settings takes only continuous ones. Use sac, or dqn if none is continuous"
    for_continuous = {
        "network.sigma: gsde": network.sigma == "gsde",
        "network.mean_limit": network.mean_limit,
        **{f"learner.{key}": getattr(learner, key, None) not in (None, 0, "none") for key in _FOR_CONTINUOUS},
    }
    used = [key for key, present in for_continuous.items() if present]
    return f"{used[0]} is for continuous ones. Remove it" if used and not actions.continuous else None


def require_supported(name: str, spec: BehaviorSpec, settings: BehaviorConfig) -> None:
    """Some features are needed only once a behaviour's actions are known."""
    if missing := missing_features(settings):
        raise InputError(f"{_needs(f'Behavior {name!r}', missing)} Remove that from the config to train without it.")
    if problem := _action_problem(spec.actions, settings):
        raise InputError(f"Behavior {name!r} has {spec.actions} actions, but {problem}.")
    algo = "ppo" if settings.algo == "bc" else settings.algo  # bc has PPO's network, and no default source.
    usual = BehaviorConfig.model_validate({"algo": algo, "network": {"sigma": settings.network.sigma}})
    idle = [("learner", "discrete_entropy")] * (not spec.actions.branches)
    idle += [("network", "log_std_init"), ("network", "log_std_bounds")] * (not spec.actions.continuous)
    for section, key in idle:
        if getattr(getattr(settings, section), key, None) != getattr(getattr(usual, section), key, None):
            log.warning(f"Behavior {name!r} has {spec.actions} actions, to which {section}.{key} does not apply.")
    network = settings.network
    if network.init != "normal":  # ML-Agents' files state both of these, whatever the sensors are.
        if network.goal_conditioning != "none" and not (
            network.goal_sensors or any(each.goal for each in spec.sensors)
        ):
            log.warning(f"Behavior {name!r} has no goal to be conditioned on. Name one in network.goal_sensors.")
        if network.image_encoder not in ("auto", "flatten") and all(len(each.shape) < 3 for each in spec.sensors):
            log.warning(f"Behavior {name!r} has no image, so network.image_encoder does not apply.")
    if settings.threaded:
        log.warning(
            f"Behavior {name!r} asks for threaded, but this version trains unthreaded: the game waits for updates."
        )
