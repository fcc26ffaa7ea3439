"""Deciding which checkpoint is best, and whether the target has been reached."""

import logging
from collections.abc import Callable, Mapping
from statistics import fmean

from gambol.config.schema import Config
from gambol.core.errors import InputError, WorldError
from gambol.core.schedules import crossed
from gambol.core.types import State
from gambol.core.world import Parameterized, World
from gambol.envs.curriculum import Curriculum
from gambol.envs.environment import Environment
from gambol.evaluation.configured import examine, opponents_of
from gambol.evaluation.players import stand_ins
from gambol.evaluation.scores import players_of
from gambol.metrics.summaries import EVALUATION_RETURN, Summary
from gambol.training.behavior_trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_SHORTEST_CUT = 5000


class Judge:
    """Scores the policies in a world of their own where it can, and otherwise by their training return.

    In symmetric self-play, the best is the one with the highest rating.

    Attributes:
        best: the `step` and `score` of the best so far, and `by` which measure.
    """

    def __init__(self, config: Config, environment: Environment, curriculum: Curriculum, seed: int) -> None:
        self._whole = config
        self._config, self._environment, self._seed = config.evaluation, environment, seed
        self._curriculum = curriculum
        self._every = config.evaluation.every or config.checkpoints.every
        self._evaluates = config.evaluation.every > 0 and environment.can_open_twice
        if config.evaluation.every and not self._evaluates:
            log.warning("There is no second world to evaluate in, so the best checkpoint goes by how training does.")
        self._measure = "evaluation" if self._evaluates else "training"
        # Scores compare only while all of this stays the same.
        task = config.model_dump(
            mode="json", include={"env": {"id", "kwargs", "wrappers", "action_repeat"}, "parameters": True}
        )
        self._basis = [self._measure, task, config.evaluation.episodes, seed, *opponents_of(config)]
        self._world: World | None = None
        self._judged_at = 0
        self._score: float | None = None
        self.best: State | None = None

    def start_afresh(self, trainers: Mapping[str, BehaviorTrainer]) -> None:
        """The task has changed, so earlier scores no longer compare."""
        self._score = self.best = None
        for trainer in trainers.values():
            trainer.metrics.recent.clear()
            trainer.metrics.by_slot.clear()

    def is_due(self, step: int, *, final: bool) -> bool:
        return crossed(self._judged_at, step, self._every) or (final and step > self._judged_at)

    def judge(self, step: int, trainers: Mapping[str, BehaviorTrainer], give_up: Callable[[], bool]) -> list[Summary]:
        """Take a score, and return any evaluation metrics. If it gives up, it stays due."""
        results: dict[str, dict[str, float]] = {}
        if not self._evaluates:
            self._score = _training_return(trainers, settled=False)
        else:
            try:
                if not (results := self._evaluate(trainers, give_up)):
                    return []
                self._score = fmean(result[EVALUATION_RETURN] for result in results.values())
            except (WorldError, InputError) as error:
                log.warning(
                    f"{error}\nThat was in the evaluation at step {step:,}, which is skipped. Training goes on."
                )
                self.close()
                self._score = None
        self._judged_at = step
        # Returns before the first update are those of random actions or of candidates, not of the policy.
        learned = self._evaluates or any(trainer.updates for trainer in trainers.values())
        ratings = [each.rating for each in trainers.values() if each.rating is not None]
        score, measure = self._score, self._measure
        if len(ratings) == 1:
            score, measure = ratings[0], "rating"
        elif ratings and not self._evaluates:  # What one side gains the other loses, so neither can say.
            score, measure = step, "age"
        if learned and score is not None and (self.best is None or score >= self.best["score"]):
            self.best = {"step": step, "score": score, "by": measure}
        return [Summary(name, trainers[name].steps, result) for name, result in results.items()]

    def _evaluate(
        self, trainers: Mapping[str, BehaviorTrainer], give_up: Callable[[], bool]
    ) -> dict[str, dict[str, float]]:
        parameters = self._curriculum.values()
        self._world = self._world or self._environment.open(parameters, self._config.episodes, second=True)
        if isinstance(self._world, Parameterized):
            self._world.set_parameters(parameters)
        policies = {name: trainer.policy for name, trainer in trainers.items()}
        # A deterministic policy can walk in circles where a sampling one always finds the end.
        cut_at = max(_SHORTEST_CUT, 3 * max(trainer.metrics.longest for trainer in trainers.values()))
        episodes = self._config.episodes
        players = players_of(policies) | stand_ins(self._whole.performers, self._world)
        results = examine(
            self._world, players, self._whole, episodes=episodes, seed=self._seed, cut_at=cut_at, give_up=give_up
        )
        return {name: result for name, result in results.items() if name in trainers}

    def target_reached(self, trainers: Mapping[str, BehaviorTrainer]) -> str | None:
        if (target := self._config.target_return) is None or not self._curriculum.finished:
            return None
        score = self._score if self._evaluates else _training_return(trainers, settled=True)
        if score is None or score < target:
            return None
        return f"the {self._measure} return of {score:.4g} reached the target of {target:g}"

    def state(self) -> State:
        return {"judged_at": self._judged_at, "score": self._score, "best": self.best, "basis": self._basis}

    def restore(self, state: State, trainers: Mapping[str, BehaviorTrainer]) -> None:
        self._judged_at = state["judged_at"]
        if state["basis"] == self._basis:
            self._score, self.best = state["score"], state["best"]
            return
        self.start_afresh(trainers)
        if state["best"]:
            log.info(
                "The task or the way of scoring it has changed, so the search for the best checkpoint starts again."
            )

    def close(self) -> None:
        world, self._world = self._world, None
        if world:
            world.close()


def _training_return(trainers: Mapping[str, BehaviorTrainer], *, settled: bool) -> float | None:
    scores = [trainer.training_return(settled=settled) for trainer in trainers.values()]
    known = [score for score in scores if score is not None]
    return fmean(known) if known and len(known) == len(scores) else None
