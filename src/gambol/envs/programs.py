"""Finding, starting and stopping a game's program."""

import contextlib
import glob
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gambol.core.errors import InputError

log = logging.getLogger(__name__)

PROGRAM_SUFFIX = re.compile(r"\.(app|exe|x86_64|x86)$", re.IGNORECASE)
TIMEOUT = 60.0  # Seconds of silence, unless `env.timeout` says otherwise.
_TAIL_LINES = 15
# Its input is a pipe from this process, which closes however this process ends.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"

if sys.platform == "win32":
    import psutil

    from gambol.envs.windows_job import SUSPENDED, Job

    _APART: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | SUSPENDED}
else:
    _APART: dict[str, Any] = {"start_new_session": True}


def find_executable(name: str, platform: str = sys.platform) -> Path | None:
    """The program for a build's path, given with or without its extension."""
    given = os.path.expanduser(name.strip().rstrip("/\\") or name)  # noqa: PTH111 (Path's own can raise)
    bare = PROGRAM_SUFFIX.sub("", given)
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


class Process:
    """A running game. It has a process group of its own, so Ctrl-C reaches only the trainer."""

    def __init__(
        self,
        executable: Path,
        arguments: Sequence[str],
        console_file: Path,
        logs: Sequence[Path] = (),
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """`logs` are files that the game writes by itself, and `variables` are added to its environment."""
        self._logs = [*logs, console_file]
        self._watchdog: subprocess.Popen[bytes] | None = None
        log.debug(f"Starting {[str(executable), *arguments]}")
        console_file.parent.mkdir(parents=True, exist_ok=True)
        with console_file.open("wb") as console:
            try:
                self._process = subprocess.Popen(
                    [str(executable), *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=subprocess.STDOUT,
                    env={**os.environ, **(variables or {})},
                    **_APART,
                )
            except OSError as error:
                advice = "Build for this system."
                if isinstance(error, PermissionError):
                    advice = "Check that you may run it." if os.name == "nt" else "Make it executable: chmod +x."
                raise InputError(f"The build {executable} cannot be started: {error.strerror}. {advice}") from None
        if sys.platform == "win32":
            try:
                self._job = Job(self._process.pid)
                psutil.Process(self._process.pid).resume()
            except (OSError, psutil.Error) as error:
                self._process.kill()
                raise InputError(
                    f"Windows would not let Gambol manage {executable}: {error}. Check that no security software "
                    "blocks it."
                ) from None

    def end_with_us(self) -> None:
        """For a game that would play on by itself if this process were killed."""
        if sys.platform == "win32":  # Its job sees to that.
            return
        command = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self._process.pid)]
        quiet = subprocess.DEVNULL
        self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, **_APART)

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
            else:
                self._job.close()
            self._process.kill()
            if self._watchdog:  # Before the game's process id is free for another.
                with self._watchdog as watchdog:
                    watchdog.kill()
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
