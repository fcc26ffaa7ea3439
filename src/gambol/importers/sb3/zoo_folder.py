"""What the RL Zoo saves beside a model: its hyperparameters, and the arguments that it was trained with."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from gambol.config.yaml_reader import MAX_DEPTH
from gambol.core.errors import InputError

_LARGEST = 1 << 20


class _Loader(yaml.SafeLoader):
    """The Zoo dumps Python objects. They are read as the lists and mappings that they were made from."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # Nothing that is read has one, and they can multiply without end.
            self.get_event()  # type: ignore[no-untyped-call]
            return yaml.ScalarNode("tag:yaml.org,2002:str", "*")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def plain(self, kind: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            items = self.construct_sequence(node, deep=True)
            return dict(*items) if kind.endswith("collections.OrderedDict") else items
        return self.construct_mapping(node, deep=True) if isinstance(node, yaml.MappingNode) else kind


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.plain)


class ZooFolder(NamedTuple):
    path: Path
    hyperparameters: dict[str, Any]
    arguments: dict[str, Any]


def find_zoo_folder(archive: Path) -> ZooFolder | None:
    """The Zoo keeps a folder named after the task beside its models. On the Hub, the files lie beside the model."""
    beside = archive.parent
    inner = sorted(each.parent for each in beside.glob("*/args.yml") if beside.name.startswith(each.parent.name))
    for folder in (beside / archive.stem, *inner, beside):
        if (folder / "config.yml").is_file() and (folder / "args.yml").is_file():
            return ZooFolder(folder, _read(folder / "config.yml"), _read(folder / "args.yml"))
    return None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{path} is larger than the limit of {_LARGEST >> 20} MiB.")
        return dict(yaml.load(path.read_bytes(), _Loader))
    except InputError:
        raise
    except Exception as error:  # PyYAML raises many kinds for a value that does not fit its tag.
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not as the RL Zoo saves it ({cause:.200}). Restore it, or move it away.") from None
