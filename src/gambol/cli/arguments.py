"""Every command's arguments. argparse, because `mlagents-learn` users rely on its prefix matching."""

import argparse
from typing import Any, NamedTuple, NoReturn

from gambol.core.errors import nearest
from gambol.core.version import VERSION


class Flag(NamedTuple):
    """A flag that stands for one setting."""

    name: str
    key: str
    metavar: str
    help: str


SETTING_FLAGS = (
    Flag("--env", "env.id", "ENV", "an arena, a Gymnasium id or module:callable"),
    Flag("--algo", "algo", "ALGO", "the algorithm (default: ppo)"),
    Flag("--steps", "steps", "N", "length of training and of its schedules, in agent decisions"),
    Flag("--seed", "seed", "N", "makes the run repeatable (default: picked and recorded)"),
    Flag("--num-envs", "env.num_envs", "N", "copies of the environment"),
    Flag("--workers", "env.workers", "N", "processes to step them in (default: 0, the trainer's own)"),
    Flag("--run-id", "run.id", "ID", "the run's name (default: ppo)"),
    Flag("--results-dir", "run.results_dir", "DIR", "where runs are kept (default: results)"),
    Flag("--initialize-from", "run.initialize_from", "ID", "start from another run's weights, at step 0"),
    Flag("--checkpoint-every", "checkpoints.every", "N", "steps between checkpoints"),
    Flag("--device", "device", "DEVICE", "auto, cpu, cuda or mps"),
)


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, extra = super().parse_known_args(args, namespace)
        flags = [flag for action in self._actions for flag in action.option_strings]
        if extra:
            match = nearest(extra[0].partition("=")[0], flags) if extra[0].startswith("-") else None
            self.error(f"unknown argument {extra[0]}." + (f" Did you mean {match}?" if match else ""))
        return parsed, extra

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n`{self.prog} --help` lists what it takes.\n")


def _whole(text: str, least: int) -> int:
    try:
        number = int(text) if text.isdecimal() else float(text)
        if number >= least and number == int(number):
            return int(number)
    except (ValueError, OverflowError):
        pass
    raise argparse.ArgumentTypeError(f"must be a whole number, {least} or more, but is {text!r}")


def _natural(text: str) -> int:
    return _whole(text, 0)


def _count(text: str) -> int:
    return _whole(text, 1)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", metavar="CONFIG", help="a YAML file (default: the task's preset)")
    for flag in SETTING_FLAGS:
        parser.add_argument(flag.name, dest=flag.key, metavar=flag.metavar, help=flag.help)
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting that `gambol check` shows"
    )


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, such as results/ppo")
    parser.add_argument("--checkpoint", default="latest", metavar="WHICH", help="latest (default), best or a step")
    parser.add_argument("--behavior", metavar="NAME", help="only this behavior")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gambol", description="Train agents for games and simulations.")
    parser.add_argument("--version", action="version", version=f"gambol {VERSION}")
    parser.add_argument("--debug", action="store_true", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, json: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.add_argument("--debug", action="store_true", default=argparse.SUPPRESS, help="show tracebacks")
        if json:
            added.add_argument("--json", action="store_true", help="print one JSON object")
        return added

    train = command("train", "train, or go on training")
    _add_settings(train)
    train.add_argument("--resume", action="store_true", help="go on from the run's last checkpoint")
    train.add_argument("--force", action="store_true", help="move an existing run of this name aside")
    train.add_argument("--stop-at", type=_natural, metavar="N", help="save and leave at this step")

    evaluate = command("eval", "score a trained run", json=True)
    _add_run(evaluate)
    evaluate.add_argument("--episodes", type=_count, default=100, metavar="N", help="default: 100")
    evaluate.add_argument("--env", metavar="ENV", help="default: the one that it was trained in")
    evaluate.add_argument("--seed", type=_natural, default=0, metavar="N", help="default: 0")
    evaluate.add_argument("--stochastic", action="store_true", help="sample actions, as in training")

    export = command("export", "write a run's policy as an ONNX file")
    _add_run(export)
    export.add_argument("--out", metavar="FILE", help="default: in the run's folder")

    _add_settings(command("check", "validate a config, and print it with every default filled in", json=True))
    inspect = command("inspect", "describe a run, a checkpoint or an ONNX file, or test an environment", json=True)
    inspect.add_argument("path", metavar="PATH|ENV")
    command("list", "list the arenas, algorithms and presets", json=True)
    return parser
