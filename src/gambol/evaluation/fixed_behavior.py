"""A behaviour that is played and not trained, such as a teacher."""

from gambol.buffers.episodes import EpisodeTracker, Tracked
from gambol.core.checks import check_steps
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import State
from gambol.evaluation.players import Player, PolicyPlayer, RandomPlayer


class FixedBehavior:
    """It answers as soon as it has seen a tick, so that its students get the two together.

    Attributes:
        answer: what it has yet to give the world.
    """

    def __init__(self, player: Player) -> None:
        self.player, self._episodes = player, EpisodeTracker()
        self.answer: Actions | None = None

    def decide(self, steps: Steps) -> tuple[Tracked, Actions | None]:
        """Before anything else changes, since a person may leave at this point."""
        check_steps(self.player.name, self.player.spec, steps)
        tick = self._episodes.observe(steps)
        self.answer = self.player.act(tick.turn) if len(tick.deciding) else None
        return tick, self.answer

    def abandon_episodes(self) -> None:
        nobody = Rows.empty(self.player.spec)
        self.decide(Steps(nobody, nobody, lost=self._episodes.ids))

    def state(self) -> State:
        agent_memory = self.player.agent_memory.state() if isinstance(self.player, PolicyPlayer) else None
        rng = self.player.rng.bit_generator.state if isinstance(self.player, RandomPlayer) else None
        return {"episodes": self._episodes.state(), "answer": self.answer, "recall": agent_memory, "rng": rng}

    def restore(self, state: State) -> None:
        self._episodes.restore(state["episodes"])
        self.answer = state["answer"] and Actions(*state["answer"])
        if isinstance(self.player, PolicyPlayer) and state["recall"]:
            self.player.agent_memory.restore(state["recall"])
        if isinstance(self.player, RandomPlayer) and state["rng"]:
            self.player.rng.bit_generator.state = state["rng"]
