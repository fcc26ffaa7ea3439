"""One entry's keys, each ticked off as it is read, so that whatever is left can be named."""

from typing import Any

from gambol.config.nodes import Node, Writer
from gambol.config.yaml_reader import parse_scalar


class Entry:
    def __init__(self, section: Node, out: Writer) -> None:
        self.section, self.out = section, out
        self._unread = dict(section.entries)
        self._parts: list[Entry] = []

    def __contains__(self, key: str) -> bool:
        return key in self.section.entries

    def take(self, key: str, default: Any = None) -> Node:
        self._unread.pop(key, None)
        return self.section.get(key, default)

    def part(self, section: Node) -> "Entry":
        """A section inside this one, whose leftovers count as this one's."""
        self._parts.append(Entry(section, self.out))
        return self._parts[-1]

    def set(self, key: str, value: Any) -> None:
        """A setting that follows from the entry as a whole."""
        self.out.put(key, self.section.like(value))

    def copy(self, **keys: str) -> None:
        """Carry over the keys that only change their name."""
        for theirs, ours in keys.items():
            if theirs in self:
                self.out.put(ours, self.take(theirs))

    def schedule(self, theirs: str, ours: str, end: float = 0.0) -> None:
        """`lin_3e-4` falls from 3e-4 to `end`."""
        if theirs not in self:
            return
        node = self.take(theirs)
        linear = isinstance(node.value, str) and node.value.startswith("lin_")
        self.out.put(ours, node.like(parse_scalar(node.value[4:])) if linear else node)
        self.out.put(f"{ours}_end", node.like(end if linear else None))

    def leftovers(self) -> list[Node]:
        return [*self._unread.values(), *(node for part in self._parts for node in part.leftovers())]


# SB3's algorithms, by the arguments that they take.
FAMILIES = {
    **dict.fromkeys(["ppo", "a2c", "trpo"], "on_policy"),
    **dict.fromkeys(["sac", "tqc", "td3", "ddpg", "crossq", "droq"], "actor_critic"),
    **dict.fromkeys(["dqn", "qrdqn"], "dqn"),
    "ars": "ars",
}
