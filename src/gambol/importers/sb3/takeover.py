"""Starting a behaviour from a model, so that it gives the same deterministic actions."""

import logging

from gambol.config.behavior import BehaviorConfig
from gambol.config.layers import Layer
from gambol.config.validation import validate
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.importers.inheritance import Recipient, shapes_of
from gambol.importers.sb3.fitting import Pair, lay_out, normalizers_for, pair_sensors, require_same_actions
from gambol.importers.sb3.model import Sb3Model
from gambol.importers.sb3.networks import cnn_of, has_own_extractor
from gambol.importers.sb3.settings import BODY, HEAD, has_same_head

log = logging.getLogger(__name__)

_ONLY_FOR_SAMPLING = ("sigma", "log_std_init", "gsde_expln", "gsde_full")


def take_over_model(recipient: Recipient, model: Sb3Model) -> None:
    policy, learner = recipient.policy.state(), recipient.learner.state()
    pairs = pair_sensors(model, recipient.policy)
    require_same_actions(model, recipient.policy)
    keeps_head = has_same_head(model.archive.algo, recipient.config.algo)
    _require_same_settings(recipient, model, keeps_head=keeps_head)
    policy["actor"] = _actor(recipient, model, pairs, policy["actor"], keeps_head=keeps_head)
    policy["normalizers"] = _normalizers(recipient, model, pairs, policy["normalizers"])
    kept = ["the actor" if keeps_head else "the actor's hidden layers"]
    networks = learner["networks"]
    if "critic" in networks:
        critic = _critic(recipient, model, pairs)
        if shapes_of(critic) == shapes_of(networks["critic"]):
            networks["critic"] = critic
            kept.append("the critic")
        else:
            log.warning(f"The critic of {recipient.name} starts afresh, since that of {model.label} has another form.")
    if model.temperature is not None and getattr(recipient.config.learner, "learn_temperature", False):
        networks["temperature"]["log"][:1] = model.temperature
    statistics, scaling = model.statistics, learner.get("signals", {}).get("extrinsic")
    if statistics and statistics.returns and scaling:
        scaling["moments"] = statistics.returns.as_moments()
    recipient.policy.restore(policy)
    recipient.learner.restore(learner)
    recipient.learner.inherited()
    source = f", with the statistics in {statistics.path}" if statistics else ""
    log.info(f"{recipient.name} starts from {' and '.join(kept)} of {model.label}{source}. Its optimiser is new.")
    if not keeps_head:
        log.warning(
            f"{recipient.config.algo} has another kind of output than {model.archive.algo}, so {recipient.name} does "
            "not act as that model did. To keep its actions, leave out --algo."
        )


def _require_same_settings(recipient: Recipient, model: Sb3Model, *, keeps_head: bool) -> None:
    data = {key: model.layer.data[key] for key in ("algo", "network")}
    needed, network = validate(BehaviorConfig, Layer(data)).network, recipient.config.network
    if has_own_extractor(model.archive) != bool(network.encoder):
        cure = "Give the same layers, under the same names, as network.encoder"
        raise InputError(
            f"{model.label} has the feature extractor {model.archive.options.get('features_extractor_class', 'of SB3')}"
            f". {'Remove network.encoder' if network.encoder else cure}."
        )
    keys = {*BODY, *HEAD * keeps_head} - {*_ONLY_FOR_SAMPLING, "memory", "normalize_sensors"}
    if not needed.normalize:
        keys -= {"normalize_limit", "normalize_floor"}
    if not any(cnn_of(model.networks.actor.extractor, key) for key in model.observations):
        keys -= {"image_encoder", "image_features", "image_activation"}  # The weights' shapes show any that matter.
    if not recipient.policy.spec.actions.continuous:
        keys -= {"squash", "action_range", "mean_limit"}
    differing = [(key, getattr(needed, key), getattr(network, key)) for key in sorted(keys)]
    if needed.memory and network.memory:
        differing.append(("memory.position", needed.memory.position, network.memory.position))
    for key, theirs, ours in differing:
        if theirs != ours:
            theirs, ours = (list(each) if isinstance(each, tuple) else each for each in (theirs, ours))
            raise InputError(
                f"{model.label} needs network.{key} {theirs}, and would act wrongly with this run's {ours}. Leave that "
                "setting out, or make it the same. To change the network, import the model with --stop-at 0, and "
                "start from that run."
            )


def _actor(recipient: Recipient, model: Sb3Model, pairs: list[Pair], fresh: State, *, keeps_head: bool) -> State:
    weights = lay_out(model, model.networks.actor, pairs)
    if not keeps_head:
        weights |= {name: fresh[name] for name in ("head.weight", "head.bias", "log_std")}
    if weights["log_std"].shape != fresh["log_std"].shape:
        if weights["log_std"].size:
            log.warning(f"The noise of {recipient.name} starts afresh, since that of {model.label} has another form.")
        weights["log_std"] = fresh["log_std"]
    theirs, ours = shapes_of(weights), shapes_of(fresh)
    for name in sorted(theirs.keys() | ours.keys()):
        if theirs.get(name) != ours.get(name):
            there, here = (list(each[name]) if name in each else "absent" for each in (theirs, ours))
            raise InputError(
                f"The actor's {name} is {there} in {model.label}, and {here} here, so it would act wrongly. Leave out "
                "the network settings that change it."
            )
    return weights


def _normalizers(recipient: Recipient, model: Sb3Model, pairs: list[Pair], fresh: State) -> State:
    normalizers = normalizers_for(model, pairs)
    if normalizers.keys() != fresh.keys() & {str(pair.number) for pair in pairs}:
        raise InputError(
            f"{recipient.name} would normalise other observations than {model.label} did. Leave out "
            "network.normalize_sensors."
        )
    return fresh | normalizers


def _critic(recipient: Recipient, model: Sb3Model, pairs: list[Pair]) -> State:
    critic = model.networks.critic
    if critic is None or recipient.config.network.critic_only:
        return {}
    if model.networks.settings.get("shared_critic"):  # It reads the actor's features, and so in their order.
        shared = lay_out(model, critic._replace(extractor=model.networks.actor.extractor), pairs)
        return {name: shared[name] for name in critic.layers}
    return lay_out(model, critic, pairs, "front.encoder" if "q0.head.bias" in critic.layers else "encoder")
