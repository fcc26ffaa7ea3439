"""Periodic evaluation: which checkpoint is best, and whether the target has been reached."""

import logging
from collections.abc import Callable
from statistics import fmean

from gambol.config.schema import Config
from gambol.core.errors import InputError, WorldError
from gambol.core.schedules import crossed, steps_until_crossed
from gambol.core.types import State
from gambol.core.world import Parameterized, World
from gambol.envs.curriculum import Curriculum
from gambol.envs.engine import Engine
from gambol.evaluation.configured import evaluate_as_configured, opponents_of
from gambol.evaluation.player_sources import stand_ins
from gambol.evaluation.scores import players_of
from gambol.metrics.summaries import EVALUATION_RETURN, Summary
from gambol.storage.checkpoints import Checkpoint
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)

_SHORTEST_CUT = 5000
_FEWEST_SCORES, _SHORTEST_INTERVAL = 10, 2000  # Over a run, and in steps.


class EvaluationHook(Hook):
    """Scores the policies in a world of their own where it can, and otherwise by their training return.

    In symmetric self-play, the best is the one with the highest rating.

    Attributes:
        best: the `step` and `score` of the best so far, and `by` which measure.
    """

    key = "evaluation"

    def __init__(
        self,
        config: Config,
        engine: Engine,
        curriculum: Curriculum,
        write: Callable[[Loop, Summary], None],
        give_up: Callable[[], bool],
    ) -> None:
        self._config, self._engine, self._curriculum = config, engine, curriculum
        self._write, self._give_up = write, give_up
        interval = min(config.checkpoints.every, max(config.longest_budget // _FEWEST_SCORES, _SHORTEST_INTERVAL))
        self._every = config.evaluation.every or interval
        self._evaluates = config.evaluation.every > 0 and engine.can_open_twice
        if config.evaluation.every and not self._evaluates:
            log.warning("There is no second world to evaluate in, so the best checkpoint goes by how training does.")
        self._measure = "evaluation" if self._evaluates else "training"
        # Scores compare only while all of this stays the same.
        shaping_the_task = {"env": {"id", "kwargs", "wrappers", "action_repeat"}, "parameters": True}
        task = config.model_dump(mode="json", include=shaping_the_task)  # type: ignore[arg-type]
        self._basis = [self._measure, task, config.evaluation.episodes, config.seed, *opponents_of(config)]
        if config.env.engine:
            self._basis.append(config.env.engine)
        self._world: World | None = None
        self._scored_at = 0
        self._score: float | None = None
        self._returns: dict[str, float] = {}  # Each behaviour's, in the latest evaluation.
        self.best: State | None = None

    def start_afresh(self, loop: Loop) -> None:
        """The task has changed, so earlier scores no longer compare."""
        self._score = self.best = None
        for trainer in loop.trainers.values():
            trainer.metrics.recent.clear()
            trainer.metrics.by_slot.clear()
            trainer.recorder.begin_task()

    def between_ticks(self, loop: Loop) -> None:
        step = loop.trainers.steps
        reached = self._target_reached(loop.trainers)
        is_last = bool(loop.completion or reached) and step > self._scored_at
        if is_last or crossed(self._scored_at, step, self._every):
            self._take_score(loop)
            reached = self._target_reached(loop.trainers)
        loop.completion = loop.completion or reached

    def idle_steps(self, loop: Loop) -> float:
        if self._config.evaluation.target_return is not None and not self._evaluates:
            return 0  # Any episode may reach it.
        return steps_until_crossed(self._scored_at, loop.trainers.steps, self._every)

    def _take_score(self, loop: Loop) -> None:
        """If it gives up, it stays due."""
        trainers, step = loop.trainers, loop.trainers.steps
        results: dict[str, dict[str, float]] = {}
        if self._evaluates:
            try:
                results = self._evaluate(trainers)
                if not results:
                    return
                self._score = fmean(result[EVALUATION_RETURN] for result in results.values())
            except (WorldError, InputError) as error:
                log.warning(
                    f"{error}\nThat was in the evaluation at step {step:,}, which is skipped. Training goes on."
                )
                self.close()
                self._score = None
        else:
            self._score = _mean_if_known([*self._steady_returns(trainers).values()])
        self._scored_at = step
        self._returns = {name: result[EVALUATION_RETURN] for name, result in results.items()}
        self.best = self._best_with(trainers, self._score)
        for name, result in results.items():
            self._write(loop, Summary(name, trainers[name].steps, result))

    def _steady_returns(self, trainers: Trainers) -> dict[str, float | None]:
        """Over as many episodes as there are, so that the best is not merely the luckiest."""
        scores = {}
        for name, trainer in trainers.items():
            latest = trainer.recorder.evidence.this_task.latest(self._every / len(trainers))
            has_more = latest.episodes > 2 * self._config.evaluation.episodes
            scores[name] = latest.mean_return if has_more else trainer.training_return(settled=False)
        return scores

    def _best_with(self, trainers: Trainers, score: float | None) -> State | None:
        """The best so far, if the policies have this score now."""
        if not self._evaluates and not any(trainer.updates for trainer in trainers.values()):
            return self.best  # Those returns are of random actions or of candidates, and not of the policy.
        ratings = [trainer.rating for trainer in trainers.values() if trainer.rating is not None]
        measure = self._measure
        if len(ratings) == 1:
            score, measure = ratings[0], "rating"
        elif ratings and not self._evaluates:  # What one side gains the other loses, so neither can say.
            score, measure = trainers.steps, "age"
        if score is not None and (self.best is None or score >= self.best["score"]):
            return {"step": trainers.steps, "score": score, "by": measure}
        return self.best

    def _evaluate(self, trainers: Trainers) -> dict[str, dict[str, float]]:
        config, parameters = self._config, self._curriculum.values()
        episodes = config.evaluation.episodes
        world = self._world = self._world or self._engine.open(parameters, episodes, second=True)
        if isinstance(world, Parameterized):
            world.set_parameters(parameters)
        # A deterministic policy can walk in circles where a sampling one always finds the end.
        cut_at = max(_SHORTEST_CUT, 3 * max(trainer.metrics.longest for trainer in trainers.values()))
        players = players_of(trainers.policies) | stand_ins(config.fixed_players, world)
        seed = config.seed or 0
        results = evaluate_as_configured(
            world, players, config, episodes=episodes, seed=seed, cut_at=cut_at, give_up=self._give_up
        )
        return {name: result for name, result in results.items() if name in trainers}

    def _target_reached(self, trainers: Trainers) -> str | None:
        target = self._config.evaluation.target_return
        if target is None or not self._curriculum.finished:
            return None
        score = self._score
        if not self._evaluates:
            score = _mean_if_known([trainer.training_return(settled=True) for trainer in trainers.values()])
        if score is None or score < target:
            return None
        return f"the {self._measure} return of {score:.4g} reached the target of {target:g}"

    def facts(self, loop: Loop) -> State:
        trainers, best, returns = loop.trainers, self.best, self._steady_returns(loop.trainers)
        if loop.stop_reason or loop.intermission:
            # This may be the best to ship. It is not remembered, so that a resume goes as an unbroken run would.
            best = best if self._evaluates else self._best_with(trainers, _mean_if_known([*returns.values()]))
        evaluated = self._returns if self._scored_at == trainers.steps else {}
        scores = {}
        for name, trainer in trainers.items():
            if trainer.rating is not None:
                scores[name] = {"score": trainer.rating, "scored_by": "rating"}
            elif name in evaluated:
                scores[name] = {"score": evaluated[name], "scored_by": "evaluation"}
            elif returns[name] is not None:
                scores[name] = {"score": returns[name], "scored_by": "training"}
        return {"best": best, "scores": scores}

    def state(self) -> State:
        scores = {"score": self._score, "returns": self._returns}
        return {"scored_at": self._scored_at, **scores, "best": self.best, "basis": self._basis}

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        self._scored_at = state["scored_at"]
        if state["basis"] == self._basis:
            self._score, self._returns, self.best = state["score"], state.get("returns", {}), state["best"]
            return
        self.start_afresh(loop)
        if state["best"]:
            log.info(
                "The task or the way of scoring it has changed, so the search for the best checkpoint starts again."
            )

    def close(self) -> None:
        world, self._world = self._world, None
        if world:
            world.close()


def _mean_if_known(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known and len(known) == len(scores) else None
