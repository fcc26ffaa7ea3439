"""What is in the `.zip` that `model.save` writes: a description, the spaces, and the weights."""

import base64
import contextlib
import io
import math
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic_core import from_json

from gambol.core.errors import InputError
from gambol.core.sensors import Space
from gambol.core.types import Array
from gambol.importers.sb3.pickles import Inert, Pickle, PickleError, array_of, fields_of, number_of

_LARGEST = {"data": 256 << 20}
_LARGEST_WEIGHTS = 1 << 30
_MOST_BITS = 1 << 24
_FAMILIES = {
    "stable_baselines3.common.policies": "ppo",
    "sb3_contrib.common.maskable.policies": "ppo",
    "sb3_contrib.common.recurrent.policies": "ppo",
    "stable_baselines3.sac.policies": "sac",
    "sb3_contrib.tqc.policies": "tqc",
    "sb3_contrib.crossq.policies": "crossq",
    "stable_baselines3.td3.policies": "td3",
    "stable_baselines3.dqn.policies": "dqn",
    "sb3_contrib.qrdqn.policies": "qrdqn",
    "sb3_contrib.ars.policies": "ars",
}
LONE_KEY = "observation"  # What an observation is called if it is not a Dict.


class Archive:
    """Attributes:
    data: all that SB3 recorded of the model. What JSON cannot hold is a dict with a pickle in it.
    algo: our name for its algorithm.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # Unlike json.loads, it refuses nesting that is deep enough to overflow the stack of the code after it.
            self.data: dict[str, Any] = from_json(self._member("data") or b"")
            module = str(self.data["policy_class"]["__module__"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a Stable-Baselines3 model. Give a file written by model.save().") from None
        if module not in _FAMILIES:
            raise InputError(
                f"{path} holds a policy from {module}. Only those that come with SB3 and sb3_contrib can be read."
            )
        if "model_class" in self.data:
            raise InputError(f"{path} is of the HER class, which SB3 itself has not read since 1.1. Train it anew.")
        self.algo = self._variant(_FAMILIES[module])

    def _variant(self, family: str) -> str:
        data = self.data
        if family == "ppo" and "clip_range" not in data:
            return "trpo" if "cg_max_steps" in data else "a2c"
        if family == "td3" and (data.get("policy_delay"), data.get("target_noise_clip")) == (1, 0):
            return "ddpg"
        return family

    def _member(self, name: str) -> bytes | None:
        path, limit = self.path, _LARGEST.get(name, _LARGEST_WEIGHTS)
        try:
            with zipfile.ZipFile(path) as archive:
                if name not in archive.namelist():
                    return None
                info = archive.getinfo(name)
                if info.compress_size > path.stat().st_size:  # zipfile would allocate that much before it found out.
                    raise zipfile.BadZipFile(f"{name} is cut short")
                if info.file_size > limit:
                    raise InputError(f"In {path}, {name} is larger than the limit of {limit >> 20:,} MiB.")
                return archive.read(name)
        except FileNotFoundError:
            raise InputError(f"There is no file {path} to start from.") from None
        except InputError:
            raise
        except Exception as error:  # zipfile and its decompressors raise many kinds for a damaged file.
            raise InputError(f"{path} is not a whole zip archive ({error}). Save the model again.") from None

    def pickled(self, key: str) -> Pickle | None:
        """None if the entry is absent or plain."""
        entry = self.data.get(key)
        if not isinstance(entry, dict) or ":serialized:" not in entry:
            return None
        try:
            return Pickle(base64.b64decode(str(entry[":serialized:"])))
        except ValueError as error:
            raise InputError(f"In {self.path}, {key} cannot be read: {error}. Save the model again.") from None

    def value(self, key: str) -> Any:
        pickled = self.pickled(key)
        return pickled.value if pickled else self.data.get(key)

    def number(self, key: str) -> float | None:
        """None if it is not one."""
        value = self.value(key)
        if isinstance(value, int | float):
            number_of(value)  # It refuses an integer that is too large.
            return value
        return number_of(value) if isinstance(value, Inert) and value.short_name == "scalar" else None

    def keywords(self, key: str) -> dict[str, Any]:
        """An entry such as `policy_kwargs`. Empty if it is absent."""
        entry = self.data.get(key) or {}
        if not isinstance(entry, dict):
            raise InputError(f"In {self.path}, {key} is not a dict of arguments. Save the model again.")
        return entry

    @cached_property
    def options(self) -> dict[str, Any]:
        """Its `policy_kwargs`, with each class as its dotted name."""
        options = {}
        for key, value in self.keywords("policy_kwargs").items():
            named = re.fullmatch(r"<class '(.*)'>", value) if isinstance(value, str) else None
            if not key.startswith(":"):
                options[key] = named[1] if named else value
        return options

    @property
    def has_replay(self) -> bool:
        return "gradient_steps" in self.data

    @property
    def policy_class(self) -> str:
        kind = self.value("policy_class")
        return kind.short_name if isinstance(kind, Inert) else ""

    @cached_property
    def observations(self) -> dict[str, Space]:
        """In the order in which its network lays them side by side."""
        space = self.value("observation_space")
        if isinstance(space, Inert) and space.short_name == "Dict":
            return {str(key): _space(part) for key, part in fields_of(fields_of(space).get("spaces")).items()}
        return {LONE_KEY: _space(space)}

    @cached_property
    def actions(self) -> Space:
        return _space(self.value("action_space"))

    def load(self, member: str) -> dict[Any, Any]:
        """A `.pth` file, empty if it is absent. torch's reader of plain weights builds tensors and nothing else."""
        import torch  # A config that names no archive is checked without it.

        data = self._member(member)
        if data is None:
            return {}
        with self._reading_weights(member):
            return dict((torch.load(io.BytesIO(data), map_location="cpu", weights_only=True) or {}).items())

    @contextlib.contextmanager
    def _reading_weights(self, member: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # torch raises many kinds for a file that is damaged or holds code.
            raise InputError(
                f"In {self.path}, {member} is not plain weights ({type(error).__name__}). Save the model again."
            ) from error

    def squared_gradients(self, member: str) -> list[Array]:
        """Adam's running mean of them, for each weight. Empty for an optimiser that keeps none."""
        saved = self.load(member)
        with self._reading_weights(member):
            states = saved.get("state", {}).values()
            return [_as_array(each["exp_avg_sq"]) for each in states if "exp_avg_sq" in each]

    def tensors(self, member: str) -> dict[str, Array]:
        saved = self.load(member)
        with self._reading_weights(member):
            arrays = {str(key): _as_array(each) for key, each in saved.items() if each is not None}
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise InputError(f"The weights in {self.path} hold NaN. Start from an earlier model.")
        return arrays


def _as_array(tensor: Any) -> Array:
    values: Array = tensor.detach().float().numpy()
    return values


def _space(value: Any) -> Space:
    """Gym's or Gymnasium's."""
    fields = fields_of(value)
    try:
        match value:
            case Inert(short_name="Box"):
                low, high = array_of(fields["low"]), array_of(fields["high"])
                return spaces.Box(low, high, dtype=low.dtype.type)
            case Inert(short_name="Discrete"):
                return spaces.Discrete(int(number_of(fields["n"])), start=int(number_of(fields.get("start", 0))))
            case Inert(short_name="MultiDiscrete"):
                return spaces.MultiDiscrete(array_of(fields["nvec"]))
            case Inert(short_name="MultiBinary"):
                shape = [int(number_of(size)) for size in fields.get("_shape") or fields["shape"]]
                if math.prod(shape) > _MOST_BITS:
                    raise ValueError("it is too large")
                return spaces.MultiBinary(shape)
    except (KeyError, TypeError, ValueError, AssertionError, OverflowError):
        raise PickleError("one of its spaces is damaged") from None
    raise PickleError("it has a space that is not a Box, Discrete, MultiDiscrete, MultiBinary or Dict")
