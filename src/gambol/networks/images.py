"""The image encoders. Their layers are those that ML-Agents defines, so its settings and weights carry over."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.core.errors import InputError
from gambol.core.specs import SensorSpec
from gambol.networks.dense import Dense, initial_weights


class Step(NamedTuple):
    """One operation. `keep` notes its input, and the next `add` adds that back."""

    kind: Literal["conv", "pool", "leaky_relu", "swish", "keep", "add"]
    filters: int = 0
    kernel: int = 3
    stride: int = 1
    padding: int = 0


def _plain(*layers: tuple[int, int, int]) -> list[Step]:
    return [step for layer in layers for step in (Step("conv", *layer), Step("leaky_relu"))]


def _stage(filters: int) -> list[Step]:
    convolve = Step("conv", filters, padding=1)
    block = [Step("keep"), Step("swish"), convolve, Step("swish"), convolve, Step("add")]
    return [convolve, Step("pool", stride=2), *block, *block]


# Each with the shortest side that it can take.
DESIGNS = {
    "nature_cnn": (36, _plain((32, 8, 4), (64, 4, 2), (64, 3, 1))),
    "simple": (20, _plain((16, 8, 4), (32, 4, 2))),
    "resnet": (15, [*_stage(16), *_stage(32), *_stage(32), Step("swish")]),
    "match3": (5, _plain((35, 3, 1), (144, 3, 1))),
    "fully_connected": (1, []),
}


def design_for(sensor: SensorSpec, asked: str) -> str:
    """The name of a design, or `flatten`."""
    side = min(sensor.shape[1:])
    if asked == "auto":
        return next((name for name in ("nature_cnn", "simple") if side >= DESIGNS[name][0]), "flatten")
    if asked != "flatten" and side < DESIGNS[asked][0]:
        fitting = ", ".join(name for name, (shortest, _) in DESIGNS.items() if side >= shortest)
        raise InputError(
            f"Sensor {sensor.name!r} is {sensor.shape[1]} by {sensor.shape[2]}, and the {asked} encoder needs at least "
            f"{DESIGNS[asked][0]} a side. Set network.image_encoder (vis_encode_type) to one of: {fitting}."
        )
    return asked


class ImageEncoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], design: str, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.steps = DESIGNS[design][1]
        self.convolutions: list[tuple[nn.Parameter, nn.Parameter]] = []
        channels, *sides = shape
        for step in self.steps:
            if step.kind == "conv":
                bound = (channels * step.kernel**2) ** -0.5
                shapes = {"weight": (step.filters, channels, step.kernel, step.kernel), "bias": (step.filters,)}
                weight, bias = (
                    nn.Parameter(torch.tensor(rng.uniform(-bound, bound, each)).float()) for each in shapes.values()
                )
                for name, parameter in zip(shapes, (weight, bias), strict=True):
                    self.register_parameter(f"{name}{len(self.convolutions)}", parameter)
                self.convolutions.append((weight, bias))
                channels = step.filters
            if step.kind in ("conv", "pool"):
                sides = [(side + 2 * step.padding - step.kernel) // step.stride + 1 for side in sides]
        weights = initial_weights((width, channels * sides[0] * sides[1]), "normal", 1.41, rng)
        self.dense = Dense([weights], "relu" if design == "resnet" else "leaky_relu")

    def forward(self, x: Tensor) -> Tensor:
        """[B, width], from [B, channels, height, width]."""
        convolutions, kept = iter(self.convolutions), x
        for step in self.steps:
            match step.kind:
                case "conv":
                    x = functional.conv2d(x, *next(convolutions), step.stride, step.padding)
                case "pool":
                    x = functional.max_pool2d(x, step.kernel, step.stride)
                case "leaky_relu":
                    x = functional.leaky_relu_(x)
                case "swish":
                    x = functional.silu(x)
                case "keep":
                    kept = x
                case "add":
                    x = x + kept
        return self.dense.forward(x.flatten(1))
