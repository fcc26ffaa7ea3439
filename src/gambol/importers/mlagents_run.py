"""Reading and backing up a run folder of `mlagents-learn`."""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gambol.config.rewards import RewardsConfig
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.types import Array, State
from gambol.policy.onnx_model import OnnxModel, read_model
from gambol.storage.files import move, patiently
from gambol.storage.loading import LoadedWeights

BACKUP = "mlagents-backup"
STATUS_FILE = Path("run_logs", "training_status.json")
_TAKEN = "taken-over.json"

_PART = r"(weight|bias)"
_HIDDEN = r"network_body\._body_endoder\."  # Their spelling.
_ENCODER = r"network_body\.observation_encoder\."
_CONVOLUTION = re.compile(rf"{_ENCODER}processors\.(\d+)\.((?:conv_layers|sequential)\..+)\.{_PART}")
_EMBEDDING = re.compile(rf"{_ENCODER}processors\.(\d+)\.self_ent_encoder\.seq_layers\.0\.{_PART}")
_ATTENTION = {"q": "query", "k": "key", "v": "value", "out": "output"}
_RULES: list[tuple[str, Callable[[re.Match[str]], str]]] = [
    (
        rf"action_model\._(?:continuous_distribution\.(?:mu|log_sigma)|discrete_distribution\.branches\.\d+)\.{_PART}",
        lambda m: f"head.{m[1]}",
    ),
    (r"action_model\._continuous_distribution\.log_sigma", lambda m: "log_std"),
    (rf"value_heads\.value_heads\.\w+\.{_PART}", lambda m: f"head.{m[1]}"),
    (rf"{_ENCODER}processors\.(\d+)\.dense(?:\.0)?\.{_PART}", lambda m: f"encoder.image.{m[1]}.dense.{m[2]}"),
    (rf"{_ENCODER}x_self_encoder\.seq_layers\.0\.{_PART}", lambda m: f"encoder.attention.own.{m[1]}"),
    (rf"{_ENCODER}rsa\.fc_(q|k|v|out)\.{_PART}", lambda m: f"encoder.attention.{_ATTENTION[m[1]]}.{m[2]}"),
    (rf"{_HIDDEN}layers\.\d+\.hypernet\.([02])\.{_PART}", lambda m: f"hyper.hidden.{int(m[1]) // 2}.{m[2]}"),
    (rf"{_HIDDEN}layers\.\d+\.hypernet\.5\.{_PART}", lambda m: f"hyper.generator.{m[1]}"),
    (rf"{_HIDDEN}(?:seq_)?layers\.(\d+)\.{_PART}", lambda m: f"hidden.{int(m[1]) // 2}.{m[2]}"),
    (r"network_body\.lstm\.lstm\.(\w+)_l0", lambda m: f"lstm.{m[1]}"),
]
_NORMALIZER = re.compile(rf"{_ENCODER}processors\.(\d+)\.normalizer\.running_mean")
# Export constants, statistics, and the second name that the encoders go by.
_NOT_TRAINED = re.compile(r"[^.]*|.*\.normalizer\..*|network_body\.processors\..*")


def torch_files(run: Path) -> dict[str, Path]:
    """Each behaviour's latest `.pt` file."""
    return {file.parent.name: file for file in sorted(run.glob("*/checkpoint.pt"))}


def read_status(run: Path, key: str) -> dict[str, float] | None:
    """`lesson_num` by parameter, or `elo` by behaviour. None if there is no status, which only a clean exit writes."""
    file = run / BACKUP / STATUS_FILE
    if not file.exists():
        file = run / STATUS_FILE
    if not file.exists():
        return None
    try:
        found = {name: float(entry[key]) for name, entry in json.loads(file.read_bytes()).items() if key in entry}
        if not np.isfinite(list(found.values())).all():
            raise ValueError(f"{key} is not a number")
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{file} is damaged ({error}). Repair it, or delete it to start from the first lessons and rating."
        ) from None
    return found


def back_up(run: Path) -> Path:
    """Copy whatever Gambol might overwrite. A finished backup is never touched again."""
    backup = run / BACKUP
    partial = run / f"{BACKUP}.partial"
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
    """Raise if `mlagents-learn` has trained the run further since Gambol took it over."""
    record = run / BACKUP / _TAKEN
    if record.exists() and any(f'"{digest}"' not in record.read_text() for digest in _fingerprints(run).values()):
        raise InputError(
            f"mlagents-learn has trained {run} since Gambol took it over, so it has two histories. To go on from "
            f"ML-Agents', move the folders checkpoints and {BACKUP} out of it. To go on from Gambol's, move each "
            "checkpoint.pt out of it."
        )


def read_torch_file(file: Path) -> LoadedWeights:
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
        weights = _translate(saved, str(file))
        return weights._replace(spec=BehaviorSpec(_sensors(file, weights), _actions(saved["Policy"])))
    except FileNotFoundError:
        raise InputError(f"There is no file {file} to start from.") from None
    except Exception as error:  # torch raises many kinds for a file that is damaged or holds code.
        raise InputError(
            f"{file} is not a whole ML-Agents checkpoint of plain weights ({type(error).__name__}). Copy one of the "
            "numbered .pt files beside it over it."
        ) from error


def _actions(policy: dict[str, torch.Tensor]) -> ActionSpec:
    continuous = len(policy.get("action_model._continuous_distribution.mu.bias", ()))
    branches = [len(each) for key, each in policy.items() if re.fullmatch(r"action_model\..*branches\.\d+\.bias", key)]
    return ActionSpec.unit(continuous, tuple(branches))


