"""After training, which samples its actions: does the deterministic policy play as well?"""

import itertools
import logging
from collections.abc import Callable

from gambol.config.schema import Config
from gambol.core.errors import InputError, WorldError
from gambol.core.world import World
from gambol.evaluation.sampling import advice, may_need_sampling, needs_sampling
from gambol.evaluation.scores import Evaluation, players_of, score_episodes
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)

_SHORTEST_RUN = 20_000  # Steps. A shorter run would mostly give up.
_SHARE_OF_RUN = 0.2  # The most that each measurement may play.


def check_sampling(world: World, trainers: Trainers, config: Config, interrupted: Callable[[], bool]) -> None:
    """It plays in the world that trained, which is then of no further use."""
    policies, seed = trainers.policies, config.seed or 0
    samples = any(each.config.sigma != "none" for each in policies.values())
    if not samples or trainers.steps < _SHORTEST_RUN or config.has_self_play or trainers.fixed:
        return
    agents = max(sum(len(each.waiting.slots) for each in trainers.values()), 1)
    most_ticks = _SHARE_OF_RUN * trainers.steps / agents

    def measure(*, deterministic: bool) -> dict[str, Evaluation]:
        players, ticks = players_of(policies, seed, deterministic=deterministic), itertools.count()
        try:
            scores = score_episodes(
                world,
                players,
                episodes=config.evaluation.episodes,
                seed=seed,
                give_up=lambda: next(ticks) > most_ticks or interrupted(),
            )
        except (WorldError, InputError) as error:
            log.warning(f"{error}\nThat was after training, in a trial of the model, which is saved.")
            return {}
        return {name: Evaluation.of(each) for name, each in scores.items()}

    plain = measure(deterministic=True)
    if any(
        may_need_sampling(policies[name], each, trainers[name].metrics.recent_return) for name, each in plain.items()
    ):
        for name, sampled in measure(deterministic=False).items():
            if name in plain and needs_sampling(policies[name], plain[name], sampled):
                log.warning(advice(name, plain[name], sampled))
