"""Finding the facts that `auto` goes by, from a little random play. Nothing is learned from it."""

import math

import numpy as np

from gambol.algorithms.auto.facts import Facts
from gambol.algorithms.exploration import RepeatedActions
from gambol.buffers.episodes import Episodes, EpisodeTracker
from gambol.core.checks import check_steps
from gambol.core.errors import InputError
from gambol.core.seeds import derive_seed, generator
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Steps
from gambol.core.teams import teams_in
from gambol.core.world import GoalDirected, Reporting, World
from gambol.networks.distributions import ActionScale

_SHARE_OF_BUDGET = 0.1
_MOST_STEPS = 50_000
_LONG_EPISODE = 500  # Steps. A longer limit would change no choice.
_LONGEST_REPEAT = 100


class _Observer:
    """It plays one behaviour, and notes what it meets."""

    def __init__(self, name: str, spec: BehaviorSpec, seed: int) -> None:
        self._name, self._spec, self._rng = name, spec, generator(seed, name, "probe")
        self._episodes = EpisodeTracker()
        self._random, self._scale = RepeatedActions(spec.actions, _LONGEST_REPEAT), ActionScale.of(spec.actions, 1.0)
        self.steps = self._agents = self._longest = 0
        self._lowest, self._highest = math.inf, -math.inf
        self._teams: set[int] = set()
        self._sides: set[int] = set()  # Of each game that paid.
        self._was_cut_short = self._has_ended = self._has_masks = self._has_groups = False

    def answer(self, steps: Steps) -> Actions:
        check_steps(self._name, self._spec, steps)
        tick, rows = self._episodes.observe(steps), steps.deciding
        self.steps += len(rows)
        self._agents = max(self._agents, len(self._episodes.ids))
        self._teams.update(teams_in(steps))
        self._has_masks |= rows.mask is not None and not rows.mask.all()
        if rows.group is not None and rows.group_reward is not None:
            grouped = rows.group[rows.group != 0]
            self._has_groups |= len(np.unique(grouped)) < len(grouped)
        rewards = [rows.select(tick.ages > 0)]
        if ended := tick.ended:
            self._note_games(ended)
            self._longest = max(self._longest, int(ended.lengths.max()))
            self._was_cut_short |= not ended.rows.terminated.all()
            self._has_ended |= bool(ended.rows.terminated.any())
            rewards.append(ended.rows.select(ended.rows.terminated))  # A step that is cut short may pay a part.
        for each in rewards:
            paid = each.reward if each.group_reward is None else each.reward + each.group_reward
            self._lowest, self._highest = paid.min(initial=self._lowest), paid.max(initial=self._highest)
        continuous, discrete = self._random.draw(tick.turn, 1.0, self._rng)[1]
        return Actions(self._scale.apply(continuous), discrete)

    def _note_games(self, ended: Episodes) -> None:
        """PettingZoo names no teams. Its players are opponents if what one of them wins, the others lose."""
        for group in np.unique(ended.groups[ended.groups != 0]):
            returns = ended.returns[ended.groups == group]
            if returns.any():
                self._sides.add(len(returns) if np.isclose(returns.sum(), 0) else 1)

    @property
    def _has_paid(self) -> bool:
        """A reward that never varies still counts where an agent can end its episode."""
        if self._lowest > self._highest:
            return False
        return not np.isclose(self._lowest, self._highest, 1e-3, 0) or (self._has_ended and bool(self._highest))

    @property
    def has_seen_enough(self) -> bool:
        return self._has_paid and (self._was_cut_short or self.steps > _LONG_EPISODE * self._agents)

    def facts(self) -> Facts:
        return Facts(
            self._spec,
            agents=max(self._agents, 1),
            time_limit=self._longest if self._was_cut_short else None,
            has_paid=self._has_paid,
            has_masks=self._has_masks,
            has_groups=self._has_groups,
            teams=max(len(self._teams), min(self._sides, default=1)),
        )


def probe(world: World, budget: int, seed: int) -> tuple[dict[str, Facts], int]:
    """The facts about each behaviour that appears, and the steps that were played. It leaves the world to be reset."""
    observers: dict[str, _Observer] = {}
    most, played = min(math.ceil(_SHARE_OF_BUDGET * budget), _MOST_STEPS), 0
    tick = world.reset(derive_seed(seed, "probe"))
    for _ in range(most):
        actions = {}
        for name, steps in tick.items():
            if name not in observers:
                observers[name] = _Observer(name, world.specs[name], seed)
            answer = observers[name].answer(steps)
            if len(steps.deciding):
                actions[name] = answer
        played = sum(each.steps for each in observers.values())
        all_known = observers.keys() == world.specs.keys() and all(each.has_seen_enough for each in observers.values())
        if played >= most or (observers and all_known):
            break
        tick = world.step(actions)
    if isinstance(world, Reporting):
        world.news()  # Those of random play are no part of the run.
    has_goals = _has_goals(world)
    unmet = {name: Facts(spec) for name, spec in world.specs.items()}
    return unmet | {name: each.facts()._replace(has_goals=has_goals) for name, each in observers.items()}, played


def _has_goals(world: World) -> bool:
    try:
        return isinstance(world, GoalDirected) and bool(world.goals())
    except InputError:
        return False
