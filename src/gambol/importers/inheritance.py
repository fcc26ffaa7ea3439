"""Putting another run's weights into a behaviour: by surgery where its sensors are known, and otherwise as they are."""

import logging
from typing import NamedTuple

from gambol.algorithms.learner import Learner
from gambol.config.behavior import BehaviorConfig
from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError
from gambol.core.spaces import reinterpret
from gambol.core.types import State
from gambol.importers.surgery.account import account_of
from gambol.importers.surgery.operation import Surgery
from gambol.policy.policy import Policy
from gambol.storage.loading import LoadedWeights

log = logging.getLogger(__name__)


class Recipient(NamedTuple):
    """A behaviour that is about to start."""

    name: str
    policy: Policy
    learner: Learner
    config: BehaviorConfig


def operate(recipient: Recipient, offer: LoadedWeights, config: TransferConfig) -> Surgery:
    policy, learner = recipient.policy.state(), recipient.learner.state()
    networks = learner["networks"]
    surgery = Surgery(offer, recipient.policy, config)
    actor, critic = surgery.networks(policy["actor"], networks.get("critic", {}))
    account = account_of(surgery, actor, critic, has_critic="critic" in networks)
    if not surgery.matches or all(name in actor.fresh for name in actor.weights if name != "log_std"):
        account.dropped.append("so much that it starts as good as afresh")
    policy |= {"actor": actor.weights, "normalizers": surgery.normalizers(policy["normalizers"])}
    if critic:
        networks["critic"] = critic.weights
    for name in networks.keys() - {"critic"}:
        account.dropped += _copy_network(name, networks[name], offer)[1]
    if offer.algo and offer.algo != recipient.config.algo and account.dropped:
        account.dropped[-1] += f" (it was trained with {offer.algo}, and --algo {offer.algo} would keep more)"
    is_unchanged = not (account.grown or account.dropped or _is_reordered(surgery))
    if offer.optimizer and is_unchanged and _fits_exactly(policy, learner, offer):
        learner["optimizer"] = offer.optimizer
    scaling = learner.get("signals", {}).get("extrinsic")
    if scaling and offer.reward_scale and (critic or "critic" not in networks):  # Its values are in those units.
        scaling.update(offer.reward_scale)
    _install(recipient, offer, policy, learner)
    log.log(
        logging.WARNING if account.dropped or account.guessed else logging.INFO,
        f"{recipient.name} starts from {offer.label}.\n{account}",
    )
    return surgery


def _is_reordered(surgery: Surgery) -> bool:
    has_moved = any(match.old.number != index for index, match in surgery.matches.items())
    return has_moved or surgery.old_view.critic_only != surgery.policy.view.critic_only


def _fits_exactly(policy: State, learner: State, offer: LoadedWeights) -> bool:
    networks = {"actor": policy["actor"], **learner["networks"]}
    return all(shapes_of(mine) == shapes_of(offer.networks.get(name, {})) for name, mine in networks.items())


def copy_matching(recipient: Recipient, offer: LoadedWeights) -> None:
    loaded, skipped = _copy(recipient, offer)
    if not loaded:
        raise InputError(f"Nothing in {offer.label} fits behavior {recipient.name!r}: {'; '.join(skipped)}.")
    log.info(f"{recipient.name} starts from {loaded} weight arrays of {offer.label}.")
    if skipped:
        log.warning(f"{recipient.name} did not load: {'; '.join(skipped)}.")


def take_over(recipient: Recipient, offer: LoadedWeights, run_id: str) -> None:
    """A resume, which must fit whole."""
    skipped = _copy(recipient, offer)[1]
    if offer.settings["squash"] and not recipient.policy.plain:  # Only our SAC critics share encoders.
        skipped = [each for each in skipped if not each.startswith("critic.")]
        log.warning(f"The critics of {recipient.name} start afresh, so its actor waits while they catch up.")
    elif recipient.config.algo == "poca":
        skipped = [each for each in skipped if not each.startswith("critic.")]
        log.warning(f"The critic of {recipient.name} starts afresh, since POCA's has another form here.")
    if skipped:
        raise InputError(
            f"{offer.label} does not fit behavior {recipient.name!r} as configured: {'; '.join(skipped)}. If the "
            f"game's observations or actions have changed, start a new run with --initialize-from {run_id}. Otherwise "
            "use the config that it was trained with."
        )
    optimizer = "with its optimiser" if offer.optimizer else "with a fresh optimiser"
    log.info(f"{recipient.name} goes on from step {offer.steps:,} of {offer.label}, {optimizer}.")


def shapes_of(weights: State) -> State:
    return {key: each.shape for key, each in weights.items()}


def _copy_network(network: str, mine: State, offer: LoadedWeights) -> tuple[int, list[str]]:
    """Into `mine`, every array whose name and shape match. Returns how many did, and what did not."""
    if network == "temperature" and network not in offer.networks:  # It is often not saved.
        return 0, []
    theirs: State = offer.networks.get(network, {})
    loaded, skipped = 0, []
    for key in mine | theirs:
        here = list(mine[key].shape) if key in mine else "absent"
        there = list(theirs[key].shape) if key in theirs else "absent"
        if here != there:
            skipped.append(f"{network}.{key} ({there} there, {here} here)")
        elif mine[key].size:
            mine[key] = theirs[key]
            loaded += 1
    return loaded, skipped


def _copy(recipient: Recipient, offer: LoadedWeights) -> tuple[int, list[str]]:
    """`_copy_network` for each network, and the normalisers likewise."""
    policy, learner = recipient.policy.state(), recipient.learner.state()
    loaded, skipped = 0, []
    for network, mine in {"actor": policy["actor"], **learner["networks"]}.items():
        fits = shapes_of(mine) == shapes_of(offer.networks.get(network, {}))
        if network == "critic" and not fits and ("targets" in learner or recipient.config.algo == "poca"):
            skipped.append("critic.* (its form differs)")  # Part of such a critic is worse than none.
            continue
        count, unfitting = _copy_network(network, mine, offer)
        loaded += count
        skipped += unfitting
    if offer.optimizer and not skipped:
        learner["optimizer"] = offer.optimizer
    for sensor in sorted(policy["normalizers"].keys() | offer.normalizers.keys()):
        own, other = policy["normalizers"].get(sensor), offer.normalizers.get(sensor)
        if own and other and own["mean"].shape == other["mean"].shape:
            own.update(other)
        else:
            skipped.append(f"the normaliser of sensor {sensor}")
    _install(recipient, offer, policy, learner)
    return loaded, skipped


def _install(recipient: Recipient, offer: LoadedWeights, policy: State, learner: State) -> None:
    recipient.policy.restore(policy)
    recipient.learner.restore(learner)
    recipient.learner.inherited()
    old, spec = offer.spec, recipient.policy.spec
    is_named_alike = old and [each.name for each in old.sensors] == [each.name for each in spec.sensors]
    if old and is_named_alike and old.actions == spec.actions and not old.fits(spec) and reinterpret(old, spec):
        log.warning(
            f"Those weights had {old}, so they act differently here. Give this run that one's env.pictures and "
            "env.observations."
        )
    for key in (
        "activation",
        "action_range",
        "squash",
        "mean_limit",
        "normalize_limit",
        "layer_norm",
        "image_activation",
    ):
        if offer.settings.get(key, policy["network"][key]) != policy["network"][key]:
            log.warning(f"Those weights had network.{key} {offer.settings[key]}, so they act differently here.")
