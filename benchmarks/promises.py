"""What release 0.1.0 documented still runs, and what it stored still opens: `python benchmarks/promises.py [PART...]`.

The release is taken from git's history. The parts are `docs`, `interface` and `stored`. Each prints its failures and a
count, and the exit code is 1 if anything failed. The release runs this file too, to describe itself and to write its
runs, so the imports here are those that both versions have.
"""

import argparse
import contextlib
import hashlib
import importlib
import inspect
import io
import json
import os
import re
import runpy
import shlex
import socket
import subprocess
import sys
import tempfile
import typing
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import optuna

import gambol
from gambol.cli import flags
from gambol.cli.arguments import build_parser
from gambol.cli.main import main as gambol_main
from gambol.config.layers import dotted, setting_layer
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.config.validation import walk_settings
from gambol.storage.run_folder import find_checkpoint

RELEASE = "14edc43"
ROOT = Path(__file__).resolve().parents[1]


class Tally:
    def __init__(self) -> None:
        self.tried, self.failed = Counter[str](), Counter[str]()

    @contextlib.contextmanager
    def check(self, kind: str, label: str) -> Iterator[None]:
        """Any exception inside is one failure."""
        self.tried[kind] += 1
        try:
            yield
        except Exception as error:
            self.failed[kind] += 1
            print(f"FAILED {label}: {type(error).__name__}: {str(error)[-1500:]}", flush=True)

    def __str__(self) -> str:
        return ", ".join(f"{count - self.failed[kind]} of {count} {kind}" for kind, count in self.tried.items())


@contextlib.contextmanager
def captured() -> Iterator[tuple[io.StringIO, io.StringIO]]:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        yield out, err


def command(line: str, code: int = 0) -> str:
    """Runs `gambol LINE` in this process. Gives what it printed, which with `--json` is only the object."""
    with captured() as (out, err):
        try:
            actual = gambol_main(shlex.split(line))
        except SystemExit as leaving:
            actual = leaving.code
    printed = out.getvalue() + err.getvalue()
    assert actual == code, f"`gambol {line}` gave {actual}: {printed}"
    return out.getvalue() if "--json" in line else printed


def parse(line: str) -> argparse.Namespace:
    with captured() as (_, err), contextlib.suppress(SystemExit):
        return build_parser().parse_args(shlex.split(line))
    raise AssertionError(err.getvalue())


@contextlib.contextmanager
def in_empty_folder() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [folder, *sys.path]),
    ):
        yield


def free_port() -> int:
    with socket.socket() as trial:
        trial.bind(("127.0.0.1", 0))
        return trial.getsockname()[1]


def ask_release(release: Path, function: Callable[[], Any]) -> Any:
    """What one of this file's functions gives when the release runs it, in the working directory."""
    program = f"import promises; promises.answer(promises.{function.__name__})"
    paths = os.pathsep.join([str(release / "src"), str(ROOT / "benchmarks")])
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": paths}, check=True)
    source, value = json.loads(Path("answer.json").read_bytes())
    assert Path(source).is_relative_to(release), f"{source} answered in place of the release."
    return value


def answer(function: Callable[[], Any]) -> None:
    Path("answer.json").write_text(json.dumps([gambol.__file__, function()]), "utf-8")


# The release's docs, run as its own tests/test_docs.py runs them.

BLOCK = re.compile(r"(?:<!-- (file|manual): ([^\n]+) -->\n)?```(\w*)\n(.*?)```", re.DOTALL)


@contextlib.contextmanager
def small_budget() -> Iterator[None]:
    from gambol.training.session import run_training

    limits = [setting_layer(*each, "The budget") for each in (("steps", 4200), ("unity.base_port", free_port()))]

    class Brief(Request):
        @property
        def layers(self) -> list[Any]:
            return [*super().layers, *limits]

    def run_briefly(request: Request, options: Any) -> Any:
        return run_training(Brief(request.file, request.overrides), options)

    with (
        mock.patch("gambol.api.run_training", run_briefly),
        mock.patch("gambol.training.session.run_training", run_briefly),
    ):
        yield


