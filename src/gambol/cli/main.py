"""The `gambol` command: choosing the subcommand, and turning failures into messages and exit codes."""

import contextlib
import gc
import importlib
import io
import os
import sys
from collections.abc import Iterator, Sequence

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
        with contextlib.ExitStack() as stack:
            if getattr(arguments, "json", False):
                stack.enter_context(_reserved_stdout(until_exit=argv is None))
            command = importlib.import_module(f"gambol.cli.{arguments.command}_command")
            if argv is None:
                gc.freeze()  # Torch's modules last as long as the process, and each full collection would walk them.
            code: int | None = command.run(arguments)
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


@contextlib.contextmanager
def _reserved_stdout(*, until_exit: bool) -> Iterator[None]:
    """Leave `sys.stdout` as the only way to standard output. Native code and child processes get standard error.

    C flushes its own buffer when the process exits, and so a real command keeps it that way `until_exit`.
    """
    original = sys.stdout
    original.flush()
    with open(os.dup(1), "w", encoding="utf-8") as reserved:  # noqa: PTH123 (a descriptor)
        os.dup2(2, 1)
        if original is sys.__stdout__:
            sys.stdout = reserved
        try:
            yield
        finally:
            sys.stdout = original
            if not until_exit:
                original.flush()
                os.dup2(reserved.fileno(), 1)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}). Lower learner.buffer_size, learner.batch_size or --num-envs."
    if isinstance(error, OSError):
        from gambol.storage.files import cure_for

        return f"{error}. {cure_for(error)}"
    return str(error)
