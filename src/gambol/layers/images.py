"""The image encoders. Their layers are those that ML-Agents defines, so its settings and weights carry over."""

from typing import Literal, NamedTuple

from gambol.core.errors import InputError
from gambol.core.specs import SensorSpec
from gambol.layers.initializer import Initializer
from gambol.layers.operations import BodyOps, Value


class Step(NamedTuple):
    """One operation. `keep` notes its input, and the next `add` adds that back."""

    kind: Literal["conv", "pool", "swish", "keep", "add"]
    filters: int = 0
    kernel: int = 3
    stride: int = 1
    padding: int = 0
    is_activated: bool = False


def _plain(*layers: tuple[int, int, int]) -> list[Step]:
    return [Step("conv", *layer, is_activated=True) for layer in layers]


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


def image_encoder(ops: BodyOps[Value], x: Value, name: str, design: str, activation: str) -> Value:
    """[B, width], from [B, channels, height, width]."""
    kept = x
    count = 0
    for step in DESIGNS[design][1]:
        match step.kind:
            case "conv":
                own = activation if step.is_activated else "none"
                x = ops.conv(x, f"{name}.conv.{count}", step.stride, step.padding, own)
                count += 1
            case "pool":
                x = ops.max_pool(x, step.kernel, step.stride)
            case "swish":
                x = ops.activation(x, "swish")
            case "keep":
                kept = x
            case "add":
                x = ops.add(x, kept)
    return ops.linear(ops.flatten(x), f"{name}.dense", "relu" if design == "resnet" else activation)


def init_image_encoder(init: Initializer, name: str, design: str, shape: tuple[int, ...], width: int) -> None:
    channels, *sides = shape
    count = 0
    for step in DESIGNS[design][1]:
        if step.kind == "conv":
            bound = (channels * step.kernel**2) ** -0.5
            weight = init.rng.uniform(-bound, bound, (step.filters, channels, step.kernel, step.kernel))
            init.add_linear(f"{name}.conv.{count}", weight, init.rng.uniform(-bound, bound, step.filters))
            channels = step.filters
            count += 1
        if step.kind in ("conv", "pool"):
            sides = [(side + 2 * step.padding - step.kernel) // step.stride + 1 for side in sides]
    init.add_linear(f"{name}.dense", init.matrix((width, channels * sides[0] * sides[1]), "normal", 1.41))
