"""Embeds a custom encoder in a model. Only this part uses torch's exporter, so Unity may not accept it."""

import copy
import io
import warnings
from collections.abc import Sequence

import onnx
import onnx.compose
import torch

from gambol.exporters.onnx_builder import BATCH, OPSET, GraphBuilder
from gambol.networks.encoders import OwnEncoder

_NEWER_OPSET = 17
_TOO_NEW: set[type] = set()  # Remembered, since the exporter prints its whole graph when it fails.


def embed_module(graph: GraphBuilder, encoder: OwnEncoder, parts: Sequence[str]) -> str:
    try:
        model = _export(encoder, _NEWER_OPSET if type(encoder.module) in _TOO_NEW else OPSET)
    except Exception:  # It uses an operator that came later. The exporter raises many kinds for that.
        _TOO_NEW.add(type(encoder.module))
        model = _export(encoder, _NEWER_OPSET)
    inputs = {f"own/in_{index}": part for index, part in enumerate(parts)}
    return graph.embed(onnx.compose.add_prefix(model, "own/"), inputs, encoder.width)


def _export(encoder: OwnEncoder, opset: int) -> onnx.ModelProto:
    names = [f"in_{index}" for index in range(len(encoder.shapes))]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(encoder.module).cpu(),
            tuple(torch.zeros(2, *shape) for shape in encoder.shapes),
            file,  # type: ignore[arg-type]
            input_names=names,
            output_names=["out"],
            dynamic_axes={name: {0: BATCH} for name in (*names, "out")},
            opset_version=opset,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
