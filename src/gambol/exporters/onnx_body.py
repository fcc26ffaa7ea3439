"""A network's body as ONNX nodes, in the forms that Unity's own exports use."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gambol.core.specs import SensorSpec
from gambol.exporters.onnx_builder import GraphBuilder
from gambol.exporters.onnx_module import embed_module
from gambol.networks import attention
from gambol.networks.attention import EntityAttention
from gambol.networks.body import Trunk
from gambol.networks.dense import GELU_TERMS, Dense
from gambol.networks.encoders import Encoder
from gambol.networks.hyper import HyperLayer
from gambol.networks.images import ImageEncoder
from gambol.networks.lstm import Lstm


def body_nodes(
    graph: GraphBuilder, body: Dense | Trunk, sensors: Sequence[SensorSpec], parts: Sequence[str], memory: str | None
) -> tuple[str, str | None]:
    """The features and the LSTM's next state, from one value for each sensor."""
    if isinstance(body, Dense):
        flat = [_flat(graph, part, sensor) for part, sensor in zip(parts, sensors, strict=True) if sensor.size]
        return _dense(graph, body, graph.concat(flat)), None
    if isinstance(body.encoder, Encoder):
        x, goal = _encoder(graph, body.encoder, sensors, parts)
    else:
        x = embed_module(graph, body.encoder, parts)
        goal = None
    x = _dense(graph, body.dense, x)
    if body.hyper and goal:
        x = _hyper(graph, body.hyper, x, goal)
    if body.lstm and memory:
        return _lstm(graph, body.lstm, x, memory)
    return x, None


def linear(graph: GraphBuilder, x: str, weight: Tensor, bias: Tensor) -> str:
    return graph.op("Gemm", x, _stored(graph, weight), _stored(graph, bias), alpha=1.0, beta=1.0, transB=1)


def _stored(graph: GraphBuilder, tensor: Tensor) -> str:
    return graph.constant(tensor.numpy(force=True))


def _flat(graph: GraphBuilder, x: str, sensor: SensorSpec) -> str:
    return graph.reshape(x, sensor.size) if len(sensor.shape) > 1 else x


def _activate(graph: GraphBuilder, activation: str, x: str) -> str:
    if activation == "swish":
        return graph.op("Mul", x, graph.op("Sigmoid", x))
    if activation == "gelu":
        cubic = graph.scalar("Mul", graph.op("Mul", x, x), GELU_TERMS[1])
        gate = graph.op("Tanh", graph.op("Mul", x, graph.scalar("Add", cubic, GELU_TERMS[0])))
        return graph.op("Mul", graph.scalar("Mul", x, 0.5), graph.scalar("Add", gate, 1))
    if activation == "leaky_relu":
        return graph.op("LeakyRelu", x, alpha=0.01)
    if activation == "none":
        return x
    return graph.op(activation.capitalize(), x)


def _dense(graph: GraphBuilder, dense: Dense, x: str) -> str:
    for weight, bias in dense.layers:
        x = _activate(graph, dense.activation, linear(graph, x, weight, bias))
    return x


def _layer_norm(graph: GraphBuilder, x: str) -> str:
    centred = graph.op("Sub", x, graph.op("ReduceMean", x, axes=[-1], keepdims=1))
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), axes=[-1], keepdims=1)
    return graph.op("Div", centred, graph.op("Sqrt", graph.scalar("Add", variance, 1e-5)))


def _encoder(
    graph: GraphBuilder, encoder: Encoder, sensors: Sequence[SensorSpec], parts: Sequence[str]
) -> tuple[str, str | None]:
    encodings = {}
    for index, (part, sensor) in enumerate(zip(parts, sensors, strict=True)):
        if not sensor.size or index in encoder.lists:
            continue
        if index in encoder.images:
            encodings[index] = _image(graph, encoder.images[index], part)
        else:
            encodings[index] = _flat(graph, part, sensor)
    joined = []
    own = None
    if encodings:
        own = graph.concat([*encodings.values()])
        joined.append(own)
    if encoder.attention:
        lists = [(parts[index], sensors[index].shape[0]) for index in encoder.lists]
        joined.append(_attention(graph, encoder.attention, own, lists))
    goals = [encodings[index] for index in encoder.goals if index in encodings]
    features = graph.concat(joined)
    goal = graph.concat(goals) if goals else None
    return features, goal


