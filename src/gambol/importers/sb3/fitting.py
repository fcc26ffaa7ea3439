"""Checking that a task is the one that a model was trained on, and laying its weights out for our sensors."""

import logging
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.pictures import uint8_layout
from gambol.core.sensors import Sensor, Space
from gambol.core.spaces import Codec
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.importers.sb3.archive import LONE_KEY
from gambol.importers.sb3.model import Sb3Model
from gambol.importers.sb3.networks import Part, cnn_of, has_own_extractor
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

_TO_CHANGE_IT = "To change the task, import the model on its own task with --stop-at 0, and start from that run."


class Pair(NamedTuple):
    """One of the model's observations, and the sensor that stands for it.

    Attributes:
        number: the sensor's index.
        seen: the sensor with its frames stacked.
        scale: [channels] or [1], SB3's input over ours.
    """

    key: str
    number: int
    seen: SensorSpec
    scale: Array


def pair_sensors(model: Sb3Model, policy: Policy) -> list[Pair]:
    """In the order of the actor's sensors."""
    indexes = [index for index in policy.view.for_actor if index < len(policy.spec.sensors)]
    keys = [policy.spec.sensors[index].name for index in indexes]
    if len(indexes) == 1 and list(model.observations) == [LONE_KEY]:
        keys = [LONE_KEY]
    if sorted(keys) != sorted(model.observations):
        raise InputError(
            f"{model.label} observes {list(model.observations)}, and this task has {keys}. {_TO_CHANGE_IT}"
        )
    return [_pair(model, policy, key, index) for key, index in zip(keys, indexes, strict=True)]


def _pair(model: Sb3Model, policy: Policy, key: str, index: int) -> Pair:
    theirs, sensor, seen = model.observations[key], policy.codec.sensors[index], policy.view.sensors[index]
    frames = policy.view.frames[index]
    has_cnn = bool(cnn_of(model.networks.actor.extractor, key))
    if not _is_alike(theirs, sensor, seen, frames, has_cnn=has_cnn):
        stacked = f", {frames} times over" * (frames > 1)
        raise InputError(
            f"{model.label} was trained on the {'observation' if key == LONE_KEY else repr(key)} {_brief(theirs)}, and "
            f"this task gives {_brief(sensor.space)}{stacked}. {_cure(theirs, sensor)}"
        )
    scale = np.array(seen.divisors * frames or [1], np.float32)
    if seen.kind == "image" and not model.archive.options.get("normalize_images", True):
        scale = np.array([255], np.float32)
    return Pair(key, index, seen, scale)


def _is_alike(theirs: Space, sensor: Sensor, seen: SensorSpec, frames: int, *, has_cnn: bool) -> bool:
    if uint8_layout(theirs) or has_cnn:
        return seen.shape == theirs.shape and (seen.kind == "image") == bool(uint8_layout(theirs))
    if seen.kind != "vector":
        return False
    if sensor.one_hot or isinstance(theirs, spaces.Discrete | spaces.MultiDiscrete):
        return frames == 1 and _choices(theirs) == _choices(sensor.space)
    if frames == 1:
        return theirs.shape == sensor.shape
    return len(sensor.shape) == 1 and theirs.shape == seen.shape  # SB3 would interleave the frames of any other.


def _choices(space: Space) -> list[int]:
    return [int(each) for each in np.ravel(getattr(space, "nvec", getattr(space, "n", ())))]


def _brief(space: Space) -> str:
    return f"Box({list(space.shape)}, {space.dtype})" if isinstance(space, spaces.Box) else str(space)


def _cure(theirs: Space, sensor: Sensor) -> str:
    times, rest = divmod(int(np.prod(theirs.shape or ())), max(sensor.spec.size, 1))
    if isinstance(theirs, spaces.Box) and times > 1 and not rest:
        if sensor.spec.kind == "vector" and len(sensor.shape) > 1:
            return "VecFrameStack interleaves the frames of such an observation, which Gambol cannot reproduce."
        return f"If it had VecFrameStack, add --set network.stack={times}."
    if isinstance(theirs, spaces.Box) and (times, rest) == (1, 1):
        return 'If it had TimeFeatureWrapper, add --set "env.wrappers=[TimeFeature]".'
    return f"Give the task the env.wrappers and env.kwargs that it had. {_TO_CHANGE_IT}"


