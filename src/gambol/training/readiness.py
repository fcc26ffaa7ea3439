"""Holding a behaviour's settings against its sensors and actions, which are known only once it appears."""

import logging

from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import ActorCriticConfig, DqnConfig
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec

log = logging.getLogger(__name__)


_FOR_CONTINUOUS = ("action_noise", "target_noise", "output_penalty", "target_entropy")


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
