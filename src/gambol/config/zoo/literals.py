"""The Python expressions in Zoo files, such as `dict(net_arch=[64, 64], activation_fn=nn.ReLU)`.

They are parsed, and never evaluated. A dotted name becomes its last part, as text.
"""

import ast
from typing import Any

from gambol.config.layers import Origin
from gambol.config.nodes import Node
from gambol.core.errors import InputError

_LONGEST = 10_000
_LARGEST_INTEGER = 10**40


def parse_section(node: Node) -> Node:
    """A section of settings, whether it was written as YAML or as Python."""
    if not isinstance(node.value, str):
        return node
    if len(node.value) > _LONGEST:
        raise node.fail(f"is longer than the limit of {_LONGEST:,} characters")
    try:
        return _convert(ast.parse(node.value.strip(), mode="eval").body, node.origin)
    except InputError:
        raise
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        raise node.fail("is not a whole Python expression. Check its brackets, commas and quotes") from None


def _convert(tree: ast.expr, origin: Origin) -> Node:
    def entry(key: Any, value: ast.expr) -> tuple[str, Node]:
        return str(key), _convert(value, Origin(origin.place, f"{origin.key}.{key}"))

    value: Any
    match tree:
        case ast.Constant(value=str() | int() | float() | None as value):
            pass
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            value = -number
        case ast.Name(id=value) | ast.Attribute(attr=value) if _is_dotted_name(tree):
            pass
        case ast.List(elts=items) | ast.Tuple(elts=items):
            value = [_convert(item, origin) for item in items]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=pairs) if all(pair.arg for pair in pairs):
            value = dict(entry(pair.arg, pair.value) for pair in pairs)
        case ast.Dict(keys=keys, values=items) if all(isinstance(key, ast.Constant) for key in keys):
            value = dict(entry(getattr(key, "value", None), item) for key, item in zip(keys, items, strict=True))
        case _:
            raise Node(None, origin).fail(
                f"holds code ({ast.unparse(tree):.60}), which is never run. Use only plain values and names"
            )
    if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:  # Python's may be too large for a float, or to print.
        raise Node(None, origin).fail("is a number of over 40 digits. Write a smaller one")
    return Node(value, origin)


def _is_dotted_name(tree: ast.expr) -> bool:
    while isinstance(tree, ast.Attribute):
        tree = tree.value
    return isinstance(tree, ast.Name)