def require_same_actions(model: Sb3Model, policy: Policy) -> None:
    theirs, ours = Codec(spaces.Discrete(1), model.actions).spec.actions, policy.spec.actions
    is_alike = (theirs.branches, theirs.continuous) == (ours.branches, ours.continuous)
    if not (is_alike and np.allclose([theirs.low, theirs.high], [ours.low, ours.high], rtol=1e-6, atol=0)):
        raise InputError(
            f"{model.label} acts in {model.actions}, and this task takes {policy.action_space}. Give the task the "
            f"env.wrappers and env.kwargs that it had. {_TO_CHANGE_IT}"
        )
    if isinstance(model.actions, spaces.Box) and model.actions.low.dtype.kind != "f":
        log.warning(f"{model.label} gives fractions for whole-number actions in SB3. Here they are rounded.")
    if policy.codec.starts.any():
        raise InputError(f"SB3 counts choices from 0, and this task takes {policy.action_space}. Make it start at 0.")


def normalizers_for(model: Sb3Model, pairs: list[Pair]) -> State:
    """By sensor index, as `Policy.state` has them."""
    statistics = model.statistics
    if statistics is None:
        return {}
    by_key, normalizers = {pair.key: pair for pair in pairs}, {}
    for key, running in statistics.observations.items():
        if key not in by_key or running.mean.shape != model.observations[key].shape:
            raise InputError(
                f"{statistics.path} has statistics of the shape {list(running.mean.shape)} for {key!r}, which do not "
                f"fit {model.label}. They are another model's, or VecFrameStack came after VecNormalize, which "
                "Gambol cannot reproduce."
            )
        if by_key[key].seen.kind != "vector":
            raise InputError(f"{statistics.path} normalises the picture {key!r}, and Gambol normalises only vectors.")
        normalizers[str(by_key[key].number)] = running.as_moments()
    return normalizers


def lay_out(model: Sb3Model, part: Part, pairs: list[Pair], encoder: str = "encoder") -> State:
    """All of a network's weights. `encoder` is what those of its encoder are called."""
    weights = dict(part.layers)
    if has_own_extractor(model.archive):
        return weights | {f"{encoder}.module.{name}": values for name, values in part.extractor.items()}
    scales = {}
    for place, pair in enumerate(pairs):
        if cnn := cnn_of(part.extractor, pair.key):
            cnn["conv.0.weight"] = cnn["conv.0.weight"] * pair.scale[:, None, None]
            weights |= {f"{encoder}.image.{place}.{name}": values for name, values in cnn.items()}
            scales[pair.key] = np.ones(len(cnn["dense.bias"]), np.float32)
        else:
            scales[pair.key] = np.repeat(pair.scale, pair.seen.size // len(pair.scale))
    sizes = [len(scales[key]) for key in model.observations]
    columns = dict(zip(model.observations, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
    order = np.concatenate([columns[pair.key] for pair in pairs])
    scale = np.concatenate([scales[pair.key] for pair in pairs])
    for name in _first_layers(part.layers):
        values = weights[name] = weights[name].copy()
        if values.shape[-1] >= len(order):  # Any other is refused for its shape.
            values[..., : len(order)] = values[..., order] * (scale if values.ndim == 2 else 1)
    return weights


def _first_layers(layers: State) -> list[str]:
    """The arrays whose last axis starts with the features."""
    names = []
    members = {name[: name.index(".") + 1] for name in layers if name.startswith("q")} or {""}
    for prefix in members:
        first = next(each for each in ("lstm.weight_ih", "hidden.0.weight", "head.weight") if prefix + each in layers)
        names.append(prefix + first)
        names += [name for name in layers if name.startswith(f"{prefix}input_norm.") and layers[name].ndim]
    return names
