"""The weights of the fully connected policy in a Stable-Baselines3 `.zip`."""

import io
import re
from pathlib import Path

import numpy as np
import torch

from gambol.config.network import NetworkConfig
from gambol.config.schema import Config
from gambol.config.validation import validate
from gambol.config.zoo.archive import archive_layer, read_description, read_member
from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.storage.loading import LoadedWeights


def _tensors(path: Path, member: str) -> dict[str, Array]:
    """torch's reader of plain weights builds tensors and nothing else, whatever the file asks for."""
    data = read_member(path, member)
    if data is None:
        return {}
    try:
        saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        arrays = {key: tensor.detach().float().numpy() for key, tensor in saved.items()}
    except Exception as error:  # torch raises many kinds for a file that is damaged or holds code.
        raise InputError(
            f"In {path}, {member} is not plain weights ({type(error).__name__}). Save the model again."
        ) from error
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise InputError(f"The weights in {path} hold NaN. Start from an earlier model.")
    return arrays


def _layers(weights: dict[str, Array], prefix: str) -> list[tuple[Array, Array]]:
    """The linear layers of the module, or the sequence of modules, with this name."""
    pattern = re.compile(rf"{re.escape(prefix)}(\.\d+)?\.weight")
    names = [key.removesuffix(".weight") for key in weights if pattern.fullmatch(key)]
    return [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]


def _network(body: list[tuple[Array, Array]], heads: list[tuple[Array, Array]], prefix: str = "") -> State:
    """The weights under Gambol's names. SB3's separate heads become the rows of one head, in order."""
    named = {}
    for index, (weight, bias) in enumerate(body):
        named[f"hidden.{index}.weight"] = weight
        named[f"hidden.{index}.bias"] = bias
    head_weights, head_biases = zip(*heads, strict=True)
    named["head.weight"] = np.concatenate(head_weights)
    named["head.bias"] = np.concatenate(head_biases)
    return {prefix + key: values for key, values in named.items()}


def _networks(algo: str, weights: dict[str, Array], *, bits: bool) -> State:
    no_spread = np.zeros((1, 0), np.float32)
    if algo in ("ppo", "a2c"):
        actor = _network(_layers(weights, "mlp_extractor.policy_net"), _layers(weights, "action_net"))
        if bits:  # Their one logit for a bit is our pair (0, logit).
            for key in ("head.weight", "head.bias"):
                actor[key] = np.insert(actor[key], range(len(actor[key])), 0, axis=0)
        return {
            "actor": actor | {"log_std": np.atleast_2d(weights.get("log_std", no_spread))},
            "critic": _network(_layers(weights, "mlp_extractor.value_net"), _layers(weights, "value_net")),
        }
    layers = _layers(weights, "q_net.q_net")
    if not layers:
        layers = _layers(weights, "actor.latent_pi") + _layers(weights, "actor.mu")
    *body, last = layers
    actor = _network(body, [last, *_layers(weights, "actor.log_std")])
    networks: State = {"actor": actor | {"log_std": weights.get("actor.log_std", no_spread)}}
    matches = (re.match(r"critic\.qf(\d+)\.", key) for key in weights)
    for index in sorted({match[1] for match in matches if match}):
        *body, last = _layers(weights, f"critic.qf{index}")
        networks.setdefault("critic", {}).update(_network(body, [last], f"q{index}."))
    return networks


def read_archive(path: Path) -> LoadedWeights:
    algo, data = read_description(path)
    weights = _tensors(path, "policy.pth")
    if not weights or any("features_extractor." in key for key in weights):
        raise InputError(
            f"{path} does not hold an MLP policy. One with a CNN or its own feature extractor cannot be read."
        )
    try:
        networks = _networks(algo, weights, bits="MultiBinary" in str(data.get("action_space", {}).get(":type:")))
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} does not have the layers of a plain {algo} policy ({error!r}).") from error
    temperature = _tensors(path, "pytorch_variables.pth").get("log_ent_coef")
    if temperature is not None:
        networks["temperature"] = {"log": temperature}
    network: NetworkConfig = validate(Config, archive_layer(path)).network
    return LoadedWeights(str(path), networks, {}, network.model_dump(mode="json"), steps=0)
