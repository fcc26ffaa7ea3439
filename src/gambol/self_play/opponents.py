"""One behaviour's part in self-play: its pool, and an opponent for each team that is not learning."""

import numpy as np

from gambol.buffers.episodes import Episodes, EpisodeTracker, Turn
from gambol.core.schedules import crossed
from gambol.core.seeds import generator
from gambol.core.steps import NO_IDS, Actions, Rows, Steps
from gambol.core.teams import interleave, share_of, teams_in, teams_of
from gambol.core.types import Array, State
from gambol.evaluation.players import PolicyPlayer
from gambol.policy.policy import Policy
from gambol.self_play.pool import Pool, Snapshot
from gambol.training.behavior_trainer import BehaviorTrainer


def _weights(policy: Policy) -> State:
    return {key: part for key, part in policy.state().items() if key in ("actor", "normalizers")}


class Opponent:
    """A policy of its own, so nothing that saves or exports the learner can meet it.

    Attributes:
        snapshot: the step of the one that it plays, or None for a copy of the learner.
    """

    def __init__(self, learner: Policy, rng: np.random.Generator | None) -> None:
        self.policy = learner.twin()
        self._player, self._episodes = PolicyPlayer(self.policy, rng), EpisodeTracker()
        self.waiting = self._nobody = Turn(Rows.empty(learner.spec), NO_IDS, NO_IDS)
        self.snapshot: int | None = None

    def observe(self, steps: Steps) -> Episodes | None:
        tick = self._episodes.observe(steps)
        self.waiting = tick.turn
        return tick.ended

    def act(self) -> Actions:
        turn, self.waiting = self.waiting, self._nobody
        return self._player.act(turn)

    def abandon_episodes(self) -> None:
        self.observe(Steps(self._nobody.rows, self._nobody.rows, lost=self._episodes.ids))

    def state(self) -> State:
        return {
            "weights": _weights(self.policy),
            "snapshot": self.snapshot,
            "episodes": self._episodes.state(),
            "waiting": self.waiting.rows.to_state(),
            "recall": self._player.agent_memory.state(),
        }

    def restore(self, state: State) -> None:
        self.policy.restore(state["weights"])
        self.snapshot = state["snapshot"]
        self._episodes.restore(state["episodes"])
        self.waiting = self._episodes.turn_of(Rows.from_state(state["waiting"]))
        self._player.agent_memory.restore(state["recall"])


class Opponents:
    """Made with the first snapshot in its pool.

    Attributes:
        teams: those that this behaviour's agents have been on.
        turn_began: the learner's step at the last change of team.
    """

    def __init__(self, trainer: BehaviorTrainer, seed: int) -> None:
        assert trainer.config.self_play
        self.trainer, self.config = trainer, trainer.config.self_play
        self.pool = Pool(self.config, generator(seed, trainer.name, "opponents"))
        self.opponents: dict[int, Opponent] = {}
        self.teams: list[int] = []
        self.turn_began, self._since_swap = trainer.steps, 0
        self._rng = generator(seed, trainer.name, "opponents' actions")
        self._waiting: Array = NO_IDS  # The team of each deciding row.
        self._keep_snapshot()

    def _keep_snapshot(self) -> None:
        assert self.trainer.rating is not None
        self.pool.snapshots.append(Snapshot(self.trainer.steps, _weights(self.trainer.policy), self.trainer.rating))

    def _opponent(self) -> Opponent:
        return Opponent(self.trainer.policy, None if self.trainer.config.deterministic else self._rng)

    def divert(self, steps: Steps, learning: int) -> tuple[Steps, dict[int, Episodes]]:
        """The learning team's share of a tick, and the episodes that it ended for each other team."""
        self._waiting, ended = teams_of(steps.deciding), {}
        for team in teams_in(steps):
            self.teams += [team] * (team not in self.teams)
            if team != learning and team not in self.opponents:
                self.opponents[team] = self._opponent()
                self._swap(self.opponents[team])
        for team, opponent in self.opponents.items():
            if episodes := opponent.observe(share_of(steps, team)):
                ended[team] = episodes
        return share_of(steps, learning), ended

    def complete(self, learners: Actions | None, learning: int) -> Actions | None:
        """The actions for every team, given the learning team's."""
        answers = {team: each.act() for team, each in self.opponents.items() if len(each.waiting.rows)}
        self._since_swap += sum(len(each.continuous) for each in answers.values())
        answers |= {} if learners is None else {learning: learners}
        return interleave(self._waiting, answers) if answers else None

    def advance(self) -> None:
        """Take the snapshot and make the swaps that are due."""
        if crossed(self.pool.snapshots[-1].step, self.trainer.steps, self.config.save_steps):
            self._keep_snapshot()
        due = self._since_swap >= self.config.swap_steps
        self._since_swap *= not due
        for opponent in self.opponents.values():
            if due or (opponent.snapshot is not None and not self.pool.find(opponent.snapshot)):
                self._swap(opponent)

    def _swap(self, opponent: Opponent) -> None:
        snapshot = self.pool.choose()
        opponent.snapshot = snapshot.step if snapshot else None
        opponent.policy.restore(snapshot.weights if snapshot else _weights(self.trainer.policy))

    def change_team(self) -> None:
        """The world is reset next, and opponents are drawn afresh as its teams appear."""
        self.opponents, self.turn_began, self._since_swap = {}, self.trainer.steps, 0

    def state(self) -> State:
        return {
            "pool": self.pool.state(),
            "opponents": [[team, each.state()] for team, each in self.opponents.items()],
            "teams": self.teams,
            "counts": [self.turn_began, self._since_swap],
            "waiting": self._waiting,
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self.pool.restore(state["pool"])
        for team, saved in state["opponents"]:
            self.opponents[team] = self._opponent()
            self.opponents[team].restore(saved)
        self.teams, (self.turn_began, self._since_swap) = state["teams"], state["counts"]
        self._waiting, self._rng.bit_generator.state = state["waiting"], state["rng"]
