"""Finding and starting a Unity build."""

import re
from collections.abc import Sequence
from pathlib import Path

from gambol.core.errors import InputError
from gambol.envs.programs import PROGRAM_SUFFIX, Process, find_executable


def looks_like_path(name: str) -> bool:
    """Whether this could only be meant as a path. A Gymnasium id has at most one slash, after a plain word."""
    return bool(PROGRAM_SUFFIX.search(name.strip()) or re.search(r"^[A-Za-z]:[\\/]|^[./~]|\\|/.*/", name))


def require_executable(name: str) -> Path:
    if executable := find_executable(name):
        return executable
    raise InputError(
        f"There is no Unity build for this system at {name} (from {Path.cwd()}). Give the path of its .exe, "
        ".app or .x86_64 file, or use --env editor to train in the Editor. For Godot, give the folder of project.godot."
    )


def build_arguments(port: int, log_file: Path, *, graphics: bool, extra: Sequence[str]) -> list[str]:
    arguments = [] if graphics else ["-nographics", "-batchmode"]
    arguments += ["--mlagents-port", str(port)]
    if "-logfile" not in map(str.lower, extra):
        arguments += ["-logFile", str(log_file.absolute())]
    return [*arguments, *extra]


def start_build(executable: Path, arguments: Sequence[str], console_file: Path) -> Process:
    named = [arguments[index + 1] for index, each in enumerate(arguments[:-1]) if each.lower() == "-logfile"]
    return Process(executable, arguments, console_file, [*map(Path, named[-1:])])
