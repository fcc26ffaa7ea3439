"""The checks that Unity's loader makes of a model, in packages 2.0 to 4.x, so that they fail here instead."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array
from gambol.exporters.unity_runtimes import RUNTIMES, graph_problems

_KINDS = ("continuous", "discrete")
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)


def unity_problems(model: onnx.ModelProto, spec: BehaviorSpec | None = None) -> list[str]:
    """What Unity would object to. With a `spec`, also how the model differs from that behaviour."""
    graph = _Graph(model)
    problems = [*_operators(model), *_interface(graph)]
    if spec:
        problems += _against(graph, spec)
    return problems


class _Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self.inputs = {value.name: value.type.tensor_type for value in graph.input}
        self.outputs = {value.name: value.type.tensor_type for value in graph.output}
        stored = {tensor.name: tensor for tensor in graph.initializer if tensor.data_location != TensorProto.EXTERNAL}
        stored |= {
            node.output[0]: stored[node.input[0]]
            for node in graph.node
            if node.op_type == "Identity" and node.input[0] in stored
        }
        self.constants: dict[str, Array] = {
            name: numpy_helper.to_array(stored[name]) for name in self.outputs if name in stored
        }

    def shape(self, name: str) -> list[int]:
        """An input's, without the batch axis. An axis that is not fixed reads as 0."""
        return [axis.dim_value for axis in self.inputs[name].shape.dim[1:]]

    def values(self, name: str) -> list[float]:
        values: list[float] = self.constants.get(name, np.zeros(0)).ravel().tolist()
        return values


def _operators(model: onnx.ModelProto) -> Iterator[str]:
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in model.graph.initializer):
        yield "its weights are not inside the file"
    affected: dict[str, list[str]] = {}
    for runtime in RUNTIMES:
        for problem in dict.fromkeys(graph_problems(model, runtime)):
            affected.setdefault(problem, []).append(runtime.name)
    for problem, names in affected.items():
        yield problem if len(names) == len(RUNTIMES) else f"{problem} ({', '.join(names)})"


def _interface(graph: _Graph) -> Iterator[str]:
    if graph.values("version_number") != [3]:
        yield "version_number is not a stored constant of 3"
    if len(graph.values("memory_size")) != 1:
        yield "memory_size is not a stored constant"
    elif graph.values("memory_size")[0] and not ("recurrent_in" in graph.inputs and "recurrent_out" in graph.outputs):
        yield "it has memory, but lacks recurrent_in or recurrent_out"
    kinds = [kind for kind in _KINDS if f"{kind}_actions" in graph.outputs]
    if not kinds:
        yield "it has no action output"
    for kind in kinds:
        if min(graph.values(f"{kind}_action_output_shape"), default=0) <= 0:
            yield f"{kind}_action_output_shape is not a stored constant above 0"
        if f"deterministic_{kind}_actions" not in graph.outputs:
            yield f"it lacks deterministic_{kind}_actions, which Deterministic Inference needs"
    if "discrete" in kinds and "action_masks" not in graph.inputs:
        yield "it has discrete actions, but no action_masks input"
    for name, tensor in graph.inputs.items():
        is_observation = name.startswith("obs_") and name[4:].isdecimal()
        axes = [each.WhichOneof("value") for each in tensor.shape.dim]
        expected_axes = ["dim_param"] + ["dim_value"] * (len(axes) - 1)
        if not is_observation and name not in ("action_masks", "recurrent_in", "prev_action"):
            yield f"Unity cannot fill the input {name}"
        elif tensor.elem_type != TensorProto.FLOAT or axes != expected_axes:
            yield f"the input {name} is not float32 with a free batch axis and fixed others"
    for name, tensor in graph.outputs.items():
        kind = next((kind for kind in _KINDS if f"{kind}_actions" in name), "")
        types = _INTEGERS if kind == "discrete" else (TensorProto.FLOAT,)
        if kind and name not in (f"{kind}_actions", f"deterministic_{kind}_actions"):
            yield f"the output {name} would be taken for an action"
        elif tensor.elem_type not in types:
            yield f"the output {name} has the wrong type"


def _against(graph: _Graph, spec: BehaviorSpec) -> Iterator[str]:
    sensors = {f"obs_{index}": list(sensor.shape) for index, sensor in enumerate(spec.sensors)}
    found = {name: graph.shape(name) for name in graph.inputs if name.startswith("obs_")}
    if found != sensors:
        yield f"its observations are {found}, but the sensors are {sensors}"
    if "prev_action" in graph.inputs and graph.shape("prev_action") != [len(spec.actions.branches)]:
        yield "prev_action is not as wide as the number of branches"
    continuous = [spec.actions.continuous] if spec.actions.continuous else []
    for kind, expected in (("continuous", continuous), ("discrete", list(spec.actions.branches))):
        declared = []
        if f"{kind}_actions" in graph.outputs:
            declared = graph.values(f"{kind}_action_output_shape")
        if declared != expected:
            yield f"its {kind} actions are {declared}, but the behavior's are {expected}"
