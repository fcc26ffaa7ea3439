"""Godot plays on after an error in a script, and only prints it. That is usually why a game does not learn."""

import contextlib
import re
from pathlib import Path

_SCRIPT_ERROR = re.compile(rb"^SCRIPT ERROR: (.*)\n\s*at: (.*)\n", re.MULTILINE)
_OVERLAP, _MOST_AT_ONCE = 2000, 1 << 20  # Bytes.


class GameLog:
    """The file that one game prints to.

    Attributes:
        first_error: the message and its place, once one has been seen.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.first_error = ""
        self._read_to = 0

    def find_first_error(self) -> bool:
        """In what has been written since the last call. It is true only once."""
        if self.first_error:
            return False
        with contextlib.suppress(OSError), self.file.open("rb") as stream:
            stream.seek(max(self._read_to - _OVERLAP, 0))
            found = _SCRIPT_ERROR.search(stream.read(_MOST_AT_ONCE))
            self._read_to = stream.tell()
            if found:
                text = b"%s, at %s" % (found[1].strip().rstrip(b"."), found[2].strip())
                self.first_error = "".join(filter(str.isprintable, text.decode(errors="replace")))[:500]
        return bool(self.first_error)
