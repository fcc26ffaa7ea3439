"""A small helper for writing ONNX graphs by hand, in the forms that Unity's runtimes accept."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
from onnx import TensorProto, helper, numpy_helper

from gambol.core.version import VERSION

OPSET = 9
IR_VERSION = 4
BATCH = "batch"


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._embedded: tuple[onnx.ModelProto, Mapping[str, str], int] | None = None

    def input(self, name: str, shape: Sequence[int]) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, *shape]))
        return name

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, list(inputs), [name], name, **attributes))
        return name

    def concat(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=1)

    def scalar(self, kind: str, x: str, value: float) -> str:
        return self.op(kind, x, self.constant([value]))

    def reshape(self, x: str, *shape: int) -> str:
        """To [batch, *shape]."""
        return self.op("Reshape", x, self.constant([-1, *shape], np.int64))

    def columns(self, x: str, start: int, stop: int) -> str:
        return self.op("Slice", x, axes=[1], starts=[start], ends=[stop])

    def below(self, x: str, limit: float) -> str:
        """1 where x is less than the limit, and 0 elsewhere."""
        return self.op("Cast", self.scalar("Less", x, limit), to=TensorProto.FLOAT)

    def embed(self, model: onnx.ModelProto, inputs: Mapping[str, str], width: int) -> str:
        """The [batch, width] output of another model, given the value for each of its inputs."""
        self._embedded = (model, inputs, width)
        return str(model.graph.output[0].name)

    def _splice(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """Convert this graph to the embedded model's opset, then replace a placeholder input with that model."""
        assert self._embedded
        other, inputs, width = self._embedded
        result = other.graph.output[0].name
        kept = len(model.graph.output)
        model.graph.input.append(helper.make_tensor_value_info(result, TensorProto.FLOAT, [BATCH, width]))
        model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in inputs.values())
        opset = other.opset_import[0].version
        if opset != OPSET:
            model = onnx.version_converter.convert_version(model, opset)
            model.ir_version = other.ir_version
        del model.graph.input[-1], model.graph.output[kept:]
        nodes = list(model.graph.node)
        gap = next(index for index, node in enumerate(nodes) if result in node.input)
        links = [helper.make_node("Identity", [source], [name], name) for name, source in inputs.items()]
        model.graph.ClearField("node")
        model.graph.node.extend([*nodes[:gap], *links, *other.graph.node, *nodes[gap:]])
        model.graph.initializer.extend(other.graph.initializer)
        return model

    def output(self, name: str, source: str, shape: Sequence[int | str], dtype: int = TensorProto.FLOAT) -> None:
        self._nodes.append(helper.make_node("Identity", [source], [name], name))
        self._outputs.append(helper.make_tensor_value_info(name, dtype, list(shape)))

    def constant_output(self, name: str, values: Any) -> None:
        """An initializer feeding an Identity: the form that Unity can read without running the model."""
        self.output(name, self.constant(values), np.shape(values))

    def model(self, metadata: Mapping[str, str]) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, self._constants)
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="gambol",
            producer_version=VERSION,
        )
        if self._embedded:
            model = self._splice(model)
        helper.set_model_props(model, dict(metadata))
        return model