def _sensors(file: Path, weights: LoadedWeights) -> tuple[SensorSpec, ...]:
    """Their shapes, from a model beside the checkpoint or else from its normalisers. Empty if neither can say."""
    folder = file.absolute().parent
    for model in (file.with_suffix(".onnx"), folder.with_name(f"{folder.name}.onnx"), *sorted(folder.glob("*.onnx"))):
        with contextlib.suppress(InputError):
            return tuple(replace(each, name="") for each in OnnxModel(read_model(model), str(model)).spec.sensors)
    sizes = [len(weights.normalizers[index]["mean"]) for index in sorted(weights.normalizers, key=int)]
    first_layer = weights.networks["actor"].get("hidden.0.weight", np.zeros((0, 0)))
    return tuple(SensorSpec("", (size,)) for size in sizes) if sum(sizes) == first_layer.shape[1] else ()


def _arrays(tensors: dict[str, torch.Tensor], prefix: str = "") -> dict[str, Array]:
    """The tensors whose names start with `prefix`, without it."""
    return {key.removeprefix(prefix): tensor.numpy() for key, tensor in tensors.items() if key.startswith(prefix)}


def _normalizers(policy: dict[str, Array]) -> State:
    """By sensor index."""
    normalizers = {}
    for key, mean in policy.items():
        if match := _NORMALIZER.fullmatch(key):
            normalizers[match[1]] = {
                "count": int(policy[key.replace("running_mean", "normalization_steps")]),
                "mean": mean.astype(np.float64),
                # Despite its name, this is the sum of squared deviations.
                "squares": policy[key.replace("running_mean", "running_variance")].astype(np.float64),
            }
    return normalizers


def _translate(saved: dict[str, Any], label: str) -> LoadedWeights:
    policy = _arrays(saved["Policy"])
    shared = any(key.startswith("value_heads.") for key in policy)
    critic = {}
    if not shared and "Optimizer:adam" not in saved:  # POCA's critic has another form here.
        critic = _arrays(saved.get("Optimizer:critic", {}))
    twins = saved.get("Optimizer:q_network", {})  # SAC's.
    members = {"critic.q0": _arrays(twins, "q1_network."), "critic.q1": _arrays(twins, "q2_network.")}
    # In this order, these are the optimiser's parameters.
    trained = [
        (network, key, values)
        for network, weights in {"actor": policy, "critic": critic, **members}.items()
        for key, values in weights.items()
        if not _NOT_TRAINED.fullmatch(key)
    ]
    arrays = [values for _, _, values in trained]
    names = []
    for owner in ("actor", "critic", *members):
        names += _our_names(owner, [key for network, key, _ in trained if network == owner])
    # Their value heads follow the config file, and ours the schema.
    ranks = {f"value_heads.value_heads.{signal}": rank for rank, signal in enumerate(RewardsConfig.model_fields)}
    order = sorted(range(len(names)), key=lambda index: ranks.get(trained[index][1].rpartition(".")[0], 0))
    networks: State = {"actor": {"log_std": np.zeros((1, 0), np.float32)}, "critic": {}}
    for name, values in _assemble(names, order, arrays).items():
        network, _, key = name.partition(".")
        networks[network][key] = values
    normalizers = _normalizers(policy)
    if not all(np.isfinite(values).all() for values in arrays):
        raise ValueError("it holds NaN")
    optimizer = None
    if not twins:
        shapes = [values.shape for values in arrays]
        optimizer = _optimizer(saved.get("Optimizer:value_optimizer"), names, order, shapes)
    return LoadedWeights(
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
        optimizer=optimizer,
    )


def _our_names(network: str, keys: list[str]) -> list[str]:
    """For one network's weights. A part that has no place here keeps its name, and is listed as not loaded."""
    convolutions: dict[str, list[str]] = {}
    lists: list[str] = []
    names = []
    for key in keys:
        if found := _CONVOLUTION.fullmatch(key):
            layers = convolutions.setdefault(found[1], [])
            if found[2] not in layers:
                layers.append(found[2])
            name = f"encoder.image.{found[1]}.conv.{layers.index(found[2])}.{found[3]}"
        elif key.endswith(".bias") and f"{key.removesuffix('bias')}hypernet.0.bias" in keys:
            name = "hyper.bias"
        elif found := _EMBEDDING.fullmatch(key):
            if found[1] not in lists:
                lists.append(found[1])
            name = f"encoder.attention.embedding.{lists.index(found[1])}.{found[2]}"
        else:
            name = key
            for pattern, rename in _RULES:
                if found := re.fullmatch(pattern, key):
                    name = rename(found)
                    break
        if network == "actor" and key.startswith("value_heads."):  # A shared critic's value head.
            names.append(f"critic.{name}")
        else:
            names.append(f"{network}.{name}")
    return names


def _assemble(names: list[str], order: list[int], arrays: list[Array]) -> dict[str, Array]:
    """Concatenate the arrays that share a name: ML-Agents' separate action or value heads are rows of one head here."""
    return {name: np.concatenate([arrays[index] for index in order if names[index] == name]) for name in names}


def _optimizer(
    adam: dict[str, Any] | None, names: list[str], order: list[int], shapes: list[tuple[int, ...]]
) -> State | None:
    slots = [slot for _, slot in sorted(adam["state"].items())] if adam else []
    if [tuple(slot["exp_avg"].shape) for slot in slots] != shapes:
        return None  # It never updated, or it is another algorithm's.
    nothing = {"actor.log_std": np.zeros((1, 0), np.float32)}
    moments = {
        ours: nothing | _assemble(names, order, [slot[theirs].numpy() for slot in slots])
        for ours, theirs in (("mean", "exp_avg"), ("square", "exp_avg_sq"))
    }
    return {"steps": int(slots[0]["step"]), **moments}