def run_block(file: str, language: str, code: str, namespace: dict[str, Any]) -> None:
    path = Path(file or f"example.{language}")
    path.write_text(re.sub(r"total_timesteps=[\d_]+", "total_timesteps=500", code), "utf-8")
    importlib.invalidate_caches()
    if language == "yaml":
        command(f"check {path}")
    elif language == "sh":
        for line in code.splitlines():
            command(line.removeprefix("gambol "))
    else:
        with captured():
            namespace |= runpy.run_path(str(path), namespace, "__main__")


def parse_block(code: str) -> None:
    """For one that needs a person, a cluster, an install or many minutes."""
    for line in code.splitlines():
        if line.startswith("python tasks.py "):
            assert line.split()[2] in runpy.run_path(str(ROOT / "tasks.py")), f"`{line}` is no longer a task."
        else:
            parse(line.removeprefix("gambol "))


def check_docs(release: Path, tally: Tally) -> None:
    for page in (release / "README.md", *sorted((release / "docs").glob("*.md"))):
        namespace: dict[str, Any] = {}
        with in_empty_folder(), small_budget():
            for marker, name, language, code in BLOCK.findall(page.read_text("utf-8")):
                label = f"{page.name}, {code.splitlines()[0]!r}"
                if marker == "manual":
                    with tally.check("manual blocks parse", label):
                        parse_block(code)
                elif language != "text":
                    with tally.check(f"{language} blocks run", label):
                        run_block(name, language, code, namespace)
    with tally.check("scripts run", "make_reference.py"):
        assert "learner.epochs" in runpy.run_path(str(release / "docs/make_reference.py"))["updated_page"]()
    with tally.check("scripts run", "make_gallery.py"):
        assert runpy.run_path(str(release / "docs/make_gallery.py"))["clip"]("arena/Ball")


# The interface, as each version describes its own.

MODULES = ("gambol", "gambol.arenas", "gambol.unity")


