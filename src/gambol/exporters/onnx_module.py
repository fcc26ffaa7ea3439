"""Embeds a custom encoder in a model. Only this part uses torch's exporter, so Unity may not accept it."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import onnx.compose
import torch
from torch import Tensor, nn

from gambol.exporters.onnx_builder import BATCH, OPSET, GraphBuilder
from gambol.exporters.onnx_ops import Node
from gambol.exporters.onnx_shapes import fix_reshapes

_NEWER_OPSET = 17
# Remembered, since the exporter prints its whole graph when it fails. One class may need either opset.
_TOO_NEW: set[tuple[object, ...]] = set()


def embed_module(
    graph: GraphBuilder, module: nn.Module, parts: Sequence[Node], arguments: Mapping[str, object]
) -> Node:
    """`arguments` are the keywords that the module was made with."""
    form = (type(module), repr(arguments), *(part.shape for part in parts))
    module = copy.deepcopy(module).cpu()
    examples = tuple(torch.zeros(2, *part.shape) for part in parts)
    try:
        model = _export(module, examples, _NEWER_OPSET if form in _TOO_NEW else OPSET)
    except Exception:  # It uses an operator that came later. The exporter raises many kinds for that.
        _TOO_NEW.add(form)
        model = _export(module, examples, _NEWER_OPSET)
    fix_reshapes(model)
    inputs = {f"own/in_{index}": part.name for index, part in enumerate(parts)}
    with torch.no_grad():
        width = module(*examples).shape[1]
    return Node(graph.embed(onnx.compose.add_prefix(model, "own/"), inputs, width), (width,))


def _export(module: nn.Module, examples: tuple[Tensor, ...], opset: int) -> onnx.ModelProto:
    names = [f"in_{index}" for index in range(len(examples))]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(each.clone() for each in examples),
            file,  # type: ignore[arg-type]
            input_names=names,
            output_names=["out"],
            dynamic_axes={name: {0: BATCH} for name in (*names, "out")},
            opset_version=opset,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
