"""Reading what `mlagents-learn` left in a run folder, and keeping it safe."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.storage.files import move, patiently
from gambol.storage.loading import Inheritance

BACKUP = "mlagents-backup"
STATUS_FILE = Path("run_logs", "training_status.json")
_TAKEN = "taken-over.json"

_BODY = re.compile(r"network_body\._body_endoder\.seq_layers\.(\d+)\.(weight|bias)")  # Their spelling.
_HEAD = re.compile(
    r"action_model\._(?:continuous_distribution\.(?:mu|log_sigma)|discrete_distribution\.branches\.\d+)\.(weight|bias)"
)
_VALUE_HEAD = re.compile(r"value_heads\.value_heads\.extrinsic\.(weight|bias)")
_NORMALIZER = re.compile(r"network_body\.observation_encoder\.processors\.(\d+)\.normalizer\.running_mean")
# Export constants, statistics, and the second name that the encoders go by.
_NOT_TRAINED = re.compile(r"[^.]*|.*\.normalizer\..*|network_body\.processors\..*")


def torch_files(run: Path) -> dict[str, Path]:
    """Each behaviour's latest `.pt` file."""
    return {file.parent.name: file for file in sorted(run.glob("*/checkpoint.pt"))}


def read_lessons(run: Path) -> dict[str, int] | None:
    """None if the run never wrote its status, which it does only on a clean exit."""
    file = next((home / STATUS_FILE for home in (run / BACKUP, run) if (home / STATUS_FILE).exists()), None)
    if file is None:
        return None
    try:
        entries = json.loads(file.read_bytes()).items()
        return {name: max(int(entry["lesson_num"]), 0) for name, entry in entries if "lesson_num" in entry}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{file} is damaged ({error}). Repair it, or delete it to start from the first lessons."
        ) from None


def back_up(run: Path) -> Path:
    """Copy whatever Gambol might overwrite. A finished backup is never touched again."""
    backup, partial = run / BACKUP, run / f"{BACKUP}.partial"
    if not backup.exists():
        partial.mkdir(exist_ok=True)
        for pattern in ("configuration.yaml", "*.onnx", "*/*.onnx", "run_logs/*"):
            for file in [each for each in run.glob(pattern) if each.is_file() and partial not in each.parents]:
                target = partial / file.relative_to(run)
                target.parent.mkdir(exist_ok=True)
                patiently(lambda: shutil.copy2(file, target))  # noqa: B023 (called at once)
        (partial / _TAKEN).write_text(json.dumps(_fingerprints(run)))
        move(partial, backup)
    return backup


def _fingerprints(run: Path) -> dict[str, str]:
    return {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in torch_files(run).items()}


def require_no_fork(run: Path) -> None:
    """Refuse to pass over training that `mlagents-learn` has done since the run was taken over."""
    record = run / BACKUP / _TAKEN
    if record.exists() and any(f'"{digest}"' not in record.read_text() for digest in _fingerprints(run).values()):
        raise InputError(
            f"mlagents-learn has trained {run} since Gambol took it over, so it has two histories. To go on from "
            f"ML-Agents', move the folders checkpoints and {BACKUP} out of it. To go on from Gambol's, move each "
            "checkpoint.pt out of it."
        )


def read_torch_file(file: Path) -> Inheritance:
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
        return _translate(saved, str(file))
    except FileNotFoundError:
        raise InputError(f"There is no file {file} to start from.") from None
    except Exception as error:  # torch raises many kinds for a file that is damaged or holds code.
        raise InputError(
            f"{file} is not a whole ML-Agents checkpoint of plain weights ({type(error).__name__}). Copy one of the "
            "numbered .pt files beside it over it."
        ) from error


def _translate(saved: dict[str, Any], label: str) -> Inheritance:
    policy = {key: tensor.numpy() for key, tensor in saved["Policy"].items()}
    shared = any(key.startswith("value_heads.") for key in policy)
    critic = {} if shared else {key: tensor.numpy() for key, tensor in saved.get("Optimizer:critic", {}).items()}
    twins = {key: tensor.numpy() for key, tensor in saved.get("Optimizer:q_network", {}).items()}  # SAC's.
    members = {
        f"critic.q{index}": {key.removeprefix(name): values for key, values in twins.items() if key.startswith(name)}
        for index, name in enumerate(("q1_network.", "q2_network."))
    }
    # In this order, these are the optimiser's parameters.
    trained = [
        (network, key, values)
        for network, weights in {"actor": policy, "critic": critic, **members}.items()
        for key, values in weights.items()
        if not _NOT_TRAINED.fullmatch(key)
    ]
    names = [_our_name(network, key) for network, key, _ in trained]
    networks: State = {"actor": {"log_std": np.zeros((1, 0), np.float32)}, "critic": {}}
    for name, values in _assemble(names, [values for *_, values in trained]).items():
        network, _, key = name.partition(".")
        networks[network][key] = values
    normalizers = {
        match[1]: {
            "count": int(policy[key.replace("running_mean", "normalization_steps")]),
            "mean": policy[key].astype(np.float64),
            # Despite its name, this is the sum of squared deviations.
            "squares": policy[key.replace("running_mean", "running_variance")].astype(np.float64),
        }
        for key in policy
        if (match := _NORMALIZER.fullmatch(key))
    }
    if not all(np.isfinite(values).all() for *_, values in trained):
        raise ValueError("it holds NaN")
    return Inheritance(
        label,
        networks,
        normalizers,
        settings={
            "activation": "swish",
            "action_range": 1.0 if twins else 3.0,
            "squash": bool(twins),
            "normalize_limit": 5.0,
        },
        steps=int(saved["global_step"]["_GlobalSteps__global_step"]),
        optimizer=None
        if twins
        else _optimizer(saved.get("Optimizer:value_optimizer"), names, [values.shape for *_, values in trained]),
    )


def _our_name(network: str, key: str) -> str:
    """A part that we have no place for keeps its name, so that it is listed as not loaded."""
    if match := _BODY.fullmatch(key):
        return f"{network}.body.{match[2]}{int(match[1]) // 2}"
    if match := _HEAD.fullmatch(key):
        return f"actor.head.{match[1]}0"
    if match := _VALUE_HEAD.fullmatch(key):
        return f"{'critic' if network == 'actor' else network}.head.{match[1]}0"
    return "actor.log_std" if key == "action_model._continuous_distribution.log_sigma" else f"{network}.{key}"


def _assemble(names: list[str], arrays: list[Array]) -> dict[str, Array]:
    """Their mean and branch layers are, in that order, the rows of our one head."""
    return {name: np.concatenate([a for n, a in zip(names, arrays, strict=True) if n == name]) for name in names}


def _optimizer(adam: dict[str, Any] | None, names: list[str], shapes: list[tuple[int, ...]]) -> State | None:
    slots = [slot for _, slot in sorted(adam["state"].items())] if adam else []
    if [tuple(slot["exp_avg"].shape) for slot in slots] != shapes:
        return None  # It never updated, or it is another algorithm's.
    nothing = {"actor.log_std": np.zeros((1, 0), np.float32)}
    moments = {
        ours: nothing | _assemble(names, [slot[theirs].numpy() for slot in slots])
        for ours, theirs in (("mean", "exp_avg"), ("square", "exp_avg_sq"))
    }
    return {"steps": int(slots[0]["step"]), **moments}
