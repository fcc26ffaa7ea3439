"""Giving the reshapes in a traced model constant targets, as Unity's own exports have.

Barracuda fixes a computed target at the size that it has for one agent. Barracuda 2 also takes the Flatten of an image
for a change of layout, and then feeds the convolutions wrongly.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from gambol.policy.onnx_model import open_session

_SIZED_BY_DATA = ("NonZero", "Compress", "Unique", "NonMaxSuppression", "If", "Loop", "Scan")
_BATCHES = (2, 3)


def fix_reshapes(model: onnx.ModelProto) -> None:
    """In place, for a model whose inputs are float32 with a free batch axis. Any that cannot be fixed is left."""
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type in ("Flatten", "Reshape")]
    if not nodes or any(node.op_type in _SIZED_BY_DATA for node in graph.node):
        return
    for node, shapes in zip(nodes, _shapes(model, [node.output[0] for node in nodes]), strict=True):
        target = [small if small == large else -1 for small, large in zip(*shapes, strict=True)]
        if target.count(-1) > 1 or 0 in target:
            continue
        name = f"{node.output[0]}_target"
        graph.initializer.append(numpy_helper.from_array(np.array(target, np.int64), name))
        node.CopyFrom(helper.make_node("Reshape", [node.input[0], name], node.output, node.name))
    _drop_unused(graph)


def _shapes(model: onnx.ModelProto, names: list[str]) -> list[tuple[tuple[int, ...], ...]]:
    """Each named value's shape at each of the batch sizes."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.ClearField("output")
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = open_session(probe.SerializeToString())
    found = []
    for batch in _BATCHES:
        feed = {each.name: np.zeros((batch, *each.shape[1:]), np.float32) for each in session.get_inputs()}
        found.append([values.shape for values in session.run(names, feed)])
    return list(zip(*found, strict=True))


def _drop_unused(graph: onnx.GraphProto) -> None:
    used = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if used.intersection(graph.node[index].output):
            used.update(graph.node[index].input)
        else:
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
