"""Deciding which checkpoint is best, and whether the target has been reached."""

import logging
from collections.abc import Callable, Mapping
from statistics import fmean

from gambol.config.schema import Config
from gambol.core.schedules import crossed
from gambol.core.types import State
from gambol.core.world import World
from gambol.training.environments import Environment
from gambol.training.evaluation import evaluate_policies
from gambol.training.summaries import Summary
from gambol.training.trainee import Trainee

log = logging.getLogger(__name__)


class Judge:
    """Scores the policies in a world of their own where it can, and otherwise by their training return.

    Attributes:
        best: the `step` and `score` of the best so far, and `by` which measure.
    """

    def __init__(self, config: Config, environment: Environment, seed: int) -> None:
        self._config, self._environment, self._seed = config.evaluation, environment, seed
        self._every = config.evaluation.every or config.checkpoints.every
        self._evaluates = config.evaluation.every > 0 and environment.can_open_twice
        if config.evaluation.every and not self._evaluates:
            log.warning("There is no second world to evaluate in, so the best checkpoint goes by training return.")
        self._measure = "evaluation" if self._evaluates else "training"
        self._world: World | None = None
        self._judged_at = 0
        self._score: float | None = None
        self.best: State | None = None

    def is_due(self, step: int, *, final: bool) -> bool:
        return crossed(self._judged_at, step, self._every) or (final and step > self._judged_at)

    def judge(self, step: int, trainees: Mapping[str, Trainee], give_up: Callable[[], bool]) -> list[Summary]:
        """Take a score, and return any evaluation metrics. If it gives up, it stays due."""
        summaries = []
        if self._evaluates:
            self._world = self._world or self._environment.open(self._config.episodes)
            policies = {name: trainee.policy for name, trainee in trainees.items()}
            results = evaluate_policies(
                self._world, policies, episodes=self._config.episodes, seed=self._seed, give_up=give_up
            )
            if not results:
                return []
            self._score = fmean(result.mean_return for result in results.values())
            for name, result in results.items():
                scalars = {"Evaluation/Return": result.mean_return, "Evaluation/Return Std": result.std_return}
                scalars["Evaluation/Episode Length"] = result.mean_length
                if result.success_rate is not None:
                    scalars["Evaluation/Success Rate"] = result.success_rate
                summaries.append(Summary(name, trainees[name].steps, scalars))
        else:
            self._score = _training_return(trainees, at_least=1)
        self._judged_at = step
        if self._score is not None and (self.best is None or self._score >= self.best["score"]):
            self.best = {"step": step, "score": self._score, "by": self._measure}
        return summaries

    def target_reached(self, trainees: Mapping[str, Trainee]) -> str | None:
        if (target := self._config.target_return) is None:
            return None
        score = self._score if self._evaluates else _training_return(trainees, at_least=self._config.episodes)
        if score is None or score < target:
            return None
        return f"the {self._measure} return of {score:.4g} reached the target of {target:g}"

    def state(self) -> State:
        return {"judged_at": self._judged_at, "score": self._score, "best": self.best}

    def restore(self, state: State) -> None:
        self._judged_at = state["judged_at"]
        if state["best"] and state["best"]["by"] == self._measure:  # Scores by the other do not compare.
            self._score, self.best = state["score"], state["best"]

    def close(self) -> None:
        if self._world:
            self._world.close()


def _training_return(trainees: Mapping[str, Trainee], at_least: int) -> float | None:
    windows = [trainee.metrics.recent for trainee in trainees.values()]
    if not windows or any(len(window) < at_least for window in windows):
        return None
    return fmean(fmean(window) for window in windows)
