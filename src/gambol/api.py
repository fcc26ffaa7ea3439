"""The functions that `import gambol` offers."""

import contextlib
import copy
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gambol.buffers.demonstrations import reading
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.global_random import seeded_globals
from gambol.envs.choosing import engine_for
from gambol.envs.engine import OpenOptions
from gambol.envs.gymnasium.wrappers import WRAPPERS
from gambol.envs.unity.channels import SideChannel
from gambol.envs.workers.process import leave_if_worker
from gambol.evaluation.scores import Evaluation, evaluate_players, players_of
from gambol.exporters.describe import is_model_of
from gambol.exporters.model import export_policy
from gambol.loading import load as load
from gambol.metrics.console import console_output, plain_output
from gambol.metrics.live_view import LiveView
from gambol.metrics.notebook_view import NotebookView, in_notebook
from gambol.metrics.status import Status
from gambol.networks.devices import using_threads
from gambol.policy.policy import Policy
from gambol.storage.files import write_for_user
from gambol.training.arguments import PathLike, env_layer, request_of, with_run_id
from gambol.training.callback import Callback
from gambol.training.conclusion import Run
from gambol.training.session import Options, run_training


def train(
    config: PathLike | Mapping[str, Any] | None = None,
    *,
    env: Any = None,
    algo: str | type | None = None,
    demos: PathLike | None = None,
    steps: int | None = None,
    seed: int | None = None,
    num_envs: int | None = None,
    workers: int | None = None,
    run_id: str | None = None,
    results_dir: PathLike | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: PathLike | Run | None = None,
    stop_at: int | None = None,
    max_time: str | None = None,
    until_plateau: int | None = None,
    checkpoint_every: int | None = None,
    device: str | None = None,
    settings: Mapping[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
    side_channels: Sequence[SideChannel] = (),
    quiet: bool = False,
    progress_bar: bool | None = None,
) -> Run:
    """Train a policy for each behaviour of an environment, and save the run in a folder.

    This is `gambol train` as a function. Arguments override `config`, and `settings` override both. Ctrl-C saves the
    run, and then raises `KeyboardInterrupt`.

    Args:
        config: a YAML file, or its contents as a dict. Without one, a known task gets its preset.
        env: what to train in. It is an id such as `"CartPole-v1"` or `"arena/Ball"`, a game's path, a function that
            makes an environment, or an environment itself (Gymnasium's `Env` or `VectorEnv`, SB3's `VecEnv`, or a
            tensor simulator). A lambda or an object is not saved, so pass it again to resume. If neither this nor
            the config names one, training waits for the Unity Editor.
        algo: a name from `gambol list`, `"auto"` to have one chosen, or your own algorithm's class. The default is
            `"ppo"`.
        demos: demonstrations, for `"bc"` to learn from or to fill a replay with at the start.
        steps: the length of training and of its schedules, in agent decisions.
        seed: makes the run repeatable. Without one, a seed is picked and recorded.
        num_envs: copies of the environment or game.
        workers: processes to step those copies in. With 0, the default, they step in this one.
        run_id: the name of the run's folder. Without one, each call gets a fresh name such as `CartPole-v1-ppo-2`.
        results_dir: where that folder goes. The default is `results`.
        resume: go on from the last checkpoint of the run that `run_id` names.
        force: move an existing run of that name aside, and start again.
        initialize_from: start at step 0 with the weights of a `Run`, a run's id or path, or an SB3 `.zip`.
        stop_at: save and return at this step. The schedules still follow `steps`, so the run can be resumed.
        max_time: save and return after so long, such as `"90s"`, `"20m"` or `"1h30m"`.
        until_plateau: save and return once the score has not risen in so many steps.
        checkpoint_every: steps between checkpoints. With 0, only the start and the end are saved.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:N"` or `"mps"`.
        settings: any other settings by dotted key, such as `{"learner.learning_rate": 1e-3}`. A class stands for its
            `module:Name`.
        callbacks: instances of your own subclasses of `Callback`.
        side_channels: instances of `gambol.unity.SideChannel`, to exchange messages with Unity players.
        quiet: print only warnings. If your program sets up `logging`, messages go to its handlers.
        progress_bar: show one in place of the summaries. By default, only a notebook that is not `quiet` does.

    Returns:
        The run as it stopped, with its folder, models and metrics. `load` takes it.

    Raises:
        InputError: an argument or a setting is wrong, or the run exists already.
        GambolError: the environment failed, or learning diverged.
    """
    leave_if_worker()
    arguments = {
        "algo": algo,
        "learner.demo_path": demos,
        "steps": steps,
        "seed": seed,
        "env.num_envs": num_envs,
        "env.workers": workers,
        "run.id": run_id,
        "run.results_dir": results_dir,
        "run.initialize_from": initialize_from.path.resolve() if isinstance(initialize_from, Run) else initialize_from,
        "run.resume": resume or None,
        "run.force": force or None,
        "run.max_time": max_time,
        "run.until_plateau": until_plateau,
        "checkpoints.every": checkpoint_every,
        "device": device,
    }
    source = None if env is None or isinstance(env, str | os.PathLike) else env
    request = request_of("gambol.train", config, env, arguments, settings)
    if resume and request.stated("run", "id") is None:
        raise InputError("To resume, say which run: give run_id, such as run_id=run.path.name.")
    request = with_run_id(request, str(request.stated("algo") or "ppo").rpartition(":")[2], reused=force)
    with _showing(quiet=quiet, progress_bar=progress_bar) as on_status:
        return run_training(request, Options(stop_at, source, callbacks, side_channels, on_status))


@contextlib.contextmanager
def _showing(*, quiet: bool, progress_bar: bool | None) -> Iterator[Callable[[Status], None] | None]:
    """Around training. It gives what draws the progress bar, if there is one."""
    if progress_bar is None:
        progress_bar = in_notebook() and not quiet
    if progress_bar and not in_notebook():
        view = LiveView()
        with console_output(view, logging.WARNING if quiet else logging.INFO):
            yield view.show
    else:
        with plain_output(quiet=quiet, summaries=not progress_bar):
            yield NotebookView().show if progress_bar else None


def _require_policy(function: str, policy: object) -> None:
    if not isinstance(policy, Policy):
        raise InputError(f"{function} takes a policy, not {policy!r:.60}. Get one with gambol.load(path).")


def evaluate(policy: Policy, env: Any, *, episodes: int = 100, seed: int = 0, deterministic: bool = True) -> Evaluation:
    """Play whole episodes with a policy, and report how it did.

    Args:
        policy: from `load`. A copy of it plays, so it is left as it was.
        env: where to play, in any form that `train` takes. The id that the policy was trained on gets the run's
            arguments, wrappers and parameters. None stands for your own engine, if it was trained in one.
        episodes: how many to play.
        seed: for the environment, and for actions that are sampled.
        deterministic: act with the mean or the likeliest choice. With False, actions are sampled as in training.

    Returns:
        The episodes' returns, with their mean and spread, the mean length and any success rate.

    Raises:
        InputError: an argument is wrong, or the run has wrappers of its own and was not loaded with `trust=True`.
    """
    leave_if_worker()
    _require_policy("evaluate", policy)
    if episodes < 1:
        raise InputError(f"episodes must be 1 or more, but is {episodes}.")
    seeing = {key: value for key, value in policy.trained_in.items() if key in ("action_repeat", "pictures")}
    if env is None and policy.trained_in.get("engine"):
        named = same = True
    else:
        settings = env_layer(env, "gambol.evaluate").data["env"] | seeing
        named = isinstance(env, str | os.PathLike)
        same = settings["id"] is not None and settings["id"] == policy.trained_in.get("id")
    if same:
        settings = {**policy.trained_in, "workers": 0}
        foreign = [each["id"] for each in settings.get("wrappers", ()) if each["id"] not in WRAPPERS]
        if foreign and not policy.trusted:
            raise InputError(
                f"This policy was trained with the wrappers {foreign}. To let "
                "Gambol import them, load it with trust=True; or give a function that makes the environment."
            )
    settings["observations"] = policy.trained_in.get("observations", {})
    config = Config.model_validate(
        {"env": settings, "seed": seed, "network": {"entity_sensors": policy.config.entity_sensors}}
    )
    engine = engine_for(config, OpenOptions(None if named else env, policy.name))
    with (
        using_threads(1),
        seeded_globals(seed),
        contextlib.closing(engine.open(policy.parameters if same else {}, episodes)) as world,
    ):
        players = players_of({policy.name: copy.copy(policy).with_torch()}, seed, deterministic=deterministic)
        results = evaluate_players(world, players, episodes=episodes, seed=seed)
    return results[policy.name]


def export(policy: Policy, path: PathLike) -> Path:
    """Write a policy as an ONNX file, after checking under onnxruntime that the file acts as the policy does.

    Args:
        policy: from `load`.
        path: the file to write. A model that Gambol made of the same behaviour is replaced, and any other file there
            is kept as a `.bak`.

    Returns:
        The path that was written.

    Raises:
        GambolError: the policy cannot be exported, or the file cannot be written.
    """
    _require_policy("export", policy)
    return write_for_user(Path(path).expanduser(), export_policy(policy), partial(is_model_of, policy.name))


def read_demonstrations(path: PathLike) -> Demonstrations:
    """Read recorded episodes.

    Args:
        path: a `.demo` or `.npz` file, a folder of them, a Minari dataset's folder, or `minari:ID`.

    Returns:
        All their episodes together.

    Raises:
        InputError: there is no recording there, or it cannot be read.
    """
    return reading.read(os.fspath(path))


def write_demonstrations(demonstrations: Demonstrations, path: PathLike) -> Path:
    """Write recorded episodes to a file.

    Args:
        demonstrations: the episodes.
        path: a file whose name ends in `.demo`, for Unity's format, or `.npz`. One that was there is kept as a `.bak`.

    Returns:
        The path that was written.

    Raises:
        InputError: the name has another ending, or the file cannot be written.
    """
    target = Path(path).expanduser()
    return write_for_user(target, reading.encode(demonstrations, target))
