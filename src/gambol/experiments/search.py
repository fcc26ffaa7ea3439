"""A study's trials. Each trains its seeds in stages, and is pruned if it scores below the median after one."""

import logging
import warnings
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from gambol.core.errors import GambolError, InputError
from gambol.core.imports import import_extra
from gambol.core.seeds import derive_seed
from gambol.core.types import State
from gambol.experiments.jobs import Job, Outcome, Runner, placed
from gambol.experiments.spaces import suggest_settings, with_settings
from gambol.experiments.sweep import format_value
from gambol.storage import record

log = logging.getLogger(__name__)

STAGES = 3
_AT_RANDOM = 6  # Trials before the sampler begins to learn.
_MOST_REFUSED = 200  # Invalid configs in a row.
_MOST_FAILED = 5  # Failed trials in a row.


def import_optuna() -> Any:
    optuna = import_extra("optuna", "tune", "gambol tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


@dataclass
class _Attempt:
    trial: Any
    jobs: list[Job]
    stage: int
    outcomes: list[Outcome] = field(default_factory=list)


class Search:
    """The study is Optuna's own SQLite file, which its tools can open."""

    def __init__(self, folder: Path, plan: State, runner: Runner) -> None:
        self._optuna = optuna = import_optuna()
        self._folder = folder
        self._plan = plan
        self._runner = runner
        from sqlalchemy.engine import URL  # Optuna's own dependency, which knows what to escape.

        address = URL.create("sqlite", database=str((folder / "study.db").resolve()))
        self._storage = optuna.storages.RDBStorage(address.render_as_string())
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
        self._study = optuna.create_study(
            storage=self._storage, study_name="gambol", direction="maximize", pruner=pruner, load_if_exists=True
        )
        self._attempts: dict[Path, _Attempt] = {}
        self._queue: deque[Job] = deque()
        self._running = self._failures = self._lost = 0
        self._warned = False
        for trial in self._trials("RUNNING"):  # They go on from their checkpoints, as new trials.
            self._study.tell(trial.number, state=optuna.trial.TrialState.FAIL)
            if "name" in trial.user_attrs:
                carried = {"name": trial.user_attrs["name"], "scores": list(trial.intermediate_values.values())}
                self._study.enqueue_trial(trial.params, user_attrs=carried)

    def _trials(self, *states: str) -> list[Any]:
        wanted = [self._optuna.trial.TrialState[each] for each in states]
        return list(self._study.get_trials(deepcopy=False, states=wanted))

    def _begun(self) -> int:
        """The number of trials begun. Failures under an earlier command do not count, as the cause may be fixed."""
        return len(self._trials("COMPLETE", "PRUNED", "RUNNING")) + self._lost

    def run(self) -> list[tuple[str, State]]:
        """The names and settings of the trials that ran to their ends, best first."""
        while True:
            while self._running < self._runner.capacity and (self._queue or self._begun() < self._plan["trials"]):
                if not self._queue:
                    self._begin()
                self._runner.start(self._queue.popleft())
                self._running += 1
            if not self._running:
                ranked = sorted(self._trials("COMPLETE"), key=lambda each: -each.value)
                if not ranked:
                    raise GambolError("No trial ran to its end. Mend the cause above, then use --resume.")
                return [(each.user_attrs["name"], each.user_attrs["settings"]) for each in ranked]
            for job, outcome in self._runner.wait(1.0):
                self._running -= 1
                attempt = self._attempts[job.path.parent]
                attempt.outcomes.append(outcome)
                if len(attempt.outcomes) == len(attempt.jobs):
                    self._review(attempt)

    def _ask(self) -> Any:
        """Seeded by the trial's number, so that a resumed study does not draw its first trials again."""
        seed = derive_seed(self._plan["first_seed"], "trial", len(self._study.get_trials(deepcopy=False)))
        with warnings.catch_warnings(action="ignore"):
            self._study.sampler = self._optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=_AT_RANDOM, constant_liar=True
            )
        return self._study.ask()

    def _begin(self) -> None:
        plan = self._plan
        for refused in range(_MOST_REFUSED + 1):
            trial = self._ask()
            settings = suggest_settings(trial, plan["space"])
            try:
                config = with_settings(plan["config"], settings | {"checkpoints.keep": 1})
                break
            except InputError as error:  # Such as a batch that is larger than the buffer. It does not count.
                self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)
                if refused == _MOST_REFUSED:
                    raise InputError(
                        f"The space gives hardly any valid config. The last was refused thus: {error}"
                    ) from None
        name = trial.user_attrs.get("name", f"trial-{trial.number}")
        scores = trial.user_attrs.get("scores", [])[: STAGES - 1]
        trial.set_user_attr("name", name)
        trial.set_user_attr("settings", settings)
        for stage, score in enumerate(scores):
            trial.report(score, stage)
        seeds = range(plan["first_seed"], plan["first_seed"] + plan["seeds"])
        jobs = []
        for seed in seeds:
            index = trial.number * len(seeds) + seed
            seeded = placed(config, self._folder, f"trials/{name}/seed-{seed}", seed, index)
            jobs.append(Job(seeded, plan["episodes"], behavior=plan["behavior"]))
        attempt = _Attempt(trial, jobs, stage=len(scores))
        self._attempts[attempt.jobs[0].path.parent] = attempt
        self._enqueue(attempt)

    def _enqueue(self, attempt: _Attempt) -> None:
        attempt.outcomes = []
        for job in attempt.jobs:
            stop_at = None
            if attempt.stage < STAGES - 1:
                stop_at = job.steps * (attempt.stage + 1) // STAGES
            self._queue.append(replace(job, stop_at=stop_at))

    def _review(self, attempt: _Attempt) -> None:
        trial = attempt.trial
        name = trial.user_attrs["name"]
        scores = [each.score for each in attempt.outcomes if each.score is not None]
        if len(scores) < len(attempt.outcomes):
            self._fail(trial, next(each for each in attempt.outcomes if each.score is None))
            return
        self._failures = 0
        names = list(record.read_record(attempt.jobs[0].path)["scores"])
        if len(names) > 1 and not (self._plan["behavior"] or self._warned):
            self._warned = True
            log.warning(f"A score is the mean over {names}. If they are opponents, choose one with --behavior.")
        score = fmean(scores)
        trial.report(score, attempt.stage)
        if attempt.stage == STAGES - 1:
            self._study.tell(trial, score)
            settings = ", ".join(
                f"{key.rpartition('.')[2]} {format_value(value)}" for key, value in trial.user_attrs["settings"].items()
            )
            log.info(f"{self._progress()} {name} scored {score:.4g} (best {self._study.best_value:.4g}): {settings}")
        elif trial.should_prune():
            self._study.tell(trial, state=self._optuna.trial.TrialState.PRUNED)
            log.info(
                f"{self._progress()} {name} was pruned at {score:.4g}, after {attempt.stage + 1} of {STAGES} stages."
            )
        else:
            attempt.stage += 1
            self._enqueue(attempt)

    def _fail(self, trial: Any, outcome: Outcome) -> None:
        if outcome.status == record.STOPPED:
            raise KeyboardInterrupt  # The run received the interrupt before this process did.
        trial.set_user_attr("error", outcome.error)
        # The sampler learns to avoid what was pruned, and takes no notice of what failed.
        states = self._optuna.trial.TrialState
        state = states.PRUNED if outcome.status == record.DIVERGED else states.FAIL
        self._study.tell(trial, state=state)
        log.warning(f"{self._progress()} {trial.user_attrs['name']} {outcome.status}: {outcome.error}")
        if outcome.status == record.FAILED:
            self._lost += 1
            self._failures += 1
        if self._failures >= _MOST_FAILED:
            raise GambolError(f"{_MOST_FAILED} trials in a row have failed. Mend the cause above, then use --resume.")

    def _progress(self) -> str:
        return f"[{self._begun() - len(self._trials('RUNNING'))}/{self._plan['trials']}]"

    def close(self) -> None:
        """Windows cannot move a folder while its database is open."""
        self._storage.remove_session()
        self._storage.engine.dispose()
