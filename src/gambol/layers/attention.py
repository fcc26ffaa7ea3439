"""Self-attention over lists of entities, whose order and number do not matter. A row of zeros is absent."""

import math
from collections.abc import Sequence

from gambol.layers.initializer import Initializer
from gambol.layers.operations import BodyOps, Value

WIDTH, HEADS = 128, 4
_ABSENT_BELOW = 0.01  # Of a row's squared length.


def entity_attention(ops: BodyOps[Value], own: Value | None, lists: Sequence[Value], name: str) -> Value:
    """[B, WIDTH], from [B, entities, n] for each list. Each entity is read beside `own`, the other encodings."""
    if own is not None:
        own = ops.linear(own, f"{name}.own", "swish")
    embedded = []
    for index, entities in enumerate(lists):
        if own is None:
            embedded.append(ops.linear(entities, f"{name}.embedding.{index}", "swish"))
        else:
            embedded.append(ops.linear_beside(own, entities, f"{name}.embedding.{index}", "swish"))
    present = ops.concat([ops.presence(entities, _ABSENT_BELOW) for entities in lists])
    x = ops.layer_norm(ops.concat(embedded))
    query, key, value = (ops.linear(x, f"{name}.{role}") for role in ("query", "key", "value"))
    attended = ops.linear(ops.attend(query, key, value, present, HEADS), f"{name}.output")
    return ops.mean_of_present(ops.layer_norm(ops.add(attended, x)), present)


def init_entity_attention(init: Initializer, name: str, own_width: int, entity_widths: Sequence[int]) -> int:
    """Returns the width of its output."""

    def add(role: str, inputs: int) -> None:
        init.add_linear(f"{name}.{role}", init.rng.normal(0, math.sqrt(0.125 / WIDTH), (WIDTH, inputs)))

    if own_width:
        add("own", own_width)
    for index, width in enumerate(entity_widths):
        add(f"embedding.{index}", width + WIDTH * bool(own_width))
    for role in ("query", "key", "value", "output"):
        add(role, WIDTH)
    return WIDTH
