"""`gambol init`."""

import argparse
import contextlib
from collections import defaultdict
from itertools import islice
from pathlib import Path

from gambol.cli.printing import messages_to_stderr
from gambol.cli.request import flag_layers
from gambol.config.resolve import Request
from gambol.config.starter import starter_config
from gambol.core.errors import InputError, WorldError
from gambol.core.seeds import generator
from gambol.core.teams import teams_in
from gambol.core.world import World
from gambol.envs.choosing import engine_for
from gambol.envs.godot.install import addon_files
from gambol.evaluation.play import play
from gambol.policy.players import RandomPlayer
from gambol.storage.files import write_for_user
from gambol.training.configuring import review, with_engines_flags

_TICKS = 200  # Some agents appear only after the start.


def run(arguments: argparse.Namespace) -> None:
    if arguments.addon:
        _install_addon(arguments)
    else:
        _write_config(arguments)


def _install_addon(arguments: argparse.Namespace) -> None:
    if arguments.out or flag_layers(arguments):
        raise InputError("`init godot` takes only a project. For a config, use `gambol init --env PROJECT`.")
    project = arguments.project or "."
    with messages_to_stderr():
        written = [write_for_user(target, data, lambda _: arguments.force) for target, data in addon_files(project)]
    print(f"Installed the add-on in {written[0].parent}. Extend GambolAgent, as docs/godot.md shows.")


def _write_config(arguments: argparse.Namespace) -> None:
    out = Path(arguments.out or "gambol.yaml").expanduser()
    if out.exists() and not arguments.force:
        raise InputError(f"{out} exists already. Name another with --out, or replace it with --force.")
    with messages_to_stderr():
        resolved = with_engines_flags(Request([], flag_layers(arguments))).resolve([])
        review(resolved)
        with contextlib.closing(engine_for(resolved.config).open({})) as world:
            teams = _meet(world)
            specs = dict(world.specs)
        if not specs:
            raise WorldError("The game announced no behavior. Its agents must ask for decisions, and use the trainer.")
        env = resolved.config.env.model_dump(include={"id", "engine"}, exclude_none=True)
        write_for_user(out, starter_config(env, specs, teams, out.as_posix()).encode())
    print(f'Wrote {out}, for {", ".join(specs)}. To train: gambol train "{out.as_posix()}" --run-id first')


def _meet(world: World) -> dict[str, int]:
    """Play a little at random. Returns how many teams each behaviour had."""
    teams: dict[str, set[int]] = defaultdict(set)
    for tick in islice(play(world, lambda name: RandomPlayer(name, world.specs[name], generator(0, name)), 0), _TICKS):
        for name, played in tick.items():
            teams[name].update(teams_in(played.steps))
    return {name: len(each) for name, each in teams.items()}
