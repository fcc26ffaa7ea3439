"""Every command's arguments. argparse, because `mlagents-learn` users rely on its prefix matching."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from gambol.cli.flags import INIT_FLAGS, MLAGENTS_FLAGS, SETTING_FLAGS, TRAIN_FLAGS, Flag
from gambol.core.errors import nearest
from gambol.core.version import VERSION

# These are short for --max-lifetime-restarts, as in ML-Agents, though --max-time begins with them too.
_FOR_RESTARTS = ("--m", "--ma", "--max", "--max-")


def _split_at_env_args(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Ours, spelled out, and those for the game. argparse would take a `--` among those for its own."""
    ours = list(words)
    for index, word in enumerate(words):
        given = word.partition("=")[0]
        if given.startswith("--env-") and "--env-args".startswith(given):
            return ours[: index + 1], ours[index + 1 :]
        if given in _FOR_RESTARTS:
            ours[index] = word.replace(given, "--max-lifetime-restarts", 1)
    return ours, []


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags = [flag for action in self._actions for flag in action.option_strings]
        ours, for_game = _split_at_env_args(args) if "--env-args" in flags else (args, [])
        parsed, extra = super().parse_known_args(ours, namespace)
        if for_game:
            getattr(parsed, "--env-args").extend(for_game)
        if extra:
            match = nearest(extra[0].partition("=")[0], flags) if extra[0].startswith("-") else None
            self.error(f"unknown argument {extra[0]}." + (f" Did you mean {match}?" if match else ""))
        self._report_abbreviations(sys.argv[1:] if args is None else args, flags)
        return parsed, extra

    def _report_abbreviations(self, words: Sequence[str], flags: list[str]) -> None:
        for word in words:
            given = word.partition("=")[0]
            if word == "--" or (self._subparsers and not word.startswith("-")):  # The rest is not this parser's.
                return
            matches = [given] if given in flags else [flag for flag in flags if flag.startswith(given)]
            if given in _FOR_RESTARTS:
                matches = [flag for flag in matches if flag != "--max-time"]
            if not given.startswith("--") or len(matches) != 1:
                continue
            if matches != [given]:
                print(f"[WARNING] {given} is taken for {matches[0]}.", file=sys.stderr)
            if matches == ["--env-args"]:
                return

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n`{self.prog} --help` lists what it takes.\n")


def _whole(text: str, least: int, most: int = 2**63 - 1) -> int:
    try:
        number = int(text) if text.isdecimal() else float(text)
        if least <= number <= most and number == int(number):
            return int(number)
    except (ValueError, OverflowError):
        pass
    raise argparse.ArgumentTypeError(
        f"must be a whole number, {f'from {least} to {most}' if most < 2**62 else f'{least} or more'}, but is {text!r}"
    )


def _natural(text: str) -> int:
    return _whole(text, 0)


def _port(text: str) -> int:
    return _whole(text, 1, 65_535)


def _count(text: str) -> int:
    return _whole(text, 1)


def _add_flags(group: Any, flags: Sequence[Flag]) -> None:
    for flag in flags:
        shapes: dict[str, dict[str, Any]] = {"": {"action": "store_true"}, "...": {"nargs": argparse.REMAINDER}}
        shapes["TEXT..."] = {"action": "append", "metavar": "TEXT"}
        group.add_argument(
            flag.name, dest=flag.name, default=None, help=flag.help, **shapes.get(flag.takes, {"metavar": flag.takes})
        )


def _add_set(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=summary)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", metavar="CONFIG", help="a YAML file, ours, ML-Agents' or the RL Zoo's (default: a preset)"
    )
    _add_flags(parser, (*SETTING_FLAGS, *TRAIN_FLAGS))
    _add_set(parser, "any setting that `gambol check` shows")
    group = parser.add_argument_group("games, as for mlagents-learn")
    _add_flags(group, MLAGENTS_FLAGS)
    group.add_argument("--curriculum", metavar="FILE", help="a curriculum file of ML-Agents 0.16 or earlier")
    group.add_argument("--sampler", metavar="FILE", help="a sampler file of ML-Agents 0.16 or earlier")


