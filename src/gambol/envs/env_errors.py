"""Errors that attribute a failure to the user's environment."""

import contextlib
import traceback
from collections.abc import Callable
from pathlib import Path

from gambol.core.errors import GambolError, WorldError
from gambol.core.spaces import SpaceError


class EnvCrashed(WorldError):
    """The environment's own code raised, or its worker died or hung, so restarting it may help."""


def misfit(who: str, error: SpaceError) -> WorldError:
    """The error for an environment whose data does not match its declared spaces."""
    return WorldError(f"{who}: {error}. Make the two agree; `gambol inspect ENV` finds such faults.")


class blaming:
    """Report whatever goes wrong inside as the fault of an environment. One of these can be entered many times."""

    def __init__(self, who: Callable[[], str]) -> None:
        self._who = who

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            return
        if isinstance(error, SpaceError):
            raise misfit(self._who(), error) from error
        if isinstance(error, GambolError) or not isinstance(error, Exception):
            return
        # Only the user's frames: ours say nothing about the fault.
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
        where = "".join(traceback.format_list(frames))
        raise EnvCrashed(f"{self._who()} raised {type(error).__name__}: {error}\n{where}".rstrip()) from error


def _is_ours(filename: str) -> bool:
    return filename == contextlib.__file__ or Path(filename).is_relative_to(Path(__file__).parent)
