"""An archive's weights under our names, and the network settings that their shapes imply."""

import re
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.importers.sb3.archive import LONE_KEY, Archive
from gambol.importers.surgery.networks import within

_KNOWN_EXTRACTORS = ("NatureCNN", "CombinedExtractor", "FlattenExtractor")
_CNN = {"cnn.0": "conv.0", "cnn.2": "conv.1", "cnn.4": "conv.2", "linear.0": "dense"}
_RENORM = {"scale": "weight", "bias": "bias", "ra_mean": "mean", "ra_var": "variance", "steps": "steps"}
_NOT_THE_ACTORS = re.compile(r"\w+_target\.|critic\.|lstm_critic\.|vf_|(mlp_extractor\.)?value_net|.*sde_features")
_NO_SPREAD = np.zeros((1, 0), np.float32)


class Linear(NamedTuple):
    weight: Array
    bias: Array


class Part(NamedTuple):
    """An actor or a critic.

    Attributes:
        extractor: the weights of its feature extractor, by SB3's names.
        layers: all the rest, by ours.
    """

    extractor: State
    layers: State


class Networks(NamedTuple):
    """`critic` is None if there is none, or none of a form that we have."""

    actor: Part
    critic: Part | None
    settings: dict[str, Any]


class _Weights:
    """It notes what is read, so that no layer is left out unseen."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays, self.unread = arrays, set(arrays)

    def within(self, prefix: str) -> State:
        found = within(self.arrays, f"{prefix}.")
        self.unread -= {f"{prefix}.{name}" for name in found}
        return found

    def get(self, name: str) -> Array:
        self.unread.discard(name)
        return self.arrays.get(name, _NO_SPREAD)

    def modules(self, prefix: str) -> list[State]:
        """The module of this name or, if that is a sequence, those of its members that have weights."""
        found = self.within(prefix)
        places = sorted({int(name.partition(".")[0]) for name in found if name[0].isdigit()})
        return [within(found, f"{place}.") for place in places] or [found] * bool(found)

    def linears(self, *prefixes: str) -> list[Linear]:
        return [_linear(module) for prefix in prefixes for module in self.modules(prefix)]


def _linear(module: State) -> Linear:
    weight = module["weight"]
    if weight.ndim != 2 or module.keys() - {"weight", "bias"}:
        raise ValueError("one is not a linear layer")
    return Linear(weight, module.get("bias", np.zeros(len(weight), np.float32)))


def _named(layers: list[Linear], prefix: str = "") -> State:
    """The last is the head."""
    names = [*(f"hidden.{index}" for index in range(len(layers) - 1)), "head"]
    pairs = zip(names, layers, strict=True)
    return {f"{prefix}{name}.{role}": values for name, layer in pairs for role, values in layer._asdict().items()}


def _widths(layers: list[Linear]) -> list[int]:
    return [len(layer.bias) for layer in layers[:-1]]


def read_networks(archive: Archive) -> Networks:
    weights = _Weights(archive.tensors("policy.pth"))
    reader = _READERS.get(archive.algo, _off_policy)
    try:
        networks = reader(archive, weights)
        if left := sorted(name for name in weights.unread if not _NOT_THE_ACTORS.match(name)):
            raise ValueError(f"it also has {left[0]}")
        return networks._replace(settings=networks.settings | _extractor_settings(archive, networks.actor.extractor))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        cause = "some are missing" if isinstance(error, LookupError) else error
        raise InputError(
            f"{archive.path} does not have the layers of SB3's own {archive.algo} policies: {cause}."
        ) from error


def has_own_extractor(archive: Archive) -> bool:
    module, _, name = str(archive.options.get("features_extractor_class", "")).rpartition(".")
    return bool(name) and not (module.startswith("stable_baselines3.") and name in _KNOWN_EXTRACTORS)


def cnn_of(extractor: State, key: str) -> State:
    """The weights of the `NatureCNN` for this observation, by our names. Empty if it has none."""
    own = within(extractor, f"extractors.{key}.") or (extractor if key == LONE_KEY else {})
    roles = ("weight", "bias") if "cnn.0.weight" in own else ()
    return {f"{ours}.{role}": own[f"{theirs}.{role}"] for theirs, ours in _CNN.items() for role in roles}


def _extractor_settings(archive: Archive, extractor: State) -> dict[str, Any]:
    if has_own_extractor(archive) or archive.algo == "ars":
        return {}
    cnns = [cnn for key in archive.observations if (cnn := cnn_of(extractor, key))]
    if sum(map(len, cnns)) != len(extractor):
        raise ValueError("its feature extractor has others")
    if not cnns:
        return {"image_encoder": "flatten"}
    return {"image_encoder": "nature_cnn", "image_activation": "relu", "image_features": len(cnns[0]["dense.bias"])}


def _on_policy(archive: Archive, weights: _Weights) -> Networks:
    shared = weights.linears("mlp_extractor.shared_net")  # Before SB3 1.8. Each side gets a copy.
    acting = shared + weights.linears("mlp_extractor.policy_net", "action_net")
    valuing = shared + weights.linears("mlp_extractor.value_net", "value_net")
    if isinstance(archive.actions, spaces.MultiBinary):  # Their one logit for a bit is our pair (0, logit).
        acting[-1] = Linear(*(np.insert(each, range(len(each)), 0, axis=0) for each in acting[-1]))
    common = weights.within("features_extractor")
    actor = Part(weights.within("pi_features_extractor") or common, _named(acting))
    actor.layers["log_std"] = np.atleast_2d(weights.get("log_std"))
    critic = Part(weights.within("vf_features_extractor") or common, _named(valuing))
    settings: dict[str, Any] = {"hidden": _widths(acting), "critic_hidden": _widths(valuing)}
    if lstm := _lstm(archive, weights, "lstm_actor"):
        actor.layers.update(lstm)
        settings["memory"] = {"size": len(lstm["lstm.bias_hh"]) // 2, "position": "first"}
        own = _lstm(archive, weights, "lstm_critic")
        return Networks(actor, critic._replace(layers=critic.layers | own) if own else None, settings)
    if common and len(acting) == len(valuing) == 1 and archive.options.get("share_features_extractor", True):
        return Networks(actor, Part({}, critic.layers), {"hidden": [], "shared_critic": True})
    return Networks(actor, critic, settings)


def _lstm(archive: Archive, weights: _Weights, name: str) -> State:
    found = weights.within(name)
    if any(not role.endswith("_l0") for role in found) or (found and len(found) != 4):
        raise InputError(f"{archive.path} has an LSTM that is not one plain layer, and Gambol's is. Train it anew.")
    return {f"lstm.{role.removesuffix('_l0')}": values for role, values in found.items()}


def _q_learning(archive: Archive, weights: _Weights) -> Networks:
    name = "q_net" if archive.algo == "dqn" else "quantile_net"
    *body, (weight, bias) = weights.linears(f"{name}.{name}")
    choices = int(getattr(archive.actions, "n", 1))
    # Theirs has the choices within each quantile, and ours the quantiles within each choice.
    order = np.arange(len(bias)).reshape(-1, choices).T.ravel()
    layers = [*body, Linear(weight[order], bias[order])]
    actor = Part(weights.within(f"{name}.features_extractor"), _named(layers) | {"log_std": _NO_SPREAD})
    return Networks(actor, None, {"hidden": _widths(layers), "quantiles": len(bias) // choices})


def _random_search(archive: Archive, weights: _Weights) -> Networks:
    layers = weights.linears("action_net")
    return Networks(Part({}, _named(layers) | {"log_std": _NO_SPREAD}), None, {"hidden": _widths(layers)})


def _off_policy(archive: Archive, weights: _Weights) -> Networks:
    spreads = weights.linears("actor.log_std")
    modules = [*weights.modules("actor.latent_pi"), *weights.modules("actor.mu")]
    if spreads:  # Their separate heads are the rows of our one.
        mean = _linear(modules[-1])
        modules[-1] = {role: np.concatenate([getattr(mean, role), getattr(spreads[0], role)]) for role in mean._fields}
    acting = _with_norms_folded(modules, float(archive.options.get("batch_norm_eps", 1e-3)))
    actor = Part(weights.within("actor.features_extractor"), _named(acting) | {"log_std": weights.get("actor.log_std")})
    critics: State = {}
    count = 0
    while modules := weights.modules(f"critic.qf{count}"):
        valuing = [_linear(each) for each in modules if "ra_mean" not in each]
        critics |= _named(valuing, f"q{count}.") | _norms([each for each in modules if "ra_mean" in each], f"q{count}.")
        count += 1
    if not count:
        return Networks(actor, None, {"hidden": _widths(acting)})
    form = "batch_renorm" if "q0.input_norm.mean" in critics else "plain"
    settings = {"hidden": _widths(acting), "critic_hidden": _widths(valuing), "critics": count, "critic_form": form}
    critic = Part(weights.within("critic.features_extractor"), critics)
    return Networks(actor, critic, settings | {"quantiles": len(valuing[-1].bias)})


def _with_norms_folded(modules: list[State], epsilon: float) -> list[Linear]:
    """When CrossQ's actor acts, a batch norm only scales and shifts, which the next layer can do."""
    layers, norm = [], None
    for module in modules:
        if "ra_mean" in module:
            norm = {name: values.astype(np.float64) for name, values in module.items()}
            continue
        weight, bias = _linear(module)
        if norm:
            scale = norm["scale"] / np.sqrt(norm["ra_var"] + epsilon)
            weight, bias = weight * scale, bias + weight @ (norm["bias"] - scale * norm["ra_mean"])
        layers.append(Linear(weight.astype(np.float32), bias.astype(np.float32)))
        norm = None
    return layers


def _norms(modules: list[State], prefix: str) -> State:
    names = ["input_norm", *(f"norm.{index}" for index in range(len(modules)))]
    pairs = zip(names, modules, strict=False)
    return {f"{prefix}{name}.{ours}": each[theirs] for name, each in pairs for theirs, ours in _RENORM.items()}


_READERS = {
    **dict.fromkeys(["ppo", "a2c", "trpo"], _on_policy),
    **dict.fromkeys(["dqn", "qrdqn"], _q_learning),
    "ars": _random_search,
}
