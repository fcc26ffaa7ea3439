"""The `gambol` command: choosing the subcommand, and turning failures into messages and exit codes."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from gambol.cli.arguments import build_parser
from gambol.core.errors import GambolError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console that lacks a character must not end a run, and a pipe should see lines as they come.
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    arguments = build_parser().parse_args(argv)
    try:
        # Each command imports only what it needs, so that the quick ones stay quick.
        code: int | None = importlib.import_module(f"gambol.cli.{arguments.command}_command").run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again at exit.
        return 1
    except (GambolError, OSError, MemoryError) as error:
        if arguments.debug:
            import traceback

            traceback.print_exc()
        print(f"error: {_describe(error)}", file=sys.stderr)
        return error.exit_code if isinstance(error, GambolError) else 1
    return code or 0


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}). Lower learner.buffer_size or --num-envs."
    if isinstance(error, OSError):
        return f"{error}. Check that the disk has space, and that you may write there."
    return str(error)
