"""One run of an experiment: trained as far as it is asked, and then scored."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Protocol

from gambol.config.layers import Layer, setting_layer
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.core.errors import DivergedError, GambolError, suggest
from gambol.core.types import State
from gambol.envs.choosing import named_engine
from gambol.storage import record
from gambol.storage.run_folder import RunFolder

WAITING = "waiting"


@dataclass(frozen=True)
class Job:
    """`config` is whole. `notes` go into the run's record. It is scored at `stop_at`, or else at its end.

    Its score is that of `behavior`, or else the mean over them all.
    """

    config: Config
    episodes: int
    stop_at: int | None = None
    notes: State = field(default_factory=dict)
    behavior: str | None = None

    @property
    def path(self) -> Path:
        return Path(self.config.run.results_dir).expanduser() / self.config.run.id

    @property
    def steps(self) -> int:
        return sum(each.steps for each in self.config.behaviors.values() if not each.player) or self.config.steps


class Outcome(NamedTuple):
    """`status` is as in a run's record. There is a `score` if it got that far."""

    status: str
    score: float | None = None
    error: str | None = None

    @staticmethod
    def recorded(job: Job) -> "Outcome":
        saved = record.read_record(job.path)
        scores = {name: each["return"] for name, each in (saved.get("scores") or {}).items()}
        if scores and job.behavior not in (None, *scores):
            return Outcome(record.FAILED, None, f"There is no such --behavior. {suggest(str(job.behavior), scores)}")
        score = (scores[job.behavior] if job.behavior else fmean(scores.values())) if scores else None
        return Outcome(saved.get("status", WAITING), score, saved.get("error"))


class Runner(Protocol):
    """Whatever carries jobs out, up to `capacity` of them at a time."""

    capacity: int

    def start(self, job: Job) -> None: ...

    def wait(self, seconds: float) -> list[tuple[Job, Outcome]]:
        """The jobs that end within that time."""


def placed(config: Config, home: Path, name: str, seed: int, number: int) -> Config:
    """As the run `home/name`, which is the experiment's `number`th: on one thread, and on ports of its own."""
    config = named_engine(config).for_experiment(number)
    run = config.run.model_copy(update={"id": f"{home.name}/{name}", "results_dir": str(home.parent), "ray": None})
    return config.model_copy(update={"run": run, "seed": seed, "threads": config.threads or 1})


def failed(job: Job, error: str, status: str = record.FAILED) -> Outcome:
    record.update_record(
        job.path, **job.notes, config=job.config.to_data(), tags=job.config.tags, status=status, error=error
    )
    return Outcome(status, None, error)


def carry_out(job: Job, pause: Callable[[], bool]) -> Outcome:
    """In a process that is given over to it. It goes on from any checkpoint, and whatever goes wrong is an outcome."""
    from gambol.evaluation.setup import final_scores
    from gambol.training.session import Options, run_training  # The parent has no need of torch.

    folder = RunFolder(job.path)
    resume = bool(folder.checkpoints.steps())
    if not resume and folder.results():  # Its record is left alone too.
        return Outcome(
            record.FAILED, None, "It has results but no checkpoint. Put its checkpoints back, or move it away."
        )
    try:
        if not resume and folder.is_occupied():
            folder.move_aside()
        request = Request([Layer(job.config.to_data())], [setting_layer("run.resume", resume, "")])
        try:
            run = run_training(request, Options(job.stop_at, pause=pause))
        finally:
            record.update_record(job.path, **job.notes)
        if run.finished or (job.stop_at is not None and run.steps >= job.stop_at):
            facts = folder.checkpoints.latest().manifest["behaviors"].values()
            scores, untrained = final_scores(job.path, job.episodes), not all(each["updates"] for each in facts)
            record.update_record(job.path, scores=scores, episodes=job.episodes, untrained=untrained)
    except (KeyboardInterrupt, SystemExit):
        return Outcome(record.STOPPED)
    except GambolError as error:
        return failed(job, str(error), record.DIVERGED if isinstance(error, DivergedError) else record.FAILED)
    except Exception:
        return failed(job, traceback.format_exc())
    return Outcome.recorded(job)
