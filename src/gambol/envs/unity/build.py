"""Finding and starting a Unity build."""

import os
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
    return Process(executable, arguments, console_file, [*map(Path, named[-1:])], _past_any_proxy())


def _past_any_proxy() -> dict[str, str]:
    """The game's gRPC would send even `localhost` to a proxy. Of these two lists, it reads the first that is set."""
    name = "no_grpc_proxy" if "no_grpc_proxy" in os.environ else "no_proxy"
    listed = os.environ.get(name, os.environ.get(name.upper()))
    return {name.upper() if os.name == "nt" else name: f"{listed},localhost" if listed else "localhost"}
