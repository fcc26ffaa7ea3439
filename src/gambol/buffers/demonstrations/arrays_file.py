"""Demonstrations as `.npz`: Gambol's, which include their spec, or plain arrays with a row for each step."""

import io
import logging
import math
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from gymnasium import spaces

from gambol.buffers.demonstrations.data import Demonstrations, require_small
from gambol.buffers.demonstrations.description import read_description, write_description
from gambol.core.errors import InputError
from gambol.core.sensors import Interpretation, Sensor
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array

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
    description = write_description(demonstrations.name, demonstrations.spec, declared=demonstrations.declared)
    arrays = demonstrations.arrays() | {"finished": demonstrations.finished, "gambol": description}
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def read_arrays(file: BinaryIO, path: Path) -> Demonstrations:
    try:
        arrays = _load(path, file)
    except (InputError, MemoryError):
        raise
    except Exception:  # zipfile and NumPy raise many kinds for a damaged file.
        file.seek(0)
        problem = "cut off or damaged" if file.read(2) == b"PK" else "not a NumPy archive"
        raise InputError(f"{path} is {problem}. Save it again.") from None
    try:
        return _assemble(path, arrays)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{path} does not hold plain arrays with one row for each step ({error}).") from error


def _load(path: Path, file: BinaryIO) -> dict[str, Array]:
    """The arrays that are used, by our names."""
    with zipfile.ZipFile(file) as archive:
        stored = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        names = _names_in_use(path, stored)
        _check_headers(path, archive, list(names.values()))
        arrays = {}
        for ours, theirs in names.items():
            with archive.open(f"{theirs}.npy") as member:
                arrays[ours] = np.lib.format.read_array(member, allow_pickle=False)
    if names.get("terminated") == "dones" and "truncated" in arrays:
        _warn_of_time_outs(path, arrays["terminated"].ravel(), arrays["truncated"].ravel())
    return arrays


def _names_in_use(path: Path, stored: list[str]) -> dict[str, str]:
    """Each array's name in the file, by ours."""
    names = {name: name for name in stored if _KNOWN.fullmatch(name)}
    for ours, spellings in _SPELLINGS.items():
        present = [name for name in spellings if name in stored]
        if present:
            names[ours] = present[0]
    if "obs_0" not in names or not names.keys() & {"actions", "continuous_actions", "discrete_actions"}:
        raise InputError(f"{path} has the arrays {sorted(stored)[:20]}, and needs `observations` and `actions`.")
    unused = sorted(set(stored) - set(names.values()))
    if unused:
        log.warning(
            f"{path}: the arrays {unused[:20]} are not used. Their names should be like `rewards`, `terminals`, with "
            "one array for each."
        )
    return names


def _check_headers(path: Path, archive: zipfile.ZipFile, names: list[str]) -> None:
    """NumPy allocates what a header declares before it reads any of it."""
    total = 0
    for name in names:
        info = archive.getinfo(f"{name}.npy")
        with archive.open(info) as member:
            if np.lib.format.read_magic(member) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(member)
        if dtype.kind not in ("U" if name == "gambol" else "biuf"):
            raise InputError(
                f"{path} must hold plain arrays of numbers, and `{name}` is of the type {dtype}. Save one array for "
                "each, with a row for each step, and with the episodes end to end."
            )
        total += math.prod(max(side, 1) for side in shape) * dtype.itemsize  # An empty row still takes a place later.
        require_small(str(path), total, "its arrays declare")
        if not 0 <= math.prod(shape) * dtype.itemsize <= info.file_size:
            raise EOFError


def _warn_of_time_outs(path: Path, dones: Array, timeouts: Array) -> None:
    """In SB3's replay, `dones` is true at a time limit too."""
    both = np.intersect1d(np.flatnonzero(dones), np.flatnonzero(timeouts))
    if len(both):
        log.warning(
            f"{path}: {len(both):,} step(s) are marked both in `dones` and as time-outs, and count as the task's own "
            "ends. If they are not, save `terminals`, without them, in place of `dones`."
        )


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
    if discrete.dtype.kind == "f" and (discrete != discrete.round()).any():
        raise ValueError("`discrete_actions` are not all whole numbers")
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
    sensor_count = sum(key.startswith("obs_") for key in arrays)
    seen = [arrays[f"obs_{index}"] for index in range(sensor_count)]
    after = [arrays.get(f"next_obs_{index}", each) for index, each in enumerate(seen)]
    actions = _actions(arrays, count)
    absent = np.broadcast_to(False, count)
    rewards, terminated, truncated, starts = (
        arrays.get(key, absent).reshape(-1) for key in ("rewards", "terminated", "truncated", "episode_starts")
    )
    if {len(each) for each in (*seen, *after, *actions, rewards, terminated, truncated, starts)} != {count}:
        shapes = {key: list(each.shape) for key, each in arrays.items() if each.ndim}
        raise ValueError(f"their lengths differ: the shapes are {shapes}")
    if [each.size for each in after] != [each.size for each in seen]:
        raise ValueError("the next observations differ in shape from the observations")
    over = (terminated != 0) | (truncated != 0) | np.append(starts[1:] != 0, False)
    ends = np.union1d(np.flatnonzero(over), [count - 1])
    if "gambol" in arrays:
        description = read_description(arrays["gambol"], seen, actions)
        name, spec, declared = description.name, description.spec, description.declared
    else:
        sensors = [_plain_sensor(each) for each in seen]
        seen = [sensor.encode(each) for sensor, each in zip(sensors, seen, strict=True)]
        after = [sensor.encode(each) for sensor, each in zip(sensors, after, strict=True)]
        spec = BehaviorSpec(tuple(sensor.spec for sensor in sensors), _plain_action_spec(actions))
        name, declared = path.stem, False
    require_small(str(path), count * spec.actions.choices, "its masks would take")
    mask_shape = (count, spec.actions.choices)
    masks = arrays["masks"].astype(bool).reshape(mask_shape) if "masks" in arrays else np.ones(mask_shape, bool)
    return Demonstrations(
        name,
        str(path),
        spec,
        tuple(np.insert(now, ends + 1, later[ends], axis=0) for now, later in zip(seen, after, strict=True)),
        np.insert(masks, ends + 1, True, axis=0),
        actions,
        rewards.astype(np.float32),
        np.diff(ends, prepend=-1),
        terminated[ends] != 0,
        arrays.get("finished", over[ends]).reshape(len(ends)) != 0,
        declared=declared,
    )
