"""One behaviour's part in self-play: its pool of snapshots, and an opponent for each team that is not learning."""

from typing import Protocol

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.config.behavior import BehaviorConfig
from gambol.core.schedules import crossed
from gambol.core.seeds import generator
from gambol.core.steps import NO_IDS, Actions, Steps
from gambol.core.teams import interleave, share_of, teams_in, teams_of
from gambol.core.types import Array, State
from gambol.evaluation.fixed_behavior import FixedBehavior, actions_of
from gambol.policy.players import PolicyPlayer
from gambol.policy.policy import Policy
from gambol.self_play.pool import Pool, Snapshot


class Trainer(Protocol):
    """What self-play needs of a behaviour in training."""

    name: str
    config: BehaviorConfig
    steps: int
    rating: float | None

    @property
    def policy(self) -> Policy: ...

    @property
    def finished(self) -> bool: ...


def _weights(policy: Policy) -> State:
    return {key: part for key, part in policy.state().items() if key in ("actor", "normalizers")}


class Opponent(FixedBehavior):
    """It has a policy of its own, so nothing that saves or exports the learner can meet it.

    Attributes:
        snapshot: the step of the one that it plays, or None for a copy of the learner.
    """

    def __init__(self, learner: Policy, rng: np.random.Generator | None) -> None:
        self.policy = learner.twin()
        super().__init__(learner.name, PolicyPlayer(self.policy, rng))
        self.snapshot: int | None = None

    def state(self) -> State:
        return super().state() | {"weights": _weights(self.policy), "snapshot": self.snapshot}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.policy.restore(state["weights"])
        self.snapshot = state["snapshot"]


class Opponents:
    """It starts with one snapshot in its pool.

    Attributes:
        by_team: the opponent that plays each team but the learning one.
        teams: those that this behaviour's agents have been on.
        turn_began: the learner's step at the last change of team.
    """

    def __init__(self, trainer: Trainer, seed: int) -> None:
        assert trainer.config.self_play
        self.trainer, self.config = trainer, trainer.config.self_play
        self.pool = Pool(self.config, generator(seed, trainer.name, "opponents"))
        self.by_team: dict[int, Opponent] = {}
        self.teams: list[int] = []
        self.turn_began, self._since_swap = trainer.steps, 0
        self._rng = generator(seed, trainer.name, "opponents' actions")
        self._waiting: Array = NO_IDS  # The team of each deciding row.
        self._keep_snapshot()

    def _keep_snapshot(self) -> None:
        assert self.trainer.rating is not None
        self.pool.snapshots.append(Snapshot(self.trainer.steps, _weights(self.trainer.policy), self.trainer.rating))

    def _new_opponent(self) -> Opponent:
        return Opponent(self.trainer.policy, None if self.trainer.config.deterministic else self._rng)

    def split(self, steps: Steps, learning: int) -> tuple[Steps, dict[int, Episodes]]:
        """The learning team's share of a tick, and the episodes that it ended for each other team."""
        self._waiting = teams_of(steps.deciding)
        for team in teams_in(steps):
            if team not in self.teams:
                self.teams.append(team)
            if team != learning and team not in self.by_team:
                self.by_team[team] = self._new_opponent()
                self._swap(self.by_team[team])
        ended = {}
        for team, opponent in self.by_team.items():
            if episodes := opponent.observe(share_of(steps, team)).ended:
                ended[team] = episodes
        return share_of(steps, learning), ended

    def merge(self, learners: Actions | None, learning: int) -> Actions | None:
        """The actions for every team, given the learning team's."""
        answers = actions_of(self.by_team)
        self._since_swap += sum(len(each.continuous) for each in answers.values())
        if learners is not None:
            answers[learning] = learners
        return interleave(self._waiting, answers) if answers else None

    def advance(self) -> None:
        """Take the snapshot and make the swaps that are due."""
        if crossed(self.pool.snapshots[-1].step, self.trainer.steps, self.config.save_steps):
            self._keep_snapshot()
        due = self._since_swap >= self.config.swap_steps
        if due:
            self._since_swap = 0
        for opponent in self.by_team.values():
            has_left_pool = opponent.snapshot is not None and not self.pool.find(opponent.snapshot)
            if due or has_left_pool:
                self._swap(opponent)

    def _swap(self, opponent: Opponent) -> None:
        snapshot = self.pool.choose()
        opponent.snapshot = snapshot.step if snapshot else None
        opponent.policy.restore(snapshot.weights if snapshot else _weights(self.trainer.policy))

    def change_team(self) -> None:
        """The world is reset next, and opponents are drawn afresh as its teams appear."""
        self.by_team = {}
        self.turn_began, self._since_swap = self.trainer.steps, 0

    def state(self) -> State:
        return {
            "pool": self.pool.state(),
            "opponents": [[team, each.state()] for team, each in self.by_team.items()],
            "teams": self.teams,
            "counts": [self.turn_began, self._since_swap],
            "waiting": self._waiting,
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self.pool.restore(state["pool"])
        for team, saved in state["opponents"]:
            self.by_team[team] = self._new_opponent()
            self.by_team[team].restore(saved)
        self.teams, self._waiting = state["teams"], state["waiting"]
        self.turn_began, self._since_swap = state["counts"]
        self._rng.bit_generator.state = state["rng"]