def _image(graph: GraphBuilder, encoder: ImageEncoder, x: str) -> str:
    convolutions = iter(encoder.convolutions)
    kept = x
    for step in encoder.steps:
        window = {"kernel_shape": [step.kernel] * 2, "strides": [step.stride] * 2, "pads": [step.padding] * 4}
        if step.kind == "conv":
            weights = (_stored(graph, each) for each in next(convolutions))
            x = graph.op("Conv", x, *weights, dilations=[1, 1], group=1, **window)
        elif step.kind == "pool":
            x = graph.op("MaxPool", x, **window)
        elif step.kind == "keep":
            kept = x
        elif step.kind == "add":
            x = graph.op("Add", x, kept)
        else:
            x = _activate(graph, step.kind, x)
    return _dense(graph, encoder.dense, graph.reshape(x, encoder.dense.layers[0][0].shape[1]))


def _attention(graph: GraphBuilder, block: EntityAttention, own: str | None, lists: Sequence[tuple[str, int]]) -> str:
    width, heads = attention.WIDTH, attention.HEADS
    count = sum(rows for _, rows in lists)

    def each_row(layer: Dense, x: str) -> str:
        ((weight, bias),) = layer.layers
        product = graph.op("MatMul", x, _stored(graph, weight.t()))
        return _activate(graph, layer.activation, graph.op("Add", product, _stored(graph, bias)))

    def by_head(layer: Dense) -> str:
        return graph.op("Transpose", graph.reshape(each_row(layer, x), count, heads, width // heads), perm=[0, 2, 1, 3])

    own_row = None
    if block.own and own:
        own_row = graph.reshape(_dense(graph, block.own, own), 1, width)
    embedded = []
    for embedding, (entities, rows) in zip(block.embeddings, lists, strict=True):
        if own_row:
            entities = graph.op("Concat", graph.concat([own_row] * rows), entities, axis=2)
        embedded.append(each_row(embedding, entities))
    squared_norms = [graph.op("ReduceSum", graph.op("Mul", each, each), axes=[2], keepdims=0) for each, _ in lists]
    sizes = graph.concat(squared_norms)
    absent = graph.below(sizes, attention.ABSENT_BELOW)
    present = graph.op("Sub", graph.constant([1]), absent)
    x = _layer_norm(graph, graph.concat(embedded))
    scores = graph.op("MatMul", by_head(block.query), graph.op("Transpose", by_head(block.key), perm=[0, 1, 3, 2]))
    ignored = graph.scalar("Mul", graph.reshape(absent, 1, 1, count), attention.IGNORED)
    shares = graph.op("Softmax", graph.op("Add", graph.scalar("Div", scores, math.sqrt(width)), ignored), axis=3)
    attended = graph.op("Transpose", graph.op("MatMul", shares, by_head(block.value)), perm=[0, 2, 1, 3])
    x = _layer_norm(graph, graph.op("Add", each_row(block.output, graph.reshape(attended, count, width)), x))
    total = graph.op("ReduceSum", graph.op("Mul", x, graph.reshape(present, count, 1)), axes=[1], keepdims=0)
    return graph.op("Div", total, graph.scalar("Add", graph.op("ReduceSum", present, axes=[1], keepdims=1), 1e-7))


def _hyper(graph: GraphBuilder, layer: HyperLayer, x: str, goal: str) -> str:
    weights = _dense(graph, layer.maker, _layer_norm(graph, _dense(graph, layer.inner, goal)))
    product = graph.op("MatMul", graph.reshape(x, 1, layer.shape[0]), graph.reshape(weights, *layer.shape))
    x = graph.op("Add", graph.reshape(product, layer.shape[1]), _stored(graph, layer.bias))
    return _activate(graph, layer.activation, x)


def _lstm(graph: GraphBuilder, lstm: Lstm, x: str, memory: str) -> tuple[str, str]:
    """One LSTM step from basic operators. Every Unity backend has these operators, and not all have LSTM."""
    n = lstm.width
    from_input, from_output, *biases = (each.numpy(force=True) for each in lstm.weights)
    weights = np.concatenate([from_input, from_output], axis=1)
    bias = biases[0] + biases[1]
    both = graph.concat([x, graph.columns(memory, 0, n)])

    def gate(index: int, activation: str) -> str:
        rows = slice(index * n, (index + 1) * n)
        product = graph.op("Gemm", both, graph.constant(weights[rows]), graph.constant(bias[rows]), transB=1)
        return graph.op(activation, product)

    input_gate = gate(0, "Sigmoid")
    forget_gate = gate(1, "Sigmoid")
    candidate = gate(2, "Tanh")
    output_gate = gate(3, "Sigmoid")
    kept = graph.op("Mul", forget_gate, graph.columns(memory, n, 2 * n))
    cell = graph.op("Add", kept, graph.op("Mul", input_gate, candidate))
    output = graph.op("Mul", output_gate, graph.op("Tanh", cell))
    return output, graph.concat([output, cell])
