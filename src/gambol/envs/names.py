"""Telling what kind of environment a name stands for, while importing as little as possible."""

from pathlib import Path

from gambol.envs.unity.build import find_executable, looks_like_path

EDITOR = "editor"


def is_arena(name: str | None) -> bool:
    return name is not None and name.startswith("arena/")


def is_unity(name: str | None) -> bool:
    """A build is tried first, so that `C:\\Games\\Ball` is never read as module:callable."""
    if name is None or name == EDITOR or find_executable(name) or looks_like_path(name):
        return True
    # What is left is an id or a build that is not there: a folder of that name tells them apart.
    if "/" not in name or is_arena(name) or ":" in name or not Path(name).parent.is_dir():
        return False
    from gambol.envs.gymnasium.maker import find_spec

    return not find_spec(name)
