"""The runtimes that Unity's packages run models with, and the graphs that each refuses or gets wrong."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import onnx

from gambol.protocols.unity.messages import version_numbers


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Accepted by every importer from Barracuda 2.0 to Inference Engine 2.4.
OPERATORS = _names(
    """Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil Clip Concat
    Constant ConstantOfShape Conv ConvTranspose Cos Cosh DepthToSpace Div Dropout Elu Equal Exp Expand Flatten Floor
    Gather Gemm GlobalAveragePool GlobalMaxPool Greater Identity InstanceNormalization LeakyRelu Less LessOrEqual Log
    LogSoftmax LRN LSTM MatMul Max MaxPool Mean Min Mul Multinomial Neg NonMaxSuppression NonZero Not OneHot Or Pad Pow
    PRelu RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Reshape Resize Round Selu Shape Sigmoid Sign Sin Sinh Slice Softmax Softplus SpaceToDepth
    Split Sqrt Squeeze Sub Sum Tan Tanh Tile TopK Transpose Unsqueeze Upsample Where Xor"""
)
_BARRACUDA_3 = OPERATORS | _names("Erf HardSigmoid RoiAlign ScatterND")
_SENTIS = _BARRACUDA_3 | _names(
    """Bernoulli CastLike Celu Compress CumSum Einsum GatherElements GatherND GreaterOrEqual GridSample Hardmax
    HardSwish IsInf IsNaN LayerNormalization Mod ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare Scatter
    ScatterElements Shrink Size Softsign ThresholdedRelu Trilu"""
)

# An importer ignores these attributes, so it is right only where each is absent, or all its values are the one given.
_Ignored = dict[str, dict[str, Any]]
_IGNORED_BY_ALL: _Ignored = {
    "AveragePool": {"ceil_mode": 0, "count_include_pad": 0},
    "MaxPool": {"ceil_mode": 0, "dilations": 1, "storage_order": 0},
    "ConvTranspose": {"dilations": 1, "group": 1, "output_shape": None},
    "Resize": {"cubic_coeff_a": -0.75, "exclude_outside": 0, "extrapolation_value": 0},
}
_IGNORED_BY_SENTIS: _Ignored = _IGNORED_BY_ALL | {"LayerNormalization": {"axis": -1}}
_IGNORED_BY_BARRACUDA_3: _Ignored = _IGNORED_BY_ALL | {
    "ArgMax": {"select_last_index": 0},
    "ArgMin": {"select_last_index": 0},
    "Flatten": {"axis": 1},
    "Gemm": {"alpha": 1, "beta": 1},
    "LSTM": {"direction": b"forward", "clip": None, "input_forget": 0},
    "OneHot": {"axis": -1},
}
_IGNORED_BY_BARRACUDA_2: _Ignored = _IGNORED_BY_BARRACUDA_3 | {
    "Gemm": {"alpha": 1, "beta": 1, "transA": 0},
    "LogSoftmax": {"axis": 1},
}


class Runtime(NamedTuple):
    """`since` is the first version of `com.unity.ml-agents` that comes with it, or with one that reads the same."""

    name: str
    since: tuple[int, int]
    opsets: range
    operators: frozenset[str]
    ignored: _Ignored


# Sentis documents opsets 7 to 15. It reads 17 too, whose LayerNormalization is in its list of operators.
BARRACUDA_2 = Runtime("Barracuda 2", (2, 0), range(9, 10), OPERATORS, _IGNORED_BY_BARRACUDA_2)
BARRACUDA_3 = Runtime("Barracuda 3", (2, 3), range(9, 10), _BARRACUDA_3, _IGNORED_BY_BARRACUDA_3)
SENTIS = Runtime("Sentis", (3, 0), range(7, 18), _SENTIS, _IGNORED_BY_SENTIS)
INFERENCE_ENGINE = Runtime("Inference Engine", (4, 0), range(7, 18), _SENTIS | {"Mish"}, _IGNORED_BY_SENTIS)
RUNTIMES = (BARRACUDA_2, BARRACUDA_3, SENTIS, INFERENCE_ENGINE)


def runtime_of(package: str) -> Runtime:
    """For a version of `com.unity.ml-agents`. What is no version gets the newest runtime, which refuses least."""
    version = version_numbers(package)
    if not version:
        return RUNTIMES[-1]
    return next((each for each in reversed(RUNTIMES) if each.since <= version), RUNTIMES[0])


def graph_problems(model: onnx.ModelProto, runtime: Runtime) -> Iterator[str]:
    """What the runtime would refuse or compute wrongly. A problem is given once for each node that has it."""
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    if list(opsets) != [""] or opsets[""] not in runtime.opsets:
        used = " and ".join(f"{domain} {version}".strip() for domain, version in opsets.items())
        yield f"it uses opset {used}, and only opset 9 is read by every package"
    for node in model.graph.node:
        attributes = _attributes(node)
        if node.op_type not in runtime.operators:
            yield f"the operator {node.op_type} is not supported"
        elif node.op_type == "Softmax" and "axis" not in attributes:
            yield "a Softmax has no axis, and the runtimes assume different ones"
        for key, assumed in runtime.ignored.get(node.op_type, {}).items():
            given = attributes.get(key, assumed)
            values = given if isinstance(given, list) else [given]
            if any(value != assumed for value in values):
                yield f"the {key} of {node.op_type} would be ignored"
    if runtime in (BARRACUDA_2, BARRACUDA_3):
        yield from _barracuda_problems(model.graph)
    if runtime is SENTIS:
        yield from _merged_outputs(model.graph)


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def _barracuda_problems(graph: onnx.GraphProto) -> Iterator[str]:
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}  # Of the constants.
    makers = {name: node.op_type for node in graph.node for name in node.output}
    has_convolution = any(node.op_type in ("Conv", "ConvTranspose") for node in graph.node)
    for node in graph.node:
        kind, attributes = node.op_type, _attributes(node)
        if kind == "Constant" and "value" in attributes:
            shapes[node.output[0]] = list(attributes["value"].dims)
        elif kind == "Identity" and node.input[0] in shapes:
            shapes[node.output[0]] = shapes[node.input[0]]
        elif kind in ("Gemm", "Conv", "ConvTranspose") and node.input[1] not in shapes:
            yield f"a {kind} has weights that are not constant"
        elif kind == "Conv" and attributes.get("group", 1) > 1:
            if shapes[node.input[1]][:2] != [attributes["group"], 1]:
                yield "a Conv has groups, but not one for each input and output channel"
        elif kind == "InstanceNormalization" and makers.get(node.input[0]) == "Reshape":
            yield "GroupNorm is not supported"
        elif kind.startswith("Reduce") and not _reduces_rightly(attributes):
            yield f"a {kind} has no axes or, without keepdims, several that are not two positive ones in order"
        elif kind == "Transpose" and has_convolution and attributes.get("perm") in ([0, 2, 3, 1], [0, 3, 1, 2]):
            yield "a Transpose moves an image's channels, which is taken for a change of layout"


def _reduces_rightly(attributes: dict[str, Any]) -> bool:
    """Barracuda takes the axes one at a time, and lowers the later ones by 1 if it has dropped any."""
    axes = attributes.get("axes", [])
    if len(axes) > 1 and not attributes.get("keepdims", 1):
        return bool(len(axes) == 2 and 0 <= axes[0] < axes[1])
    return bool(axes)


def _merged_outputs(graph: onnx.GraphProto) -> Iterator[str]:
    """Sentis 2.1 merges nodes that do the same to the same inputs, and its import fails if two are outputs."""
    first: dict[tuple[object, ...], str] = {}
    merged: dict[str, str] = {}
    for node in graph.node:
        if not node.output or node.op_type.startswith(("Constant", "Random", "Multinomial")):
            continue
        inputs = [merged.get(name, name) for name in node.input]
        work = (node.op_type, *inputs, *(each.SerializeToString() for each in node.attribute))
        merged[node.output[0]] = first.setdefault(work, node.output[0])
    owners: dict[str, str] = {}
    for output in graph.output:
        owner = owners.setdefault(merged.get(output.name, output.name), output.name)
        if owner != output.name:
            yield f"the outputs {owner} and {output.name} are one value"
