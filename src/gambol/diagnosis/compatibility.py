"""Checking a behaviour's settings against its sensors and actions, which are known only once it appears."""

import logging
from collections.abc import Collection

from gambol.config.algorithms import ALGORITHMS
from gambol.config.behavior import BehaviorConfig
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.layers.images import design_for
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)


_MOST_COLOURS = 4
_PRIVILEGED = frozenset({"critic", "privileged"})  # What robot simulators call the groups that a real robot lacks.


def _action_problem(actions: ActionSpec, settings: BehaviorConfig) -> str | None:
    takes = ALGORITHMS.find(settings.algo).actions
    if (takes == "discrete" and actions.continuous) or (takes == "continuous" and actions.branches):
        return f"{settings.algo} takes only {takes} ones. Use sac"
    if problem := settings.learner.action_problem(settings, actions):
        return problem
    if not actions.continuous and settings.network.sigma == "gsde":
        return "network.sigma: gsde is for continuous ones. Remove it"
    if not actions.continuous and settings.network.mean_limit:
        return "network.mean_limit is for continuous ones. Remove it"
    return None


def require_supported(name: str, spec: BehaviorSpec, settings: BehaviorConfig) -> None:
    if problem := _action_problem(spec.actions, settings):
        raise InputError(f"Behavior {name!r} has {spec.actions} actions, but {problem}.")
    unused_keys = []
    if not spec.actions.branches:
        unused_keys.append("learner.discrete_entropy")
    if not spec.actions.continuous:
        unused_keys += ["network.log_std_init", "network.log_std_bounds"]
    for key in filter(settings.is_changed, unused_keys):
        log.warning(f"Behavior {name!r} has {spec.actions} actions, to which {key} does not apply.")
    network = settings.network
    if network.init != "normal":  # ML-Agents' files state both of these, whatever the sensors are.
        has_goal = network.goal_sensors or any(each.goal for each in spec.sensors)
        if network.goal_conditioning != "none" and not has_goal:
            log.warning(f"Behavior {name!r} has no goal to be conditioned on. Name one in network.goal_sensors.")
        more = " env.observations can say that an observation is one." if spec.spaces else ""
        if network.image_encoder not in ("auto", "flatten") and all(len(each.shape) < 3 for each in spec.sensors):
            log.warning(f"Behavior {name!r} has no image, so network.image_encoder does not apply." + more)


def report_observations(policy: Policy, chosen: Collection[str]) -> None:
    """Log how each observation is interpreted. `chosen` names those whose interpretation the user has set."""
    codec = policy.codec
    lines = []
    for index, (sensor, seen) in enumerate(zip(codec.sensors, policy.view.sensors, strict=False)):
        text = "the action mask" if index in codec.mask_sensors else str(sensor)
        if seen.kind == "entities":
            text = f"a list of {seen.shape[0]} entities"
        if len(seen.shape) == 3 and not policy.config.encoder:
            design = design_for(seen, policy.config.image_encoder)
            text += ", flattened" if design == "flatten" else f", through {design}"
        elif sensor.spec.kind == "vector" and len(sensor.shape) > 1 and seen.kind == "vector":
            text += f", flattened from {list(sensor.shape)}"
        if index in policy.view.critic_only:
            text += ", for the critic alone"
        lines.append(f"{sensor.spec.name or index} as {text}")
    log.info(f"{policy.name} takes {'; '.join(lines)}.")
    for name in (policy.spec.spaces or {}).get("left_out", ()):
        log.warning(
            f"Observation {name!r} is text, so it is left out. If it matters, turn it into numbers in a wrapper."
        )
    _warn_of_guesses(policy, chosen)
    _warn_of_privileged(policy)
    unused = [codec.sensors[index] for index in codec.mask_candidates() if index not in codec.mask_sensors]
    if policy.spec.actions.choices and unused and unused[0].spec.name not in chosen:
        log.warning(
            f"Observation {unused[0].spec.name!r} is not used as a mask: it needs a 0 or 1 for each of the "
            f"{policy.spec.actions.choices} choices of {codec.action_space}."
        )


def _warn_of_privileged(policy: Policy) -> None:
    groups = (sensor.name.partition(".")[0] for sensor in policy.view.actor_sensors)
    for name in sorted(_PRIVILEGED.intersection(groups)):
        log.warning(
            f"The actor sees {name!r} too. If that is for the critic alone, set network.critic_only to [{name}]."
        )


def _warn_of_guesses(policy: Policy, chosen: Collection[str]) -> None:
    for sensor in policy.codec.sensors:
        name = sensor.spec.name
        if sensor.layout is None or name in chosen:
            continue
        if policy.config.normalize and sensor.spec.kind == "grid":
            log.warning(
                f"network.normalize does not reach {name!r}, which was taken for a grid. If it is not one, set "
                f"env.observations.{name} to vector."
            )
        if len(sensor.shape) == 3 and len(set(sensor.shape)) == 3 and min(sensor.shape) > _MOST_COLOURS:
            log.warning(
                f"The shape {list(sensor.shape)} of {name!r} does not say where its channels are, so they were taken "
                f"for {sensor.layout}. Set env.observations.{name} to channels_first or channels_last."
            )
