"""Errors that attribute a failure to the user's environment."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from gambol.core.errors import GambolError, WorldError
from gambol.core.spaces import SpaceError


class EnvCrashed(WorldError):
    """The environment's own code raised, or its worker died or hung, so restarting it may help."""


def misfit(who: str, error: SpaceError) -> WorldError:
    """The error for an environment whose data does not match its declared spaces."""
    return WorldError(f"{who}: {error}. Make the two agree; `gambol inspect ENV` finds such faults.")


@contextlib.contextmanager
def blaming(who: Callable[[], str]) -> Iterator[None]:
    """Report whatever goes wrong inside as the fault of an environment."""
    try:
        yield
    except SpaceError as error:
        raise misfit(who(), error) from error
    except GambolError:
        raise
    except Exception as error:
        # Only the user's frames: ours say nothing about the fault.
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
        where = "".join(traceback.format_list(frames))
        raise EnvCrashed(f"{who()} raised {type(error).__name__}: {error}\n{where}".rstrip()) from error


def _is_ours(filename: str) -> bool:
    return filename == contextlib.__file__ or Path(filename).is_relative_to(Path(__file__).parent)
