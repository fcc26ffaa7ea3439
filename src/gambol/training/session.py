"""One process's part in a run: claiming the folder, putting the loop together, and running it."""

import contextlib
import gc
import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import OffPolicyConfig
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.core.errors import DivergedError, InputError
from gambol.core.global_random import seeded_globals
from gambol.core.world import Parameterized
from gambol.envs.curriculum import Curriculum
from gambol.envs.environment import Environment
from gambol.envs.workers.uploads import cluster_for
from gambol.evaluation.configured import require_opponents
from gambol.importers.mlagents_run import back_up, read_status, require_no_fork, torch_files
from gambol.importers.transfer import WeightSource
from gambol.metrics.console import LogFile, logging_to
from gambol.metrics.status import Status
from gambol.metrics.writer import MetricWriter
from gambol.networks.devices import choose_threads, require_device, using_threads
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.files import patiently
from gambol.storage.locks import require_no_training_inside
from gambol.storage.run_folder import RunFolder
from gambol.training.configuring import configure, review
from gambol.training.hooks.callbacks import Callback, build_callbacks
from gambol.training.hooks.checkpoints import Saver
from gambol.training.hooks.evaluation import Judge
from gambol.training.hooks.metrics import Reporter
from gambol.training.inference import play
from gambol.training.interrupts import Interrupts
from gambol.training.loop import Loop
from gambol.training.offline import is_offline, open_for_training
from gambol.training.resume_checks import review_changes
from gambol.training.rollback import roll_back
from gambol.training.run_record import RunRecord
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A run that has stopped.

    Attributes:
        path: its folder, for `gambol.load`.
        steps: agent decisions so far, over all behaviours.
        reason: why it stopped.
        models: each behaviour's ONNX file.
        finished: it did all its steps or reached its target, rather than being stopped early.
    """

    path: Path
    steps: int
    reason: str
    models: dict[str, Path]
    finished: bool = False


@dataclass(frozen=True)
class Options:
    """What belongs to one call rather than to the run's config."""

    stop_at: int | None = None
    source: Any = None
    callbacks: Sequence[Callback] = ()
    side_channels: Sequence[Any] = ()
    on_status: Callable[[Status], None] | None = None
    pause: Callable[[], bool] = lambda: False


def run_training(request: Request, options: Options) -> Run:
    if options.stop_at is not None and options.stop_at < 0:
        raise InputError(f"--stop-at must be a step, 0 or more, but is {options.stop_at}.")
    place = request.run()
    path = Path(place.results_dir).expanduser() / place.id
    folder = RunFolder.existing(path) if place.resume else RunFolder(path)
    taking_over = place.resume and not folder.checkpoints.steps() and bool(torch_files(path))
    if place.resume and not taking_over and not folder.checkpoints.steps():
        folder.require_nothing_to_lose()
    # ML-Agents remembers nothing of a run's settings, so a config given to it is the whole config.
    remembers = place.resume and folder.config_file.exists() and not (taking_over and request.file)
    resolved = configure(request, folder.config_file if remembers else None)
    review(resolved)
    if place.resume and place.force:
        log.warning("Both resume and force are set. The run is resumed, as in ML-Agents.")
    # Inference changes nothing, so it may watch a run that is being trained.
    with contextlib.nullcontext() if place.inference else folder.locked():
        if folder.is_occupied() and not (place.resume or place.force or place.inference):
            raise InputError(
                f"There is a run at {path} already. Go on with --resume, move it aside with --force, or choose "
                "another --run-id."
            )
        if place.force and not (place.resume or place.inference):
            require_no_training_inside(path)
        checkpoint = folder.checkpoints.latest() if place.resume and folder.checkpoints.steps() else None
        if checkpoint:
            folder.name_files(checkpoint.manifest["behaviors"])
            require_no_fork(path)
        return _run(folder, resolved.config, options, checkpoint, taking_over=taking_over)


