"""One process's part in a run: claiming the folder, putting the loop together, and running it."""

import contextlib
import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config
from gambol.config.yaml_reader import dump_yaml
from gambol.core.errors import InputError
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.files import replace_file
from gambol.storage.run_folder import RunFolder, find_checkpoint
from gambol.training.callbacks import Callback, build_callbacks
from gambol.training.cast import Cast
from gambol.training.changes import review_changes
from gambol.training.environments import Environment, check_env_id
from gambol.training.hardware import choose_device, choose_threads, using_threads
from gambol.training.interrupts import Interrupts
from gambol.training.judge import Judge
from gambol.training.loop import Loop
from gambol.training.output import logging_to
from gambol.training.reporter import Reporter
from gambol.training.saver import Saver
from gambol.training.sinks import Sinks
from gambol.training.status import Status
from gambol.training.transfer import Donor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A run that has stopped.

    Attributes:
        path: its folder, for `gambol.load`.
        steps: agent decisions so far, over all behaviours.
        reason: why it stopped.
        models: each behaviour's ONNX file.
    """

    path: Path
    steps: int
    reason: str
    models: dict[str, Path]


@dataclass(frozen=True)
class Options:
    """What belongs to one call rather than to the run's config."""

    resume: bool = False
    force: bool = False
    stop_at: int | None = None
    source: Any = None
    callbacks: Sequence[Callback] = ()
    on_status: Callable[[Status], None] | None = None


def run_training(request: Request, options: Options) -> Run:
    if options.resume and options.force:
        raise InputError("--resume goes on with a run and --force replaces it. Give only one of them.")
    if options.stop_at is not None and options.stop_at < 0:
        raise InputError(f"--stop-at must be a step, 0 or more, but is {options.stop_at}.")
    place = request.run()
    path = Path(place.results_dir).expanduser() / place.id
    folder = RunFolder.existing(path) if options.resume else RunFolder(path)
    resolved = request.resolve(folder.config_file if options.resume and folder.config_file.exists() else None)
    if options.source is None:
        check_env_id(resolved)
    with folder.locked():
        if folder.is_occupied() and not (options.resume or options.force):
            raise InputError(
                f"There is a run at {path} already. Go on with --resume, move it aside with --force, or choose "
                "another --run-id."
            )
        checkpoint = folder.checkpoints.latest() if options.resume and folder.checkpoints.steps() else None
        return _train(folder, resolved, options, checkpoint)


def _train(folder: RunFolder, resolved: Resolved, options: Options, checkpoint: Checkpoint | None) -> Run:
    seed = secrets.randbelow(10_000) if resolved.config.seed is None else resolved.config.seed
    config = resolved.config.model_copy(update={"seed": seed})
    for note in resolved.notes:
        log.info(note)
    if checkpoint:
        review_changes(checkpoint, config)
    device, threads = choose_device(config), choose_threads(config)
    known = list(checkpoint.manifest["behaviors"] if checkpoint else config.behaviors)
    environment = Environment(config.env, options.source, known[0] if len(known) == 1 else None)
    reporter = Reporter(Sinks(folder), build_callbacks(config.callbacks, options.callbacks), options.on_status)
    interrupts = Interrupts()
    with contextlib.ExitStack() as stack:
        stack.enter_context(using_threads(threads))
        cast = Cast(config, seed, device, None if checkpoint else _donor(config))
        if checkpoint:
            cast.restore(checkpoint.read("training")["behaviors"], checkpoint.read("policies"))
        world = stack.enter_context(contextlib.closing(environment.open()))
        cast.meet(world)
        # Whatever could be refused has been, so the folder may change from here on.
        _prepare_folder(folder, config, checkpoint, force=options.force)
        reporter.sinks.rewind(checkpoint.manifest["metric_files"] if checkpoint else {})
        stack.enter_context(logging_to(logging.FileHandler(folder.logs / "gambol.log", encoding="utf-8")))
        start = f"Resuming {folder.path} at step {checkpoint.step:,}" if checkpoint else f"Training {folder.path}"
        log.info(f"{start} on {environment.label}: seed {seed}, {device}, {threads} thread{'s' * (threads > 1)}.")
        judge = stack.enter_context(contextlib.closing(Judge(config, environment, seed)))
        loop = Loop(config, seed, world, cast, judge, reporter, Saver(folder, config), interrupts, options.stop_at)
        with interrupts.deferred():
            reason = loop.run(checkpoint)
            models = {name: folder.model(name) for name in cast.trainees if folder.model(name).exists()}
            run = Run(folder.path, cast.steps, reason, models)
            _conclude(run, loop)
    return run


def _donor(config: Config) -> Donor | None:
    if (name := config.run.initialize_from) is None:
        return None
    sibling = Path(config.run.results_dir).expanduser() / name
    return Donor(find_checkpoint(Path(name) if Path(name).exists() and not sibling.exists() else sibling))


def _prepare_folder(folder: RunFolder, config: Config, checkpoint: Checkpoint | None, *, force: bool) -> None:
    if force and folder.is_occupied():
        log.info(f"Moved the old run to {folder.move_aside()}.")
    if checkpoint:
        folder.checkpoints.set_aside_after(checkpoint.step)
    replace_file(folder.config_file, dump_yaml(config.to_data()).encode())
    folder.logs.mkdir(exist_ok=True)


def _conclude(run: Run, loop: Loop) -> None:
    config, trainees = loop.config, loop.cast.trainees.values()
    shares = loop.reporter.clock.shares()
    split = ", ".join(f"{part} {share:.0%}" for part, share in shares.items())
    log.info(f"Stopped at step {run.steps:,}, because {run.reason}. Time went to: {split}.")
    for trainee in trainees:
        if trainee.finished and not trainee.updates:
            log.warning(
                f"{trainee.name} never gathered enough for an update. Raise --steps, or lower learner.buffer_size."
            )
    seen = {key for trainee in trainees for key in trainee.metrics.seen}
    if run.steps and (unseen := sorted(set(config.env.info_keys) - seen)):
        log.warning(f"env.info_keys names {unseen}, which the environment never reported.")
    for name, model in run.models.items():
        log.info(f"The model for {name} is {model}")
    if not all(trainee.finished for trainee in trainees) and not loop.judge.target_reached(loop.cast.trainees):
        where = "" if config.run.results_dir == "results" else f' --results-dir "{config.run.results_dir}"'
        log.info(f'To go on: gambol train --resume --run-id "{config.run.id}"{where}')