def _add_serve(serve: argparse.ArgumentParser) -> None:
    serve.add_argument("arena", metavar="ARENA", help="such as arena/Ball")
    serve.add_argument(
        "--port", "--mlagents-port", type=_port, default=5004, help="the trainer's (default: the Editor's, 5004)"
    )
    serve.add_argument("--areas", type=_count, metavar="N", help="copies of the arena (default: its own number)")
    _add_set(serve, "one of the arena's parameters or arguments")
    serve.add_argument("--behavior", metavar="NAME", help="send this behavior name")
    serve.add_argument(
        "--wait", type=_count, default=60, metavar="N", help="seconds to wait for a trainer (default: 60)"
    )
    serve.add_argument("--make-build", metavar="PATH", help="instead, write a launcher that trainers take as a build")
    # What a trainer passes to any build. An arena opens no window, so the last two are true already.
    serve.add_argument("-logFile", dest="log_file", help=argparse.SUPPRESS)
    serve.add_argument("-nographics", "-batchmode", action="store_true", help=argparse.SUPPRESS)


def _add_run(parser: argparse.ArgumentParser, summary: str = "a run's folder, such as results/ppo") -> None:
    parser.add_argument("run", metavar="RUN", help=summary)
    parser.add_argument("--checkpoint", default="latest", metavar="WHICH", help="latest (default), best or a step")
    parser.add_argument("--behavior", metavar="NAME", help="only this behavior")


def _add_trial(parser: argparse.ArgumentParser, episodes: int) -> None:
    _add_run(parser, "a run's folder, an .onnx file, or an arena for its scripted player")
    parser.add_argument("--episodes", type=_count, default=episodes, metavar="N", help=f"default: {episodes}")
    parser.add_argument("--env", metavar="ENV", help="default: the one that it was trained in")
    parser.add_argument("--seed", type=_natural, default=0, metavar="N", help="default: 0")
    parser.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    parser.add_argument("--random", action="store_true", help="act at random instead; RUN may be any environment")
    _add_set(parser, "a key under env, unity, godot or parameters")


def _add_experiment(parser: argparse.ArgumentParser, seeds: str) -> None:
    _add_settings(parser)
    group = parser.add_argument_group("the experiment")
    group.add_argument("--seeds", type=_count, metavar="N", help=f"{seeds}, counting up from --seed or 1")
    group.add_argument("--jobs", type=_count, metavar="N", help="runs at a time (default: as many as the cores allow)")
    group.add_argument("--episodes", type=_count, metavar="N", help="episodes that score each run (default: 100)")


def _add_experiments(sweep: argparse.ArgumentParser, tune: argparse.ArgumentParser) -> None:
    _add_experiment(sweep, "seeds for each variant (default: 5)")
    sweep.add_argument(
        "--vary", action="append", default=[], metavar="KEY=A,B", help="a setting, `env` or `algo`, and its values"
    )
    _add_experiment(tune, "seeds for each trial (default: 2)")
    tune.add_argument("--trials", type=_count, metavar="N", help="in all (default: 30)")
    tune.add_argument("--space", metavar="FILE", help="what to search (default: the algorithm's usual settings)")
    tune.add_argument("--behavior", metavar="NAME", help="whose score counts (default: the mean over them)")
    tune.add_argument("--finalists", type=_count, metavar="N", help="the best trials to run again (default: 3)")
    tune.add_argument("--final-seeds", type=_count, metavar="N", help="fresh seeds for each of those (default: 5)")


