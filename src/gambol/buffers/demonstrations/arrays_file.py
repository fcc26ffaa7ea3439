"""Demonstrations as `.npz`: Gambol's, which include their spec, or plain arrays with a row for each step."""

import io
import json
import logging
import math
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from gymnasium import spaces

from gambol.buffers.demonstrations.data import Demonstrations, require_small
from gambol.core.errors import InputError
from gambol.core.sensors import Interpretation, Sensor
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State

log = logging.getLogger(__name__)

_KNOWN = re.compile(
    r"(next_)?obs_\d+|(continuous_|discrete_)?actions|rewards|masks|terminated|truncated|episode_starts|finished|gambol"
)
_SPELLINGS = {
    "obs_0": ("observations", "obs"),
    "next_obs_0": ("next_observations", "next_obs"),
    "terminated": ("terminals", "terminations", "dones"),
    "truncated": ("timeouts", "truncations"),
}


def write_arrays(demonstrations: Demonstrations) -> bytes:
    about = {"name": demonstrations.name, "spec": demonstrations.spec.to_state(), "declared": demonstrations.declared}
    file = io.BytesIO()
    arrays = demonstrations.arrays() | {"finished": demonstrations.finished, "gambol": np.array(json.dumps(about))}
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def read_arrays(path: Path) -> Demonstrations:
    try:
        arrays = _load(path)
        for ours, theirs in _SPELLINGS.items():
            present = [key for key in theirs if key in arrays]
            if present:
                arrays[ours] = arrays.pop(present[0])
        unused = sorted(key for key in arrays if not _KNOWN.fullmatch(key))
        if unused:
            log.warning(
                f"{path}: the arrays {unused[:20]} are not used. Their names should be like `rewards`, `dones`."
            )
        if "obs_0" not in arrays or not arrays.keys() & {"actions", "continuous_actions", "discrete_actions"}:
            raise InputError(f"{path} has the arrays {sorted(arrays)[:20]}, and needs `observations` and `actions`.")
        return _assemble(path, arrays)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        is_zip = path.read_bytes()[:2] == b"PK"
        problem = "cut off or damaged" if is_zip else "not a NumPy archive"
        raise InputError(f"{path} is {problem}. Save it again.") from None
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{path} does not hold plain arrays with one row for each step ({error}).") from error


def _load(path: Path) -> dict[str, Array]:
    """NumPy allocates what a header declares before it reads any of it, so the headers are checked first."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        size = 0
        for name in names:
            with archive.open(name) as file:
                if np.lib.format.read_magic(file) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(file)
                size += math.prod(shape) * max(dtype.itemsize, 1)
        require_small(str(path), size, "its arrays declare")
    with np.load(path, allow_pickle=False) as loaded:
        return {name.removesuffix(".npy"): loaded[name] for name in names}


def _actions(arrays: Mapping[str, Array], count: int) -> Actions:
    """Integers are choices, and the rest continuous."""
    continuous = discrete = np.zeros((count, 0))
    if "actions" in arrays:
        if arrays["actions"].dtype.kind in "iub":
            discrete = arrays["actions"]
        else:
            continuous = arrays["actions"]
    continuous = _as_rows(arrays.get("continuous_actions", continuous))
    discrete = _as_rows(arrays.get("discrete_actions", discrete))
    return Actions(continuous.astype(np.float32), discrete.astype(np.int64))


def _as_rows(values: Array) -> Array:
    return values.reshape(len(values), math.prod(values.shape[1:]))


def _plain_sensor(observations: Array) -> Sensor:
    dtype = np.uint8 if observations.dtype == np.uint8 else np.float32
    # The bounds are made up, so nothing may be scaled by them.
    return Sensor((), spaces.Box(0, 255, observations.shape[1:], dtype), Interpretation("uint8"))


def _plain_action_spec(actions: Actions) -> ActionSpec:
    """Unbounded continuous actions, and branches just large enough for the choices that were taken."""
    size = actions.continuous.shape[1]
    branches = (actions.discrete.max(axis=0) + 1).clip(1, 1 << 16)
    return ActionSpec((-np.inf,) * size, (np.inf,) * size, tuple(branches.tolist()))


def _assemble(path: Path, arrays: dict[str, Array]) -> Demonstrations:
    count = len(arrays["obs_0"])
    if not count:
        raise InputError(f"{path} is empty: it holds no steps.")
    sensor_count = sum(key.startswith("obs_") and key[4:].isdecimal() for key in arrays)
    seen = [arrays[f"obs_{index}"] for index in range(sensor_count)]
    after = [arrays.get(f"next_obs_{index}", each) for index, each in enumerate(seen)]
    actions = _actions(arrays, count)
    rewards, terminated, truncated = (
        arrays.get(key, np.zeros(count)).ravel() for key in ("rewards", "terminated", "truncated")
    )
    if {len(each) for each in (*seen, *after, *actions, rewards, terminated, truncated)} != {count}:
        lengths = {key: len(each) for key, each in arrays.items() if each.ndim}
        raise ValueError(f"their lengths differ: {lengths}")
    starts = arrays.get("episode_starts", np.zeros(count))
    over = (terminated != 0) | (truncated != 0) | np.append(starts[1:] != 0, False)
    ends = np.union1d(np.flatnonzero(over), [count - 1])
    about: State = {"name": path.stem, "declared": False}
    if "gambol" in arrays:
        about = json.loads(str(arrays["gambol"]))
    if "spec" in about:
        spec = BehaviorSpec.from_state(about["spec"])
        if [(each.shape, each.dtype) for each in spec.sensors] != [(each.shape[1:], each.dtype) for each in seen]:
            raise ValueError("they differ from the sensors that it declares")
    else:
        sensors = [_plain_sensor(each) for each in seen]
        seen = [sensor.encode(each) for sensor, each in zip(sensors, seen, strict=True)]
        after = [sensor.encode(each) for sensor, each in zip(sensors, after, strict=True)]
        spec = BehaviorSpec(tuple(sensor.spec for sensor in sensors), _plain_action_spec(actions))
    require_small(str(path), count * spec.actions.choices, "its masks would take")
    mask_shape = (count, spec.actions.choices)
    masks = arrays.get("masks", np.ones(mask_shape)).astype(bool).reshape(mask_shape)
    return Demonstrations(
        about["name"],
        str(path),
        spec,
        tuple(np.insert(now, ends + 1, later[ends], axis=0) for now, later in zip(seen, after, strict=True)),
        np.insert(masks, ends + 1, True, axis=0),
        actions,
        rewards.astype(np.float32),
        np.diff(ends, prepend=-1),
        terminated[ends] != 0,
        arrays.get("finished", over[ends]).reshape(len(ends)),
        declared=about["declared"],
    )
