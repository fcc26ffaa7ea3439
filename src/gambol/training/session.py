"""One process's part in a run: claiming the folder, opening the world, and giving the loop its hooks."""

import contextlib
import gc
import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config
from gambol.core.errors import DivergedError, InputError
from gambol.core.global_random import seeded_globals
from gambol.core.types import State
from gambol.core.world import Batched
from gambol.envs.choosing import engine_for, named_engine
from gambol.envs.curriculum import Curriculum
from gambol.envs.engine import OpenOptions
from gambol.envs.workers.uploads import cluster_for
from gambol.evaluation.configured import require_opponents
from gambol.exporters.run_models import require_export_folder
from gambol.importers.mlagents_run import back_up, read_status, require_no_fork, torch_files
from gambol.importers.transfer import WeightSource
from gambol.metrics.console import LogFile, logging_to
from gambol.metrics.status import Status
from gambol.metrics.summaries import Summary
from gambol.metrics.writer import MetricWriter
from gambol.networks.devices import choose_threads, require_device, using_threads
from gambol.networks.gpu_problems import explaining_lack_of_memory
from gambol.self_play.world import SelfPlayWorld
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.files import patiently
from gambol.storage.locks import require_no_training_inside
from gambol.storage.run_folder import RunFolder
from gambol.storage.snapshots import Snapshots
from gambol.training.auto import resolve_auto
from gambol.training.callback import Callback
from gambol.training.conclusion import Run, conclude
from gambol.training.configuring import configure, configure_for_batch, review
from gambol.training.hooks.callbacks import CallbacksHook, build_callbacks
from gambol.training.hooks.checkpoints import CheckpointsHook, write_config
from gambol.training.hooks.curriculum import CurriculumHook
from gambol.training.hooks.diagnosis import DiagnosisHook
from gambol.training.hooks.evaluation import EvaluationHook
from gambol.training.hooks.last_good import LastGoodHook
from gambol.training.hooks.metrics import MetricsHook
from gambol.training.hooks.run_record import RunRecordHook
from gambol.training.hooks.self_play import SelfPlayHook
from gambol.training.hooks.snapshots import SnapshotsHook
from gambol.training.hooks.status import StatusHook
from gambol.training.hooks.stopping import CompletionHook, Deadline, PauseHook, PlateauHook
from gambol.training.inference import infer
from gambol.training.interrupts import Interrupts
from gambol.training.loop import Loop
from gambol.training.offline import is_offline, open_for_training
from gambol.training.ray_trial import try_ray_layouts
from gambol.training.resume_checks import review_changes
from gambol.training.rollback import roll_back
from gambol.training.sampling_check import check_sampling
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)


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
    if place.inference and (place.max_time or place.until_plateau):
        raise InputError("--max-time and --until-plateau are for training. To end --inference, use --stop-at.")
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
        return Session(folder, request, resolved, options, checkpoint).run(taking_over=taking_over)


