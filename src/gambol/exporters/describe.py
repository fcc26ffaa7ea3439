"""Descriptions of checkpoints, runs and ONNX models, for `gambol inspect`."""

import contextlib
import json
import re
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from gambol.core.errors import DamagedError, InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State
from gambol.exporters.gdscript.script import ORIGIN_LINE
from gambol.exporters.unity_rules import unity_problems
from gambol.policy.onnx_model import OnnxModel, read_model
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.run_folder import RunFolder


def describe_checkpoint(checkpoint: Checkpoint) -> State:
    manifest = checkpoint.manifest
    behaviors = {}
    for name, policy in checkpoint.read("policies").items():
        spec = BehaviorSpec.from_state(policy["spec"])
        settings = manifest["config"]["behaviors"].get(name, manifest["config"])
        behaviors[name] = {
            "algo": settings["algo"],
            **manifest["behaviors"][name],
            "limit": settings["steps"],
            "observations": [{"name": sensor.name, "shape": list(sensor.shape)} for sensor in spec.sensors],
            "actions": {"continuous": spec.actions.continuous, "branches": list(spec.actions.branches)},
            "parameters": sum(weights.size for weights in policy["actor"].values()),
        }
    env = manifest["config"]["env"]
    return {
        "kind": "checkpoint",
        "path": str(checkpoint.path),
        "env": env["id"] or env["factory"],
        "seed": manifest["config"]["seed"],
        "seconds": round(manifest["seconds"], 1),
        **{key: manifest[key] for key in ("step", "best", "format", "gambol", "libraries")},
        "behaviors": behaviors,
    }


def describe_run(folder: RunFolder) -> State:
    latest = describe_checkpoint(folder.checkpoints.latest())
    folder.name_files(latest["behaviors"])
    whole = []
    for step in folder.checkpoints.steps():
        with contextlib.suppress(DamagedError):
            whole.append(folder.checkpoints.find(step).step)
    return latest | {
        "kind": "run",
        "path": str(folder.path),
        "checkpoints": whole,
        "damaged": [step for step in folder.checkpoints.steps() if step not in whole],
        "models": [str(folder.model(name)) for name in latest["behaviors"] if folder.model(name).exists()],
    }


def describe_model(path: Path) -> State:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(f"{path} is not a whole ONNX model. Export it again.")
    description: State = {
        "kind": "onnx",
        "path": str(path),
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "opset": max((entry.version for entry in model.opset_import if not entry.domain), default=None),
        "inputs": {value.name: _tensor(value) for value in model.graph.input},
        "outputs": {value.name: _tensor(value) for value in model.graph.output},
        "operators": sorted({node.op_type for node in model.graph.node}),
        "unity": unity_problems(model) or "passes the loader's checks",
    }
    if metadata := _metadata(model):
        description["metadata"] = metadata
    with contextlib.suppress(InputError):  # Any other model is described by its tensors alone.
        spec = OnnxModel(read_model(path), str(path)).spec
        description["observations"] = [
            {"name": sensor.name or f"obs_{index}", "shape": list(sensor.shape)}
            for index, sensor in enumerate(spec.sensors)
        ]
        description["actions"] = {"continuous": spec.actions.continuous, "branches": list(spec.actions.branches)}
    return description


def _tensor(value: onnx.ValueInfoProto) -> State:
    tensor = value.type.tensor_type
    shape = [axis.dim_param or axis.dim_value for axis in tensor.shape.dim]
    return {"type": onnx.TensorProto.DataType.Name(tensor.elem_type).lower(), "shape": shape}


def _metadata(model: onnx.ModelProto) -> State:
    try:
        metadata = json.loads({entry.key: entry.value for entry in model.metadata_props}["gambol"])
    except (KeyError, ValueError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


def metadata_of(data: bytes) -> State:
    """What Gambol wrote into an ONNX file or a script. Empty for any other file."""
    line = re.search(f"^{ORIGIN_LINE}({{.*}})$".encode(), data[:4096], re.MULTILINE)
    try:
        return dict(json.loads(line[1])) if line else _metadata(onnx.load_from_string(data))
    except (DecodeError, ValueError):
        return {}


def is_model_of(behavior: str, data: bytes) -> bool:
    """Whether this is an ONNX file that Gambol made of that behaviour."""
    return metadata_of(data).get("behavior") == behavior
