"""Demonstrations as `.npz`: our own, which say what they hold, or plain arrays with a row for each step."""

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
            if key := next((each for each in theirs if each in arrays), None):
                arrays[ours] = arrays.pop(key)
        if unused := sorted(key for key in arrays if not _KNOWN.fullmatch(key)):
            log.warning(
                f"{path}: the arrays {unused[:20]} are not used. Their names should be like `rewards`, `dones`."
            )
        if "obs_0" not in arrays or not arrays.keys() & {"actions", "continuous_actions", "discrete_actions"}:
            raise InputError(f"{path} has the arrays {sorted(arrays)[:20]}, and needs `observations` and `actions`.")
        return _assemble(path, arrays)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        begun = path.read_bytes()[:2] == b"PK"
        raise InputError(
            f"{path} is {'cut off or damaged' if begun else 'not a NumPy archive'}. Save it again."
        ) from None
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{path} does not hold plain arrays with one row for each step ({error}).") from error


def _load(path: Path) -> dict[str, Array]:
    """NumPy allocates what a header declares before it reads any of it, so the headers are checked first."""
    with zipfile.ZipFile(path) as archive:
        names, size = [name for name in archive.namelist() if name.endswith(".npy")], 0
        for name in names:
            with archive.open(name) as file:
                version = np.lib.format.read_magic(file)
                reader = (
                    np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = reader(file)
                size += math.prod(shape) * max(dtype.itemsize, 1)
        require_small(str(path), size, "its arrays declare")
    with np.load(path, allow_pickle=False) as loaded:
        return {name.removesuffix(".npy"): loaded[name] for name in names}


def _actions(arrays: Mapping[str, Array], count: int) -> Actions:
    """Integers are choices, and the rest continuous."""
    given = {
        "discrete_actions" if each.dtype.kind in "iub" else "continuous_actions": each
        for each in [arrays.get("actions")]
        if each is not None
    }
    parts = ({**given, **arrays}.get(key, np.zeros((count, 0))) for key in ("continuous_actions", "discrete_actions"))
    continuous, discrete = (each.reshape(len(each), math.prod(each.shape[1:])) for each in parts)
    return Actions(continuous.astype(np.float32), discrete.astype(np.int64))


def _assemble(path: Path, arrays: dict[str, Array]) -> Demonstrations:
    count = len(arrays["obs_0"])
    if not count:
        raise InputError(f"{path} is empty: it holds no steps.")
    seen = [arrays[f"obs_{index}"] for index in range(sum(key[:4] == "obs_" and key[4:].isdecimal() for key in arrays))]
    after = [arrays.get(f"next_obs_{index}", each) for index, each in enumerate(seen)]
    actions = _actions(arrays, count)
    rewards, terminated, truncated = (
        arrays.get(key, np.zeros(count)).ravel() for key in ("rewards", "terminated", "truncated")
    )
    if {len(each) for each in (*seen, *after, *actions, rewards, terminated, truncated)} != {count}:
        raise ValueError(f"their lengths differ: { {key: len(each) for key, each in arrays.items() if each.ndim} }")
    over = (
        (terminated != 0) | (truncated != 0) | np.append(arrays.get("episode_starts", np.zeros(count))[1:] != 0, False)
    )
    ends = np.union1d(np.flatnonzero(over), [count - 1])
    about: State = json.loads(str(arrays["gambol"])) if "gambol" in arrays else {"name": path.stem, "declared": False}
    if "spec" in about:
        spec = BehaviorSpec.from_state(about["spec"])
        if [(each.shape, each.dtype) for each in spec.sensors] != [(each.shape[1:], each.dtype) for each in seen]:
            raise ValueError("they differ from the sensors that it declares")
    else:
        sensors = [
            Sensor(
                (),
                spaces.Box(0, 255, each.shape[1:], np.uint8 if each.dtype == np.uint8 else np.float32),
                Interpretation("uint8"),  # The bounds are made up, so nothing may be scaled by them.
            )
            for each in seen
        ]
        seen, after = (
            [sensor.encode(each) for sensor, each in zip(sensors, side, strict=True)] for side in (seen, after)
        )
        n, branches = actions.continuous.shape[1], tuple((actions.discrete.max(axis=0) + 1).clip(1, 1 << 16).tolist())
        spec = BehaviorSpec(
            tuple(sensor.spec for sensor in sensors), ActionSpec((-np.inf,) * n, (np.inf,) * n, branches)
        )
    require_small(str(path), count * spec.actions.choices, "its masks would take")
    masks = (
        arrays.get("masks", np.ones((count, spec.actions.choices))).astype(bool).reshape(count, spec.actions.choices)
    )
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
