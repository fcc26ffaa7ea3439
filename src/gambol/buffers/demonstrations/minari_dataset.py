"""Demonstrations from a Minari dataset that is on this machine."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from gambol.buffers.demonstrations.data import Demonstrations, require_small
from gambol.core.errors import InputError
from gambol.core.imports import import_extra
from gambol.core.spaces import Codec
from gambol.core.steps import Actions

PREFIX = "minari:"


def data_folder(path: Path) -> Path | None:
    return next((each for each in (path / "data", path) if (each / "metadata.json").is_file()), None)


def read_minari(name: str) -> Demonstrations:
    """`name` is `minari:ID`, or the dataset's folder."""
    minari = import_extra("minari", "minari", f"Reading {name}")
    dataset_id = name.removeprefix(PREFIX)
    path = minari.storage.get_dataset_path(dataset_id) if name.startswith(PREFIX) else Path(name)
    folder = data_folder(path)
    if folder is None:
        raise InputError(f"There is no Minari dataset {dataset_id} here. Fetch it with `minari download {dataset_id}`.")
    try:
        # Without them, Minari would make the environment that the dataset names.
        if not {"observation_space", "action_space"} <= json.loads((folder / "metadata.json").read_bytes()).keys():
            raise InputError(f"{name} does not record its spaces. Save it again with a current Minari.")
        return _assemble(name, minari.MinariDataset(folder))
    except InputError:
        raise
    except Exception as error:  # Each of its storage formats raises its own kinds.
        raise InputError(f"The Minari dataset {name} cannot be read: {error!r}.") from error


def _assemble(label: str, dataset: Any) -> Demonstrations:
    codec = Codec(dataset.observation_space, dataset.action_space)
    row_bytes = sum(sensor.size * sensor.dtype.itemsize for sensor in codec.spec.sensors)
    require_small(label, int(dataset.total_steps) * row_bytes, "its observations would take")
    episodes = [each for each in dataset.iterate_episodes() if len(each)]
    if not episodes:
        raise InputError(f"{label} is empty: it holds no steps.")
    lengths = np.array([len(each) for each in episodes])
    terminated, truncated = np.array([(each.terminations[-1], each.truncations[-1]) for each in episodes], bool).T
    name = dataset.env_spec.id.rpartition("/")[2] if dataset.env_spec else "Agent"
    observations = []
    for sensor in codec.sensors:
        encoded = [sensor.encode(sensor.pick(each.observations, (len(each) + 1,))) for each in episodes]
        observations.append(np.concatenate(encoded))
    continuous, discrete = zip(*(codec.encode_actions(each.actions, len(each)) for each in episodes), strict=True)
    return Demonstrations(
        name,
        label,
        codec.spec,
        tuple(observations),
        np.ones((lengths.sum() + len(lengths), codec.spec.actions.choices), bool),
        Actions(np.concatenate(continuous), np.concatenate(discrete)),
        np.concatenate([each.rewards for each in episodes]).astype(np.float32),
        lengths,
        terminated,
        terminated | truncated,
    )
