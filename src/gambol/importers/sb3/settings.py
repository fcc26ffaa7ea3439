"""The base config of a run that starts from a model."""

from pathlib import Path

from gambol.config.layers import Layer
from gambol.config.resolve import Request
from gambol.core.errors import InputError
from gambol.importers.sb3.model import Sb3Model

# The network settings that give an actor's weights their meaning.
BODY = (
    *("hidden", "activation", "layer_norm", "memory", "previous_action", "image_encoder", "image_features"),
    *("image_activation", "normalize", "normalize_sensors", "normalize_limit", "normalize_floor"),
)
HEAD = ("sigma", "log_std_init", "gsde_expln", "gsde_full", "squash", "action_range", "mean_limit")
_ALIKE = (("ppo", "a2c", "trpo", "poca"), ("sac", "tqc", "crossq", "droq"), ("td3", "ddpg"))


def has_same_head(theirs: str, ours: str) -> bool:
    """Whether the one algorithm's actor can be the other's."""
    return theirs == ours or any(theirs in group and ours in group for group in _ALIKE)


def base_layers(request: Request, path: Path) -> list[Layer]:
    """The model's own settings or, if another algorithm is to train it, those of its actor."""
    model = Sb3Model(path, request.run().vec_normalize)
    layer, theirs, ours = model.layer, model.archive.algo, request.stated("algo")
    network = layer.data["network"]
    if network["activation"] == "gelu" and request.stated("network", "activation") is None:
        raise InputError(
            f"{path} has the exact GELU, and Gambol's is its tanh form, which is up to 0.0005 away in each unit. To "
            "accept that, add --set network.activation=gelu."
        )
    if ours not in (None, theirs):
        keys = BODY + HEAD * has_same_head(theirs, str(ours))
        network = {key: network[key] for key in keys if key in network}
        if network.get("image_encoder") == "flatten" and ours == "ars":
            del network["image_encoder"]
        layer.data = {"network": network, "env": layer.data["env"]}
    is_object = bool(request.stated("env", "factory"))
    if is_object:  # It has its own copies, and the caller has wrapped it.
        layer.data["env"].pop("num_envs", None)
    surroundings = model.surroundings(with_wrappers=request.stated("env", "wrappers") is None and not is_object)
    if is_object:
        surroundings.data.pop("env", None)
    elif model.zoo and request.stated("env", "id") is None and ":" not in str(model.zoo.arguments.get("env", ":")):
        layer.data["env"]["id"] = str(model.zoo.arguments["env"])
    return [layer, surroundings]
