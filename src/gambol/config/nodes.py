"""A config file as a tree in which every value knows where it was written."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gambol.config.layers import Layer, Origin
from gambol.config.yaml_reader import KeyPath, parse_scalar
from gambol.core.errors import InputError, nearest, suggest


class Node(NamedTuple):
    """`value` is a dict of nodes, a list of nodes, or a scalar."""

    value: Any
    origin: Origin

    @staticmethod
    def of(layer: Layer) -> "Node":
        def build(value: Any, path: KeyPath, around: Origin) -> Node:
            origin = layer.origins.get(path) or Origin(around.place, f"{around.key}.{path[-1]}" if path else "")
            if isinstance(value, dict):
                value = {key: build(item, (*path, key), origin) for key, item in value.items()}
            elif isinstance(value, list):
                value = [build(item, (*path, index), origin) for index, item in enumerate(value)]
            return Node(value, origin)

        return build(layer.data, (), Origin("The config", ""))

    def fail(self, problem: str) -> InputError:
        return InputError(f"{self.origin.place}: {self.origin.key} {problem}{'' if problem.endswith('?') else '.'}")

    def like(self, value: Any) -> "Node":
        """Another value, attributed to the same place."""
        return Node(value, self.origin)

    @property
    def entries(self) -> dict[str, "Node"]:
        """Those that are not null. An empty heading has none."""
        if not isinstance(self.value, dict | None):
            raise self.fail("must be a section of `key: value` settings")
        return {key: node for key, node in (self.value or {}).items() if node.value is not None}

    @property
    def items(self) -> list["Node"]:
        if not isinstance(self.value, list | None):
            raise self.fail("must be a list")
        return self.value or []

    def get(self, key: str, default: Any = None) -> "Node":
        return self.entries.get(key) or Node(default, Origin(self.origin.place, f"{self.origin.key}.{key}".lstrip(".")))

    def require(self, key: str) -> "Node":
        if key not in self.entries:
            raise self.fail(f"needs {key}")
        return self.entries[key]

    def plain(self) -> Any:
        return _plain(self)

    def choice(self, *options: str) -> str:
        if self.value not in options:
            raise self.fail(f"cannot be {self.plain()!r}. {suggest(str(self.value), options).rstrip('.')}")
        return str(self.value)

    def whole(self, least: int = -(2**62), most: int = 2**62) -> int:
        """As in ML-Agents, a fraction is cut off. A number such as 1e20 stands for never, and becomes 2**62."""
        value = parse_scalar(self.value) if isinstance(self.value, str) else self.value
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
            raise self.fail(f"must be a whole number, but is {self.plain()!r}")
        value = min(value, 2**62)
        if not least <= value <= most:
            raise self.fail(f"must be {f'at least {least}' if value < least else f'at most {most}'}, but is {value}")
        return int(value)

    def flag(self) -> bool:
        value = parse_scalar(self.value) if isinstance(self.value, str) else self.value
        if value not in (True, False):
            raise self.fail(f"must be true or false, but is {self.plain()!r}")
        return bool(value)

    def over(self, base: "Node") -> "Node":
        """This merged over `base`, section by section."""
        if not (isinstance(self.value, dict) and isinstance(base.value, dict)):
            return self
        merged = {key: node.over(base.value[key]) if key in base.value else node for key, node in self.value.items()}
        return self.like(base.value | merged)


def _plain(value: Any) -> Any:
    value = value.value if isinstance(value, Node) else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value


@dataclass
class Writer:
    """Collects translated settings under `prefix`, and warnings."""

    layer: Layer = field(default_factory=Layer)
    prefix: KeyPath = ()

    def under(self, *path: str | int) -> "Writer":
        return Writer(self.layer, (*self.prefix, *path))

    def put(self, key: str, node: Node) -> None:
        self.layer.put((*self.prefix, *key.split(".")), node.plain(), node.origin)

    def copy(self, section: Node, keys: Mapping[str, str], *, whole: Collection[str] = ()) -> None:
        """Carry over the entries that only change their name. `keys` maps theirs to ours."""
        for key, node in section.entries.items():
            if key in keys:
                self.put(keys[key], node.like(node.whole()) if key in whole else node)

    def warn(self, node: Node, problem: str) -> None:
        if (warning := f"{node.origin.place}: {node.origin.key} {problem}") not in self.layer.warnings:
            self.layer.warnings.append(warning)

    def allow(self, section: Node, known: Collection[str], *, lenient: bool = False) -> None:
        """Other keys are errors, or warnings in the `lenient` sections where ML-Agents ignores them."""
        for key, node in (section.entries | (section.value or {})).items():
            if key in known:
                continue
            if not lenient:
                raise InputError(f"{node.origin.place}: unknown key {node.origin.key!r}. {suggest(key, known)}")
            match = nearest(key, known)
            self.warn(
                node, "is unknown and has no effect, as in ML-Agents." + (f" Did you mean {match!r}?" if match else "")
            )
