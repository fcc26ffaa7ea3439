"""Expected failures. Each message names the cause and the cure."""

import difflib
from collections.abc import Iterable


class GambolError(Exception):
    """The base class of the failures that Gambol expects. Its message names the cause and the cure.

    Attributes:
        exit_code: what the `gambol` command exits with after this error, which is 1.
    """

    exit_code = 1


class InputError(GambolError, ValueError):
    """A config, flag, file or argument is wrong. It is a `ValueError` too.

    Attributes:
        exit_code: what the `gambol` command exits with after this error, which is 2.
    """

    exit_code = 2


class WorldError(GambolError):
    """The simulator failed, or sent something that cannot be learned from."""


class DivergedError(GambolError):
    """Learning has broken down, and cannot go on from where it stands."""


class DamagedError(GambolError):
    """A stored file is incomplete or does not match its checksum."""


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` is most likely a misspelling of."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = sorted(known)
    if match := nearest(name, names):
        return f"Did you mean {match!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:24])}{', ...' if len(names) > 24 else ''}."