class Session:
    """The world stays open from the first attempt to the last, since the Unity Editor could not be opened again."""

    def __init__(
        self, folder: RunFolder, request: Request, resolved: Resolved, options: Options, checkpoint: Checkpoint | None
    ) -> None:
        config, self._request, self._resolved = resolved.config, request, resolved
        self._seed = secrets.randbelow(10_000) if config.seed is None else config.seed
        self._folder, self._options = folder, options
        # A rollback changes these.
        self._config, self._checkpoint = config.model_copy(update={"seed": self._seed}), checkpoint
        self._training: State = {}  # That checkpoint's part.
        require_device(config.device)
        self._interrupts, self._threads = Interrupts(), choose_threads(config)
        self._callbacks = build_callbacks(config.callbacks, options.callbacks)
        self._curriculum = Curriculum(config.parameters, self._seed)
        self._writer = MetricWriter(folder)
        self._explanation = ""  # Of what `auto` chose.
        self._deadline = Deadline(config.run.max_time) if config.run.max_time else None
        known = list(checkpoint.manifest["behaviors"] if checkpoint else config.behaviors)
        self._open_options = OpenOptions(
            options.source,
            behavior=known[0] if len(known) == 1 else None,
            logs=None if config.run.inference else folder.logs,
            side_channels=options.side_channels,
            while_waiting=self._interrupts.raise_if_received,
        )

    def run(self, *, taking_over: bool) -> Run:
        with contextlib.ExitStack() as stack:
            stack.enter_context(explaining_lack_of_memory())
            stack.enter_context(using_threads(1))  # Until a large network asks for more.
            stack.enter_context(seeded_globals(self._seed))
            self._open_world(stack, taking_over=taking_over)
            trainers = self._make_trainers()
            stack.callback(lambda: trainers.close())  # Whichever it is by then.
            require_opponents(self._config, self._world)
            if self._config.run.inference:
                log.info(f"Playing without learning {self._setting()} Ctrl-C ends it.")
                infer(self._world, trainers, self._config, self._interrupts, self._options.stop_at)
                return Run(self._folder.path, trainers.steps, "inference ended", {})
            require_export_folder(self._config.export_to)
            self._begin_writing(stack, taking_over=taking_over)  # Whatever could be refused has been.
            stack.enter_context(self._interrupts.deferred())
            while (run := self._train(trainers)) is None:
                trainers.close()
                trainers.clear()
                gc.collect()  # The old replay must go before the new one comes.
                self._read_checkpoint()
                trainers = self._make_trainers()
            self._record.finished = run.finished
            return run

    def _read_checkpoint(self) -> None:
        self._training = self._checkpoint.read("training") if self._checkpoint else {}

    def _open_world(self, stack: contextlib.ExitStack, *, taking_over: bool) -> None:
        config = self._config
        if self._checkpoint:
            review_changes(self._checkpoint, config)
            self._read_checkpoint()
            self._curriculum.restore(self._training["curriculum"])
        elif taking_over:
            _take_over_lessons(self._folder, self._curriculum)
        if config.run.ray:
            if not named_engine(config).processes:
                raise InputError("--ray puts the simulators on a cluster, so say how many processes with --workers.")
            stack.enter_context(cluster_for(config.run.ray, [config]))
        self._weights = WeightSource(config, self._folder)
        # Games that are only tried must leave nothing in the run's folder, which may yet be refused or moved aside.
        # The caller's side channels may hold messages that are for the first game alone.
        tries_rays = config.starts_from_weights and not (config.run.resume or self._options.side_channels)
        is_tried = config.has_auto or tries_rays
        options = replace(self._open_options, logs=None) if is_tried else self._open_options
        self._engine = engine_for(config, options)
        world = open_for_training(self._engine, self._curriculum.values())
        self._world = stack.enter_context(contextlib.closing(world))
        if config.has_auto:
            self._choose(stack, options)
        elif isinstance(world, Batched) and not config.run.resume:
            self._fit_to_batch(world.num_envs)
        if not is_offline(self._config):
            try_ray_layouts(self._world, self._weights, self._config, self._seed)
        if is_tried and self._engine.external and self._engine.can_open_twice and not is_offline(self._config):
            self._reopen(stack, self._open_options)

    def _fit_to_batch(self, copies: int) -> None:
        """How many copies a batched simulator has is known only once it is open."""
        if resolved := configure_for_batch(self._request, self._resolved, copies):
            self._explanation = " ".join(resolved.notes)
            self._config = resolved.config.model_copy(update={"seed": self._seed})

    def _reopen(self, stack: contextlib.ExitStack, options: OpenOptions) -> None:
        self._world.close()
        self._engine = engine_for(self._config, options)
        self._world = stack.enter_context(contextlib.closing(self._engine.open(self._curriculum.values())))

    def _choose(self, stack: contextlib.ExitStack, options: OpenOptions) -> None:
        asked = replace(self._resolved, config=self._config)
        self._config, self._explanation = resolve_auto(asked, self._engine, self._world, self._seed)
        self._engine = engine_for(self._config, options)
        is_changed = self._config.env != asked.config.env or self._config.has_self_play != asked.config.has_self_play
        if not (is_changed and self._engine.can_be_reopened):
            return
        try:
            self._reopen(stack, options)
        except InputError as error:
            if self._config.env.num_envs == asked.config.env.num_envs:
                raise
            cure = f"auto chose {self._config.env.num_envs} copies. If the task allows only one, add --num-envs 1."
            raise InputError(f"{error}\n{cure}") from error

    def _make_trainers(self) -> Trainers:
        trainers = Trainers(self._config, self._seed, self._world, self._weights, self._threads)
        if self._checkpoint:
            trainers.restore(self._training, self._checkpoint.read("policies"))
        return trainers.meet()

    def _setting(self) -> str:
        where = "offline" if is_offline(self._config) else f"on {self._engine.label}"
        threads = "1 thread" if self._threads == 1 else f"up to {self._threads} threads"
        return f"{where}: seed {self._seed}, {threads}."

    def _begin_writing(self, stack: contextlib.ExitStack, *, taking_over: bool) -> None:
        folder, config, checkpoint = self._folder, self._config, self._checkpoint
        _prepare_folder(folder, config, checkpoint, taking_over=taking_over)
        if not config.run.resume:
            write_config(folder, config)
        log_file = patiently(lambda: LogFile(folder.logs / "gambol.log", encoding="utf-8"))
        stack.enter_context(logging_to(log_file))
        start = f"Resuming {folder.path} at step {checkpoint.step:,}" if checkpoint else f"Training {folder.path}"
        log.info(f"{start} {self._setting()}")
        if self._explanation:
            log.info(f"{self._explanation}\nThose are ordinary settings, and are in {folder.config_file}.")
        self._record = stack.enter_context(RunRecordHook(folder, config, self._writer))
        if not checkpoint and not taking_over:
            self._record.begin()

    def _train(self, trainers: Trainers) -> Run | None:
        """Start or resume the loop. None says that it diverged, and is to be resumed from an earlier checkpoint."""
        config, curriculum, options = self._config, self._curriculum, self._options
        self_play = SelfPlayWorld(self._world, self._seed, trainers.meet)
        last_good = LastGoodHook()
        lessons = CurriculumHook(curriculum, lambda loop: evaluation.start_afresh(loop))
        callbacks = CallbacksHook(self._callbacks, self._folder.checkpoints.path, lessons.choose)
        metrics = MetricsHook(self._writer, curriculum, callbacks.show_summary)

        def write_evaluation(loop: Loop, summary: Summary) -> None:
            callbacks.show_evaluation(loop, summary)
            metrics.write(loop, summary)

        evaluation = EvaluationHook(config, self._engine, curriculum, write_evaluation, lambda: bool(self._interrupts))
        if callbacks.using("on_evaluation") and not (config.evaluation.every and self._engine.can_open_twice):
            log.warning("on_evaluation is called only with evaluation.every, and an env that can be made again.")
        diagnosis = DiagnosisHook(self._folder, config, curriculum, engine=self._engine.section)
        hooks = [
            SelfPlayHook(self_play),
            lessons,
            last_good,
            CompletionHook(),
            evaluation,
            metrics,
            callbacks,
            diagnosis,
            SnapshotsHook(Snapshots(self._folder.history), config.checkpoints.history),
            *([PlateauHook(config.run.until_plateau, curriculum)] if config.run.until_plateau else []),
            PauseHook(self._interrupts, options.stop_at, options.pause, self._deadline),
            CheckpointsHook(self._folder, config, curriculum, evaluation, metrics),
            self._record,
        ]
        if options.on_status:
            hooks.append(StatusHook(options.on_status, options.stop_at))
        loop = Loop(self_play if config.has_self_play else self._world, trainers, hooks, self._seed)
        with contextlib.closing(evaluation), trainers.with_tensors():
            try:
                if self._checkpoint:
                    loop.restore(self._training, self._checkpoint)
                loop.run()
            except DivergedError as error:
                self._checkpoint, self._config = roll_back(self._folder, config, last_good.step, error)
                return None
        callbacks.end(loop)
        run = conclude(self._folder, config, loop, curriculum, diagnosis)
        if run.finished and config.evaluation.check_sampling and not (self._engine.external or is_offline(config)):
            check_sampling(self._world, trainers, config, lambda: bool(self._interrupts))
        return run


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
