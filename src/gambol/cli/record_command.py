"""`gambol record`."""

import argparse
import contextlib
import tempfile
from pathlib import Path

from gambol.buffers.demonstrations.reading import encode, require_format
from gambol.cli.eval_command import read_setup
from gambol.cli.printing import messages_to_stderr
from gambol.core.errors import InputError
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.evaluation.player_sources import build_player
from gambol.evaluation.recording import record
from gambol.networks.devices import using_threads
from gambol.storage.files import write_for_user


def run(arguments: argparse.Namespace) -> None:
    path = Path(arguments.out).expanduser()
    require_format(path)
    if path.exists() and not arguments.force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    try:  # Check that the folder is writable before a person spends time playing.
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    if arguments.slow != 1 and not arguments.keyboard:
        raise InputError("--slow is for a person at the keyboard. Add --keyboard.")
    with messages_to_stderr(), using_threads(1), contextlib.ExitStack() as stack:
        setup = read_setup(arguments, unscripted=arguments.keyboard)
        if arguments.keyboard:
            setup = setup.for_person(arguments.slow)
        episodes = 1 if arguments.keyboard else arguments.episodes
        world, players = stack.enter_context(setup.opened(episodes))
        if arguments.keyboard:
            if not world.specs:
                world.reset(0)  # A game names its behaviours only once it has begun.
            names = list(world.specs)
            if arguments.behavior:
                names = [name for name in names if name == arguments.behavior]
            slowness = arguments.slow * setup.config.env.action_repeat
            for name in names:
                person = build_player("keyboard", name, world, slowness=slowness)
                players[name] = person
                if isinstance(person, KeyboardPlayer):
                    stack.callback(person.close)
        recording = record(world, players, arguments.behavior, arguments.episodes, setup.seed)
    path = write_for_user(path, encode(recording, path), replaceable=lambda _: arguments.force, or_beside=True)
    steps = len(recording.rewards)
    mean = recording.returns.mean()
    print(f"Wrote {len(recording)} episodes ({steps:,} steps, mean return {mean:.2f}) to {path}")
