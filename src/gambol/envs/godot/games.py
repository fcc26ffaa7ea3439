"""Recognising a Godot project or an exported game, and finding the engine that runs it."""

import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from gambol.core.errors import InputError
from gambol.envs.programs import find_executable

PROJECT_FILE = "project.godot"
_SCENE_SUFFIXES = (".tscn", ".scn")
_PACK_SIGNATURE = b"GDPC"  # An executable with its pack embedded ends with this.
_CONSOLE_WRAPPER = ".console.exe"  # A small program in a Windows export, which starts the game beside it.


class Game(NamedTuple):
    """What to start. `project` is its folder, unless it has been exported."""

    program: Path
    arguments: tuple[str, ...] = ()
    project: Path | None = None


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name.strip()))  # noqa: PTH111 (Path's own can raise)


def find_project(name: str) -> Path | None:
    path = _path(name)
    folder = path.parent if path.name == PROJECT_FILE else path
    return folder.absolute() if os.path.isfile(folder / PROJECT_FILE) else None  # noqa: PTH113 (likewise)


def _is_pack(name: str) -> bool:
    return _path(name).suffix.lower() == ".pck"


def _is_exported(program: Path) -> bool:
    """Whether it has a pack where Godot looks: beside it, in its macOS bundle, or embedded."""
    if program.name.endswith(_CONSOLE_WRAPPER):
        program = program.with_name(f"{program.name.removesuffix(_CONSOLE_WRAPPER)}.exe")
    folders = (program.parent, program.parent.parent / "Resources")
    if any((folder / f"{name}.pck").is_file() for folder in folders for name in (program.stem, program.name)):
        return True
    with contextlib.suppress(OSError), program.open("rb") as file:
        file.seek(-len(_PACK_SIGNATURE), os.SEEK_END)
        return file.read() == _PACK_SIGNATURE
    return False


def is_game(name: str) -> bool:
    if find_project(name) or _path(name).suffix.lower() in (".pck", ".godot", *_SCENE_SUFFIXES):
        return True
    program = find_executable(name)
    return program is not None and _is_exported(program)


def find_engine(stated: str | None) -> Path:
    for source, name in (("godot.executable", stated), ("The GODOT variable", os.environ.get("GODOT"))):
        if not name:
            continue
        name = name.strip().strip('"')  # As `set GODOT="..."` leaves it on Windows.
        if found := shutil.which(name) or find_executable(name):
            return Path(found).absolute()
        raise InputError(f"{source} is {name}, and there is no program there. Give the path of the Godot 4 engine.")
    if (
        found := shutil.which("godot")
        or shutil.which("godot4")
        or shutil.which("godot", path=Path(sys.executable).parent)
    ):
        return Path(found)
    raise InputError(
        "A project needs the Godot 4 engine, and there is no `godot` on the PATH. Give its path in the GODOT variable, "
        "or with --set godot.executable=PATH. Or use --env godot, and press Play in the editor."
    )


def find_game(name: str, engine: str | None) -> Game:
    if project := find_project(name):
        return Game(find_engine(engine), ("--path", str(project)), project)
    if _is_pack(name) and _path(name).is_file():
        return Game(find_engine(engine), ("--main-pack", str(_path(name).absolute())))
    if _path(name).suffix.lower() in _SCENE_SUFFIXES:
        raise InputError(f"{name} is a scene. Give the project's folder, and add --set godot.scene=res://SCENE.tscn.")
    if program := find_executable(name):
        return Game(program)
    raise InputError(
        f"There is no Godot game for this system at {name} (from {Path.cwd()}). Give an exported game, or a folder "
        f"with {PROJECT_FILE}, or use --env godot to train in the editor."
    )
