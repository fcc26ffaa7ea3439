"""Joining the Ray cluster that a command names, with the files that its configs need."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gambol.config.schema import Config
from gambol.envs.programs import find_executable
from gambol.envs.workers.cluster import joined


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _is_here(text: str) -> bool:
    """Whether it names a file, a build or a module in the working directory."""
    module = text.partition(":")[0].partition(".")[0]
    with contextlib.suppress(OSError, ValueError):
        names = [text, *([module, f"{module}.py"] if ":" in text or "." in text else [])]
        found = any(each and Path(each).exists() for each in names) or bool(text and find_executable(text))
        return found and not Path(text).is_absolute()
    return False


def cluster_for(address: str, configs: Iterable[Config]) -> contextlib.AbstractContextManager[Any]:
    """The working directory is sent only if a config names something in it, since it may be anything."""
    configs = list(configs)
    named = {text for config in configs for text in _texts(config.model_dump(mode="json", exclude={"run", "tags"}))}
    return joined(
        address, upload=any(map(_is_here, named)), leave_out=sorted({each.run.results_dir for each in configs})
    )
