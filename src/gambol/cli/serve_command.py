"""`gambol serve`."""

import argparse
import logging
import os
import re
import shlex
import sys
from pathlib import Path

from gambol.config.layers import assignment_layer
from gambol.core.errors import InputError
from gambol.core.world import World
from gambol.envs.arenas import make_arena
from gambol.envs.unity.player import play_for_trainer
from gambol.metrics.console import console_output

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    layers = [*map(assignment_layer, arguments.set)]
    settings = {key: value for layer in layers for key, value in layer.data.items()}
    if len(make_arena(arguments.arena, 1, settings).specs) > 1 and arguments.behavior:
        raise InputError(f"{arguments.arena} has several behaviors, so --behavior cannot name them. Leave it out.")
    if arguments.make_build:
        print(f"Wrote {_write_launcher(arguments)}. Give it to a trainer as a build, with --env.")
        return

    def open_world(areas_asked: int) -> World:
        # As a scene's replicator does; but 1 is also what a trainer sends when it was not asked.
        return make_arena(arguments.arena, areas_asked if areas_asked > 1 else arguments.areas, settings)

    file = arguments.log_file
    with console_output(logging.FileHandler(file, "w", "utf-8") if file else logging.StreamHandler(sys.stdout)):
        log.info(f"Playing {arguments.arena} for the trainer on port {arguments.port}.")
        decisions = play_for_trainer(open_world, arguments.port, patience=arguments.wait, rename=arguments.behavior)
        log.info(f"The trainer has left, after {decisions:,} decisions.")


def _quoted_for_cmd(argument: str) -> str:
    """Outside quotes, cmd.exe would act on `&`, `|`, `<`, `>` and `^`. A doubled quote stays inside them."""
    if re.search(r"[\r\n]", argument):
        raise InputError(f"{argument!r} has a line break, which a .cmd file cannot hold. Put it on one line.")
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", argument)
    return '"' + escaped.replace('"', '""').replace("%", "%%") + '"'


def _is_launcher(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size >= 9999:
        return False
    return b"gambol serve" in path.read_bytes().replace(b'"', b"")  # A .cmd file quotes each word.


def _write_launcher(arguments: argparse.Namespace) -> Path:
    command = [sys.executable, "-m", "gambol", "serve", arguments.arena]
    for flag, value in (
        ("--port", arguments.port),  # A trainer's own comes later, and wins.
        ("--wait", arguments.wait),
        ("--areas", arguments.areas),
        ("--behavior", arguments.behavior),
        *(("--set", each) for each in arguments.set),
    ):
        command += [] if value is None else [f"{flag}={value}"]
    if os.name == "nt":
        suffix, text = ".cmd", f"@chcp 65001 >nul\n@{' '.join(map(_quoted_for_cmd, command))} %*\n"
    else:
        suffix, text = ".x86_64" if sys.platform == "linux" else "", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
    path = Path(arguments.make_build.removesuffix(suffix) + suffix).expanduser()
    if path.exists() and not _is_launcher(path):
        raise InputError(f"{path} exists, and is not a launcher that `gambol serve` wrote. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    path.chmod(0o755)
    return path