def _run(
    folder: RunFolder, config: Config, options: Options, checkpoint: Checkpoint | None, *, taking_over: bool
) -> Run:
    seed = secrets.randbelow(10_000) if config.seed is None else config.seed
    config = config.model_copy(update={"seed": seed})
    require_device(config.device)
    threads, interrupts = choose_threads(config), Interrupts()
    known = list(checkpoint.manifest["behaviors"] if checkpoint else config.behaviors)
    environment = Environment(
        config,
        options.source,
        behavior=known[0] if len(known) == 1 else None,
        logs=None if config.run.inference else folder.logs,
        side_channels=options.side_channels,
        while_waiting=interrupts.raise_if_received,
    )
    reporter = Reporter(MetricWriter(folder), build_callbacks(config.callbacks, options.callbacks), options.on_status)
    with contextlib.ExitStack() as stack:
        stack.enter_context(using_threads(threads))
        stack.enter_context(seeded_globals(seed))
        if config.run.ray:
            if not (config.env.workers or environment.is_unity):
                raise InputError("--ray puts the simulators on a cluster, so say how many processes with --workers.")
            stack.enter_context(cluster_for(config.run.ray, [config]))
        cast, curriculum = Trainers(config, seed, WeightSource(config, folder)), Curriculum(config.parameters, seed)
        training = checkpoint.read("training") if checkpoint else {}
        if checkpoint:
            review_changes(checkpoint, config)
            curriculum.restore(training["curriculum"])
        elif taking_over:
            _take_over_lessons(folder, curriculum)
        world = stack.enter_context(contextlib.closing(open_for_training(environment, curriculum.values())))
        if checkpoint:
            cast.restore(training, checkpoint.read("policies"), world)
        stack.callback(lambda: cast.close())  # A rollback replaces it.
        cast.meet(world)
        require_opponents(config, world)
        where = "offline" if is_offline(config) else f"on {environment.label}"
        setting = f"{where}: seed {seed}, {threads} thread{'s' * (threads > 1)}."
        if config.run.inference:
            log.info(f"Playing without learning {setting} Ctrl-C ends it.")
            play(world, cast, config, interrupts, options.stop_at)
            return Run(folder.path, cast.steps, "inference ended", {})

        # Whatever could be refused has been, so the folder may change from here on.
        saver = Saver(folder, config)
        _prepare_folder(folder, config, checkpoint, taking_over=taking_over)
        if not config.run.resume:
            saver.write_config()
        if checkpoint:
            reporter.rewind(checkpoint.manifest["metric_files"])
        log_file = patiently(lambda: LogFile(folder.logs / "gambol.log", encoding="utf-8"))
        stack.enter_context(logging_to(log_file))
        start = f"Resuming {folder.path} at step {checkpoint.step:,}" if checkpoint else f"Training {folder.path}"
        log.info(f"{start} {setting}")
        judge = stack.enter_context(contextlib.closing(Judge(config, environment, curriculum, seed)))
        record = stack.enter_context(RunRecord(folder, config, reporter.sinks))
        if not checkpoint:
            record.begin()
        loop = Loop(
            config,
            seed,
            world,
            cast,
            curriculum,
            judge,
            reporter,
            saver,
            interrupts,
            options.stop_at,
            options.pause,
            on_accepted=record.begin,
        )
        with interrupts.deferred():
            while True:
                try:
                    run = _conclude(folder, loop, loop.run(checkpoint, training))
                    record.finished = run.finished
                    return run
                except DivergedError as error:
                    checkpoint, config = roll_back(folder, loop.config, loop.last_good, error)
                # The world stays open, since the Editor could not be opened again.
                training = checkpoint.read("training")
                cast.close()
                cast = Trainers(config, seed, WeightSource(config, folder))
                loop = replace(loop, config=config, cast=cast, saver=Saver(folder, config))
                gc.collect()  # The old replay must go before the new one comes.
                cast.restore(training, checkpoint.read("policies"), world)
                cast.meet(world)
                curriculum.restore(training["curriculum"])
                if isinstance(world, Parameterized):
                    world.set_parameters(curriculum.values())
                reporter.rewind(checkpoint.manifest["metric_files"])


def _take_over_lessons(folder: RunFolder, curriculum: Curriculum) -> None:
    if (lessons := read_status(folder.path, "lesson_num")) is not None:
        curriculum.go_to({name: max(int(lesson), 0) for name, lesson in lessons.items()})
    elif curriculum.lessons:
        log.warning("The ML-Agents run has no training_status.json, so its parameters start from their first lessons.")


def _prepare_folder(folder: RunFolder, config: Config, checkpoint: Checkpoint | None, *, taking_over: bool) -> None:
    if taking_over:
        log.info(f"This is an ML-Agents run. What Gambol might overwrite is copied to {back_up(folder.path)}.")
    elif checkpoint:
        if backup := folder.keep_later_results(checkpoint):
            log.warning(
                f"The run had models that checkpoint {checkpoint.step} did not make. They are kept in {backup}."
            )
        folder.checkpoints.set_aside_after(checkpoint.step)
    elif not config.run.resume and folder.is_occupied():
        log.info(f"Moved the old run to {folder.move_aside()}.")
    folder.logs.mkdir(parents=True, exist_ok=True)


def _sooner(settings: BehaviorConfig) -> str:
    """What would bring the first update forward."""
    if isinstance(settings.learner, OffPolicyConfig):
        return "lower learner.warmup_steps. learner.buffer_size must also be well above the number of agents"
    return f"lower learner.{'directions' if settings.algo == 'ars' else 'buffer_size'}"


def _conclude(folder: RunFolder, loop: Loop, reason: str) -> Run:
    models = {name: folder.model(name) for name in loop.cast.trainers if folder.model(name).exists()}
    config, trainers = loop.config, loop.cast.trainers.values()
    finished = all(trainer.finished for trainer in trainers) or bool(loop.judge.target_reached(loop.cast.trainers))
    run = Run(folder.path, loop.cast.steps, reason, models, finished and bool(trainers))
    shares = loop.reporter.clock.shares()
    split = ", ".join(f"{part} {share:.0%}" for part, share in shares.items())
    log.info(f"Stopped at step {run.steps:,}, because {run.reason}. Time went to: {split}.")
    for trainer in trainers:
        if trainer.finished and not trainer.updates and loop.reporter.clock.speed(run.steps):
            log.warning(
                f"{trainer.name} never gathered enough for an update. Raise --steps, or {_sooner(trainer.config)}."
            )
    seen = {key for trainer in trainers for key in trainer.metrics.seen}
    if run.steps and (unseen := sorted(set(config.env.info_keys) - seen)):
        log.warning(f"env.info_keys names {unseen}, which the environment never reported.")
    if any(trainer.finished for trainer in trainers) and (unreported := loop.curriculum.unreported(loop.cast.trainers)):
        log.warning(f"A lesson waits for {unreported}, which the environment never reported, so it cannot end.")
    if absent := sorted(config.behaviors.keys() - loop.world.specs.keys() - loop.cast.trainers.keys()):
        log.warning(f"The config lists {absent}, which did not appear. The environment had {list(loop.cast.trainers)}.")
    for name, model in run.models.items():
        log.info(f"The model for {name} is {model}")
    if not finished:
        home = Path(config.run.results_dir).as_posix()  # On Windows a last backslash would escape the quote.
        where = "" if home == "results" else f' --results-dir "{home}"'
        log.info(f'To go on: gambol train --resume --run-id "{config.run.id}"{where}')
    return run
