"""Finding, starting and stopping a Unity build."""

import contextlib
import glob
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gambol.core.errors import InputError

log = logging.getLogger(__name__)

_SUFFIX = re.compile(r"\.(app|exe|x86_64|x86)$", re.IGNORECASE)
_TAIL_LINES = 15


def looks_like_path(name: str) -> bool:
    """Whether this could only be meant as a path. A Gymnasium id has at most one slash, after a plain word."""
    return bool(_SUFFIX.search(name.strip()) or re.search(r"^[A-Za-z]:[\\/]|^[./~]|\\|/.*/", name))


def find_executable(name: str, platform: str = sys.platform) -> Path | None:
    """The program for a build's path, given with or without its extension."""
    given = os.path.expanduser(name.strip().rstrip("/\\") or name)  # noqa: PTH111 (Path's own can raise)
    bare = _SUFFIX.sub("", given)
    # A path is taken as it stands first, so that brackets in a folder's name are not read as a pattern.
    for stem in dict.fromkeys([glob.escape(bare), bare]):
        patterns = {
            "win32": [f"{stem}.exe", f"{stem}/*.exe", f"{stem}.cmd"],
            "darwin": [f"{stem}.app/Contents/MacOS/{Path(stem).name}", f"{stem}.app/Contents/MacOS/*"],
        }.get(platform, [f"{stem}.x86_64", f"{stem}.x86", f"{stem}/*.x86_64"])
        for pattern in [*patterns, stem]:
            for match in map(Path, sorted(glob.glob(pattern))):  # noqa: PTH207 (the pattern may be absolute)
                if match.is_file() and not match.name.startswith("UnityCrashHandler"):
                    return match.absolute()
    return None


def require_executable(name: str) -> Path:
    if executable := find_executable(name):
        return executable
    raise InputError(
        f"There is no Unity build for this system at {name} (from {Path.cwd()}). Give the path of its .exe, "
        ".app or .x86_64 file, or use --env editor to train in the Editor."
    )


def build_arguments(port: int, log_file: Path, *, graphics: bool, extra: Sequence[str]) -> list[str]:
    arguments = [] if graphics else ["-nographics", "-batchmode"]
    arguments += ["--mlagents-port", str(port)]
    if "-logfile" not in map(str.lower, extra):
        arguments += ["-logFile", str(log_file.absolute())]
    return [*arguments, *extra]


class Process:
    """A running build. It has a process group of its own, so Ctrl-C reaches only the trainer."""

    def __init__(self, executable: Path, arguments: Sequence[str], console_file: Path) -> None:
        named = [arguments[index + 1] for index, each in enumerate(arguments[:-1]) if each.lower() == "-logfile"]
        self._logs = [*map(Path, named[-1:]), console_file]
        log.debug(f"Starting {[str(executable), *arguments]}")
        console_file.parent.mkdir(parents=True, exist_ok=True)
        with console_file.open("wb") as console:
            try:
                self._process = subprocess.Popen(
                    [str(executable), *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except OSError as error:
                advice = "Build for this system."
                if isinstance(error, PermissionError):
                    advice = "Make it executable: chmod +x."
                raise InputError(f"The build {executable} cannot be started: {error.strerror}. {advice}") from None

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def stop(self, patience: float) -> None:
        """Wait `patience` seconds for it to exit, then kill it and anything that it started."""
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            elif self.exit_code is None:
                subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
            self._process.kill()
            self._process.wait()

    def report(self) -> str:
        """How it ended, and the end of its log."""
        state = "It was still running." if self.exit_code is None else f"Its exit code was {self.exit_code}."
        tails = ""
        for file in self._logs:
            with contextlib.suppress(OSError), file.open("rb") as stream:
                stream.seek(max(file.stat().st_size - 4096, 0))
                # Control characters in a log must not drive the user's terminal.
                text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", stream.read().decode(errors="replace"))
                lines = [line for line in text.splitlines() if line.strip()]
                if lines:
                    tails += f"\nThe end of {file}:" + "".join(f"\n  | {line}" for line in lines[-_TAIL_LINES:])
        return f"{state}{tails or ' It wrote no log.'}"
