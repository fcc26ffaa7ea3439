"""Putting our add-on into a project."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from gambol.core.errors import InputError
from gambol.envs.godot.games import PROJECT_FILE, find_project


def addon_files(project: str) -> Iterator[tuple[Path, bytes]]:
    """Each file's place in the project, and its contents."""
    folder = find_project(project)
    if folder is None:
        raise InputError(f"There is no {PROJECT_FILE} in {project}. Give the folder of a Godot 4 project.")
    for file in sorted(files(__package__).joinpath("addon").iterdir(), key=lambda each: each.name):
        yield folder / "addons" / "gambol" / file.name, file.read_bytes()