def parameters_of(thing: Any) -> list[list[str | None]] | None:
    """The name, kind and default of each, if it is a function."""
    if not callable(thing):
        return None
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # A built-in type's.
        return None
    public = (each for each in parameters if not each.name.startswith("_"))
    return [[each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in public]


def members_of(thing: Any) -> set[str]:
    if inspect.ismodule(thing):
        return {name for name, each in vars(thing).items() if inspect.getmodule(each) is thing}
    if not inspect.isclass(thing):
        return set()
    members = set()
    for base in (each for each in thing.__mro__ if each.__module__.startswith("gambol")):
        members |= {*vars(base), *inspect.get_annotations(base), *re.findall(r"self\.(\w+)", inspect.getsource(base))}
    return members


def describe_names() -> dict[str, Any]:
    names = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            names[f"{module.__name__}.{name}"] = parameters_of(thing)
            for member in sorted(each for each in members_of(thing) if not each.startswith("_")):
                names[f"{module.__name__}.{name}.{member}"] = parameters_of(getattr(thing, member, None))
    names["gambol.unity's options"] = parameters_of(importlib.import_module("gambol.unity")._connect)
    return names


def describe_flags() -> dict[str, Any]:
    keys = {flag.name: flag.key for flag in (*flags.SETTING_FLAGS, *flags.TRAIN_FLAGS, *flags.MLAGENTS_FLAGS)}
    top = build_parser()
    described = {}
    for name, parser in {"gambol": top, **top._actions[-1].choices}.items():
        for action in parser._actions:
            facts = [type(action).__name__, action.nargs, action.default, action.required, keys.get(action.dest)]
            for flag in action.option_strings or [action.dest]:
                described[f"{name} {flag}"] = facts
    return described


def choices_in(annotation: Any) -> set[str]:
    """The words, and the `null`, that a setting of this type takes."""
    if typing.get_origin(annotation) is typing.Literal:
        return set(map(str, typing.get_args(annotation)))
    if annotation is type(None):
        return {"null"}
    return set().union(*map(choices_in, typing.get_args(annotation)))


def describe_keys() -> dict[str, list[str]]:
    keys: dict[str, set[str]] = {}
    for path, field in walk_settings(Config):
        keys.setdefault(dotted(path), set()).update(choices_in(field.annotation))
    keys["algo"] = set(json.loads(command("list --json"))["algorithms"])  # Its type now takes a plug-in's name too.
    return {key: sorted(choices) for key, choices in keys.items()}


def describe_arenas() -> dict[str, list[str]]:
    """What a config may set in each, and the sensors and actions that its stored policies expect."""
    package = importlib.import_module(gambol.register_arenas.__module__)
    described = {}
    for name in package.ARENAS:
        task = package.make_arena(name, 1).task
        facts = [*task.parameters.items(), *parameters_of(type(task))]
        for behavior, spec in task.behaviors.items():
            facts.append((behavior, spec.actions, [(each.name, each.shape, each.kind) for each in spec.sensors]))
        described[name] = list(map(repr, facts))
    return described


def describe() -> dict[str, Any]:
    return {"names": describe_names(), "flags": describe_flags(), "keys": describe_keys(), "arenas": describe_arenas()}


def resolve_configs() -> dict[str, Any]:
    """The whole config of each algorithm and each preset, by the flags that ask for it."""
    listed = json.loads(command("list --json"))
    asked = [f"--env unheard:Of --algo {algo}" for algo in listed["algorithms"] if algo != "bc"]
    asked += ["--algo bc --demos expert.demo"]
    asked += [f"--env {env} --algo {algo}" for algo, envs in listed["presets"].items() for env in envs]
    return {each: json.loads(command(f"check {each} --json")) for each in asked}


def require_same_calls(old: list[list[str | None]], new: list[list[str | None]]) -> None:
    """Every call that suited the old parameters suits the new, and means the same."""
    places = {name: place for place, (name, _, _) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        assert name in places, f"It has lost `{name}`."
        _, new_kind, new_default = new[places[name]]
        assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), f"`{name}` has become {new_kind}."
        assert "POSITIONAL" not in kind or places[name] == place, f"`{name}` has moved."
        assert default in (None, new_default), f"`{name}` was {default}, and is {new_default}."
    known = {name for name, _, _ in old}
    for name, kind, default in new:
        assert name in known or default is not None or kind.startswith("VAR"), f"It now needs `{name}`."


def leaves(tree: Any, path: str = "") -> dict[str, Any]:
    if not isinstance(tree, dict):
        return {path[1:]: tree}
    return {key: leaf for name, each in tree.items() for key, leaf in leaves(each, f"{path}.{name}").items()}


def check_interface(release: Path, tally: Tally) -> None:
    with in_empty_folder():
        old, new = ask_release(release, describe), describe()
        for name, parameters in old["names"].items():
            with tally.check("names", name):
                assert name in new["names"], "It is gone."
                if parameters is not None:
                    require_same_calls(parameters, new["names"][name])
        for flag, facts in old["flags"].items():
            with tally.check("flags", flag):
                assert new["flags"].get(flag) == facts, f"It was {facts}, and is {new['flags'].get(flag)}."
        for part, kind in (("keys", "config keys"), ("arenas", "arenas")):
            for name, facts in old[part].items():
                with tally.check(kind, name):
                    lost = set(facts) - set(new[part][name])
                    assert not lost, f"It has lost {sorted(lost)}."
        for asked, config in ask_release(release, resolve_configs).items():
            with tally.check("resolved configs", asked):
                command(f"check {asked}")
                Path("whole.yaml").write_text(json.dumps(config), "utf-8")
                was, now = leaves(config), leaves(json.loads(command("check whole.yaml --json")))
                changed = [key for key in was if key not in now or now[key] != was[key]]
                assert not changed, f"These are read differently: {changed}."


# What the release stored. tests/faults has a bare checkpoint of each learner, so these are whole folders of features.

PPO = {"learner": {"buffer_size": 128, "batch_size": 64, "epochs": 1}}
REPLAY = {"learner": {"buffer_size": 500, "batch_size": 16, "warmup_steps": 30, "steps_per_update": 10}}
COMMON = {"seed": 3, "steps": 900, "summary_every": 150, "checkpoints": {"every": 200}, "device": "cpu"}
NETWORK = {"hidden": [8], "normalize": True}
SIGNAL = {"network": {"hidden": [4]}}
SELF_PLAY = {"self_play": {"save_steps": 100, "swap_steps": 50, "team_change": 250}}
LESSONS = [{"value": {"uniform": [5, 6]}, "until": {"measure": "progress", "threshold": 0.7}}, {"value": 9.8}]
WRAPPERS = ["TimeFeature", "History", "FrameSkip", "DelayedReward", "TruncateOnSuccess", "ActionNoise"]
WRAPPERS += ["ActionSmoothing", {"id": "MaskVelocity", "kwargs": {"indices": [2]}}]
RUNS: dict[str, dict[str, Any]] = {
    "lessons": PPO
    | {"env": "CartPole-v1", "parameters": {"gravity": LESSONS}, "evaluation": {"every": 200, "episodes": 2}},
    "own-code": PPO
    | {"env": {"id": "CartPole-v1", "num_envs": 2, "workers": 1, "action_repeat": 2}, "callbacks": ["mine:Count"]}
    | {"network": NETWORK | {"encoder": "mine:Waves"}, "tags": ["mine"]},
    "wrappers": REPLAY | {"algo": "td3", "env": {"id": "Pendulum-v1", "wrappers": WRAPPERS}, "threaded": True},
    "camera": PPO | {"env": {"id": "arena/GridWorld", "num_envs": 2}, "steps": 300},
    "memory": PPO
    | {"env": {"id": "arena/Hallway", "num_envs": 2}, "rewards": {"curiosity": SIGNAL, "rnd": SIGNAL}}
    | {"network": NETWORK | {"memory": {"size": 4, "sequence_length": 4}, "stack": 2, "previous_action": True}},
    "imitation": PPO
    | {"env": {"id": "arena/PushBlock", "num_envs": 2}, "cloning": {"demo_path": "push.demo", "pretrain_epochs": 1}}
    | {"rewards": {"gail": SIGNAL | {"demo_path": "push.npz"}}},
    "offline": {"algo": "bc", "env": "arena/PushBlock", "learner": {"demo_path": "push.demo"}, "steps": 9000},
    "seeded-replay": {"algo": "sac", "env": "arena/Ball", "learner": REPLAY["learner"] | {"demo_path": "ball.demo"}},
    "hindsight": {"algo": "dqn", "env": "arena/BitFlip", "learner": REPLAY["learner"] | {"hindsight": True}},
    "teacher": {"env": {"id": "arena/FoodCollector", "num_envs": 1, "kwargs": {"school": True}}}
    | {"behaviors": {"Teacher": {"player": "scripted"}, "Student": {"algo": "bc", "learner": {"teacher": "Teacher"}}}},
    "tennis": PPO
    | SELF_PLAY
    | {"env": {"id": "arena/Tennis", "num_envs": 2}}
    | {"evaluation": {"every": 300, "episodes": 2, "opponents": ["scripted"]}},
    "group": PPO | {"algo": "poca", "env": {"id": "arena/Sacrifice", "num_envs": 2}},
    "turns": REPLAY | SELF_PLAY | {"algo": "dqn", "env": {"id": "pettingzoo:classic/tictactoe-v3", "num_envs": 2}},
}
FILES = {
    "mine.py": """
import torch

import gambol


class Waves(torch.nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.layer = torch.nn.Linear(shapes[0][0], 4)

    def forward(self, observation):
        return self.layer(observation).sin()


class Count(gambol.Callback):
    steps = 0

    def on_episode(self, progress, episode):
        self.steps += episode.length
        progress.log("Mine/Steps", self.steps)

    def state(self):
        return {"steps": self.steps}

    def restore(self, state):
        self.steps = state["steps"]
""",
    "interrupt.py": """
from pathlib import Path

import gambol


class Once(gambol.Callback):
    def on_episode(self, progress, episode):
        if Path("results/interrupted/trials/trial-1").exists() and progress.step > 250 and not Path("done").exists():
            Path("done").touch()
            raise KeyboardInterrupt
""",
    "unity.yaml": """
behaviors:
  3DBall:
    trainer_type: ppo
    hyperparameters: {batch_size: 64, buffer_size: 128}
    network_settings: {normalize: true, hidden_units: 8}
    max_steps: 900
    summary_freq: 150
    time_horizon: 16
""",
    "zoo.yml": """
Pendulum-v1:
  n_timesteps: 900
  policy: MlpPolicy
  normalize: true
  train_freq: 50
  gradient_steps: 2
  policy_kwargs: "dict(net_arch=[8])"
""",
    "space.yaml": "learner.learning_rate: {low: 1e-4, high: 1e-2, log: true}\nnetwork.hidden: [[4], [8]]",
}
BRIEF = "--steps 900 --seed 3 --set summary_every=150"
ROLLOUT = "--set learner.buffer_size=128 --set learner.batch_size=64"
# What follows `gambol train`, for each run.
STARTS = {name: f"{name}.yaml" for name in RUNS} | {
    "unity": "unity.yaml --env builds/ball --no-graphics --seed 3",
    "zoo": "zoo.yml --env Pendulum-v1 --algo tqc --seed 3 --set summary_every=150",
    "preset": f"--env arena/Ball {BRIEF} {ROLLOUT}",
    "changed-preset": f"--env Acrobot-v1 --algo dqn {BRIEF} --set learner.steps_per_update=20",
    "no-preset": "--env Blackjack-v1 --steps 2200 --seed 3 --set summary_every=150",
}
RECORDINGS = {
    "push.demo": "arena/PushBlock",
    "push.npz": "arena/PushBlock",
    "ball.demo": "arena/Ball",
    "ball.npz": "arena/Ball",
    "grid.demo": "arena/GridWorld",
    "grid.npz": "arena/GridWorld",
    "pole.demo": "CartPole-v1 --random",
    "swing.npz": "Pendulum-v1 --random",
}
SMALL = "--steps 600 --episodes 2 --jobs 1 --set summary_every=150"
SEARCH = f"{SMALL} --seeds 1 --finalists 1 --final-seeds 1"
SWEEP = f"sweep --env CartPole-v1 {SMALL} {ROLLOUT} --vary learner.epochs=1,2 --tag old"
STUDIES = {
    "study": f"--env Blackjack-v1 {SEARCH}",
    "interrupted": f"--env CartPole-v1 {SEARCH} {ROLLOUT} --space space.yaml --set callbacks=[interrupt:Once]",
}


def decisions(run: str) -> dict[str, Any]:
    """What each of a run's kept policies makes of some observations."""
    decided = {}
    for step in sorted(each.name for each in Path(run, "checkpoints").iterdir() if each.name.isdecimal()):
        policy = gambol.load(run, checkpoint=int(step), trust=True)
        policy.observation_space.seed(0)
        seen = policy.distribution(policy.observation_space.sample())
        parts = [seen.mean, *seen.probabilities, seen.entropy]
        decided[step] = np.concatenate([np.ravel(each) for each in parts if each is not None]).tolist()
    return decided


def contents(recording: str) -> dict[str, str]:
    arrays = gambol.read_demonstrations(recording).arrays()
    return {name: hashlib.sha256(values.tobytes()).hexdigest() for name, values in arrays.items()}


def reports() -> dict[str, Any]:
    """The objects that scripts read."""
    lines = ["list", "inspect results/lessons", "inspect results/lessons/CartPole-v1.onnx", "inspect push.demo"]
    lines += ["inspect CartPole-v1", "eval results/lessons --episodes 2", "compare results/sweep"]
    lines += ["eval results/tennis --episodes 2 --against random", "eval results/tennis --episodes 2 --league"]
    return {line: json.loads(command(f"{line} --json")) for line in lines}


def store() -> dict[str, Any]:
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")
    for name, config in RUNS.items():
        Path(f"{name}.yaml").write_text(json.dumps(COMMON | {"network": NETWORK} | config), "utf-8")
    for file, source in RECORDINGS.items():
        command(f"record {source} --episodes 3 --out {file}")
    command("serve arena/Ball --make-build builds/ball")
    for name, start in STARTS.items():
        port = f"--base-port {free_port()}" if name == "unity" else ""
        command(f"train {start} {port} --run-id {name} --stop-at {200 if name == 'camera' else 500}")
    command(f"{SWEEP} --seeds 1")
    command(f"tune {STUDIES['study']} --run-id study --trials 2")
    command(f"tune {STUDIES['interrupted']} --run-id interrupted --trials 2", code=130)
    return {
        "decisions": {name: decisions(f"results/{name}") for name in STARTS},
        "contents": {file: contents(file) for file in RECORDINGS},
        "reports": reports(),
    }


def updates(checkpoint: Any) -> int:
    return sum(each["updates"] for each in checkpoint.manifest["behaviors"].values())


def check_run(name: str, decided: dict[str, Any], tally: Tally) -> None:
    run = f"results/{name}"
    with tally.check("runs act as they did", name):
        now = decisions(run)
        for step, values in decided.items():
            np.testing.assert_allclose(now[step], values, atol=1e-4)
    lines = [f"inspect {run}", f"diagnose {run}", f"report {run} --no-film", f"eval {run} --episodes 1"]
    lines += [f"export {run} --out {name}.onnx", *(f"inspect {each.as_posix()}" for each in Path(run).glob("*.onnx"))]
    for line in lines:
        with tally.check("commands", line):
            command(line)
    with tally.check("runs resume", name):
        before, rows = find_checkpoint(Path(run)), Path(run, "metrics.jsonl").read_bytes()
        printed = command(f"train {STARTS[name]} --run-id {name} --resume --stop-at {before.step + 30}")
        printed += command(f"train --run-id {name} --resume")
        assert "Changed since" not in printed and not list(Path(run).glob("before-resume-*")), printed
        assert name == "unity" or "truncations" not in printed, printed  # A game cannot be put back.
        assert updates(find_checkpoint(Path(run))) > updates(before), printed
        assert Path(run, "metrics.jsonl").read_bytes().startswith(rows), "It lost some of its metrics."
        assert json.loads(Path(run, "run_logs/record.json").read_bytes())["status"] == "finished"
        command(f"diagnose {run}")


def check_study(name: str) -> None:
    """It takes more trials, from the first command and from a bare one, and keeps those that it had."""
    for start, trials in ((STUDIES[name], 3), ("--jobs 1", 4)):
        command(f"tune {start} --run-id {name} --resume --trials {trials}")
        storage = optuna.storages.RDBStorage(f"sqlite:///results/{name}/study.db")
        tried = optuna.load_study(study_name="gambol", storage=storage).trials
        storage.engine.dispose()  # Or Windows could not remove the folder.
        names = [each.user_attrs["name"] for each in tried if each.state.name in ("COMPLETE", "PRUNED")]
        assert len(names) == trials and names[:2] == ["trial-0", "trial-1"], names
    command(f"train results/{name}/best.yaml --run-id best-of-{name} --stop-at 1")


def check_folder(old: dict[str, Any], tally: Tally) -> None:
    with tally.check("commands", "runs"):
        states = {each["run"]: each["state"] for each in json.loads(command("runs --json"))["runs"]}
        assert {states[name] for name in STARTS} == {"stopped"} and len(states) > len(STARTS), states
    lines = ["compare results --out all.html", "compare --tag old", "compare results/study/finals"]
    lines += ["report results/preset", "export results/lessons --checkpoint best --out best.onnx"]
    lines += ["export results/lessons --tiers 2 --episodes 2", "record results/lessons --episodes 1 --out new.npz"]
    lines += ["eval results/lessons/CartPole-v1.onnx --env CartPole-v1 --episodes 1"]
    lines += ["train results/lessons/configuration.yaml --run-id heir --initialize-from lessons --stop-at 200"]
    for line in lines:
        with tally.check("commands", line):
            command(line)
    for line, was in old["reports"].items():
        with tally.check("JSON objects keep their keys", line):
            lost = leaves(was).keys() - leaves(json.loads(command(f"{line} --json"))).keys()
            assert not lost, sorted(lost)
    for file, was in old["contents"].items():
        with tally.check("recordings", file):
            assert was.items() <= contents(file).items(), "Its arrays have changed."
            command(f"inspect {file}")
            env = RECORDINGS[file].split()[0]
            command(f"train --algo bc --demos {file} --env {env} --steps 50 --run-id clone-{file}")
    for name, decided in old["decisions"].items():
        check_run(name, decided, tally)
    with tally.check("experiments resume", "sweep"):
        command(f"{SWEEP} --resume --seeds 2")
        command("sweep --resume --seeds 3 --jobs 1")
        groups = gambol.compare("results/sweep").groups
        assert [len(group.runs) for group in groups] == [3, 3], groups
    for name in STUDIES:
        with tally.check("experiments resume", name):
            check_study(name)


def check_stored(release: Path, tally: Tally) -> None:
    with in_empty_folder():
        check_folder(ask_release(release, store), tally)


PARTS = {"docs": check_docs, "interface": check_interface, "stored": check_stored}


def main() -> int:
    if unknown := set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder).resolve()
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(release)
        for part in sys.argv[1:] or PARTS:
            tally = Tally()
            PARTS[part](release, tally)
            print(f"{part}: {tally}.", flush=True)
            failed += tally.failed.total()
    print(f"{failed} failed.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