def _add_compare(compare: argparse.ArgumentParser) -> None:
    compare.add_argument("paths", nargs="*", metavar="PATH", help="runs, or folders of them (default: results)")
    compare.add_argument("--tag", action="append", default=[], metavar="TEXT", help="only runs that have this tag")
    compare.add_argument("--metric", metavar="NAME", help="a TensorBoard tag (default: the return)")
    compare.add_argument("--lower-is-better", action="store_true", help="for a loss, or a time")
    compare.add_argument("--out", metavar="FILE", help="an .html report, with a .png beside it; or only a .png")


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
    train.add_argument("--stop-at", type=_natural, metavar="N", help="save and leave at this step")

    evaluate = command("eval", "score a trained run, or an arena's scripted player", json=True)
    _add_trial(evaluate, episodes=100)
    contest = evaluate.add_mutually_exclusive_group()
    contest.add_argument(
        "--against",
        metavar="OTHER",
        help="play a match: a run, one of RUN's checkpoints, random, scripted or module:function",
    )
    contest.add_argument("--league", action="store_true", help="play RUN's checkpoints against each other")
    evaluate.add_argument("--video", metavar="FILE", help="also film it, as a .gif or .mp4")
    evaluate.add_argument("--watch", action="store_true", help="also show it in a window, until that is closed")
    evaluate.add_argument(
        "--seconds", type=_count, metavar="N", help="the length of the film (default: 10), or of watching"
    )

    record = command("record", "record demonstrations from a run, a scripted player or the keyboard")
    _add_trial(record, episodes=20)
    record.add_argument("--out", required=True, metavar="FILE", help="a .demo or .npz file")
    record.add_argument("--force", action="store_true", help="replace it if it exists")
    record.add_argument(
        "--keyboard", action="store_true", help="play it yourself, in a window; RUN may be any environment"
    )
    record.add_argument(
        "--slow", type=_count, default=1, metavar="N", help="give yourself N times as long for each step"
    )

    export = command("export", "write a run's policy as a model for a game")
    _add_run(export)
    export.add_argument(
        "--format",
        choices=["onnx", "gdscript", "godot-onnx"],
        help="ONNX as Unity takes it (the default), one script for Godot, or ONNX as Godot RL Agents takes it",
    )
    export.add_argument(
        "--out", metavar="PATH", help="a file or, with --tiers, a folder (default: in the run's folder)"
    )
    tiers = export.add_argument_group("difficulty levels")
    tiers.add_argument("--tiers", type=_count, metavar="N", help="write so many models, evenly spaced in skill")
    tiers.add_argument("--episodes", type=_count, metavar="N", help="that score each (default: 100)")
    tiers.add_argument("--env", metavar="ENV", help="where to measure them (default: where it was trained)")

    diagnose = command("diagnose", "say why a run is not learning", json=True)
    diagnose.add_argument("run", metavar="RUN", help="a run's folder, such as results/ppo")
    report = command("report", "write one web page about a run")
    report.add_argument("run", metavar="RUN", help="a run's folder, such as results/ppo")
    report.add_argument("--out", metavar="FILE", help="an .html file (default: report.html in the run's folder)")
    report.add_argument("--no-film", action="store_true", help="do not open the environment to film it")
    runs = command("runs", "list the runs in a folder", json=True)
    runs.add_argument("folder", nargs="?", metavar="FOLDER", help="default: results")
    runs.add_argument("--results-dir", metavar="DIR", help="the same as FOLDER")
    init = command("init", "write a short config for the behaviors that a game announces")
    init.add_argument("addon", nargs="?", choices=["godot"], help="instead, install this engine's add-on")
    init.add_argument("project", nargs="?", metavar="PROJECT", help="in this project (default: the working directory)")
    _add_flags(init, [flag for flag in (*SETTING_FLAGS, *MLAGENTS_FLAGS) if flag.name in INIT_FLAGS])
    init.add_argument("--out", metavar="FILE", help="default: gambol.yaml")
    init.add_argument(
        "--force", action="store_true", help="replace the config, keeping a .bak; or the add-on, keeping none"
    )

    _add_experiments(
        command("sweep", "train seeds by settings by environments, side by side"),
        command("tune", "search for better settings"),
    )
    _add_compare(command("compare", "say which runs did better, and whether that was luck", json=True))

    _add_settings(command("check", "validate a config, and print it with every default filled in", json=True))
    inspect = command(
        "inspect", "describe a run, a checkpoint, a recording or an ONNX file, or test an environment", json=True
    )
    inspect.add_argument("path", metavar="PATH|ENV")
    command("list", "list the arenas, algorithms and presets", json=True)
    _add_serve(command("serve", "play an arena as a Unity player would"))
    doctor = command("doctor", "report versions, ports and the GPU, with the cure for any problem", json=True)
    doctor.add_argument("--port", type=_port, action="append", help="a port to try (default: 5004 and 5005)")
    return parser
