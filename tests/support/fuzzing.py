"""Tries variants of a parser's samples. It runs in a child process, which a fault may end."""

import faulthandler
import logging
import os
import random
import sys
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from gambol.core.errors import GambolError

from support.mutators import Mutator, written
from support.parsers import PARSERS

HANG_SECONDS = 120  # For 100 inputs, which usually take under a second. Each new timer costs a thread.
SPARE_BYTES = 512 << 20  # For inputs of some kilobytes.


@dataclass
class Outcome:
    """`faults` has the first traceback from each line that raised something other than a refusal."""

    read: int = 0
    refused: int = 0
    faults: dict[str, str] = field(default_factory=dict)


def fuzz(name, count, folder):
    """Input number N of a parser is always the same, so a fault comes back on the next run."""
    os.chdir(folder)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    parser = PARSERS[name]
    _cap_memory(None)
    samples = parser.samples()
    for sample in samples:
        parser.read(*written(sample))
    _cap_memory(SPARE_BYTES)
    rng = random.Random(name)
    mutators = [Mutator(sample, rng) for sample in samples]
    outcome = Outcome()
    for number in range(count):
        parts = rng.choice(mutators).variant()
        if number % 100 == 0:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            parser.read(*parts)
            outcome.read += 1
        except Exception as error:
            if _is_refusal(error):
                outcome.refused += 1
            else:
                outcome.faults.setdefault(_place(error), f"Input {number}: {traceback.format_exc(-6)}")
    faulthandler.cancel_dump_traceback_later()
    return outcome


def _is_refusal(error):
    """A parser that catches everything must not hide that it ran out of memory."""
    cause = error
    while cause:
        if isinstance(cause, MemoryError):
            source = Path(traceback.extract_tb(cause.__traceback__)[-1].filename)
            if source.name != "ast.py":  # Python's own parser raises this for deep nesting.
                return False
        cause = cause.__context__
    return isinstance(error, GambolError)


def _place(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "gambol" in Path(frame.filename).parts] or frames
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"


def _cap_memory(spare):
    """Allow this many bytes more than are mapped now, or with None any. Only Linux enforces such a limit."""
    if sys.platform != "linux":
        return
    import resource

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    most = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (most if spare is None else mapped + spare, most))
