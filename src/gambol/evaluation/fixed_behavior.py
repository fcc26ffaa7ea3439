"""A behaviour that is played and not trained: in an evaluation, as a teacher, or as an opponent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gambol.buffers.episodes import EpisodeTracker, Tracked, Turn
from gambol.core.checks import check_steps
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import State
from gambol.policy.players import Player, PolicyPlayer, RandomPlayer


class FixedBehavior:
    """Follows its agents' episodes, and asks its player for actions when they are first needed."""

    def __init__(self, name: str, player: Player) -> None:
        self.name = name
        self.player = player
        self._episodes = EpisodeTracker()
        self._waiting: Turn | None = None
        self._answer: Actions | None = None

    def observe(self, steps: Steps) -> Tracked:
        check_steps(self.name, self.player.spec, steps)
        tick = self._episodes.observe(steps)
        self._waiting = tick.turn if len(tick.deciding) else None
        self._answer = None
        return tick

    def decide(self) -> Actions | None:
        """Actions for the waiting agents, if there are any. A second call returns the same actions."""
        if self._waiting is not None:
            turn = self._waiting
            self._waiting = None
            self._answer = self.player.act(turn)
        return self._answer

    def take_actions(self) -> Actions | None:
        """`decide`, and then forget the actions, so that the world gets them only once."""
        answer = self.decide()
        self._answer = None
        return answer

    def cut_short(self, rows: Rows) -> Tracked:
        """End these agents' episodes as they stand. They still act now, and their next rows begin new ones."""
        ended = replace(rows, reward=np.zeros_like(rows.reward), group_reward=None)
        return self._episodes.observe(Steps(ended, rows.select(slice(0))))

    def abandon_episodes(self) -> None:
        nobody = Rows.empty(self.player.spec)
        self.observe(Steps(nobody, nobody, lost=self._episodes.ids))

    def state(self) -> State:
        player = self.player
        return {
            "episodes": self._episodes.state(),
            "waiting": self._waiting and self._waiting.rows.to_state(),
            "answer": self._answer,
            "agent_memory": player.agent_memory.state() if isinstance(player, PolicyPlayer) else None,
            "rng": player.rng.bit_generator.state if isinstance(player, RandomPlayer) else None,
        }

    def restore(self, state: State) -> None:
        self._episodes.restore(state["episodes"])
        self._waiting = state["waiting"] and self._episodes.turn_of(Rows.from_state(state["waiting"]))
        self._answer = state["answer"] and Actions(*state["answer"])
        if isinstance(self.player, PolicyPlayer) and state["agent_memory"]:
            self.player.agent_memory.restore(state["agent_memory"])
        if isinstance(self.player, RandomPlayer) and state["rng"]:
            self.player.rng.bit_generator.state = state["rng"]


Key = TypeVar("Key")


def actions_of(behaviors: Mapping[Key, FixedBehavior]) -> dict[Key, Actions]:
    """The actions of each behaviour that has agents waiting."""
    answers = {key: behavior.take_actions() for key, behavior in behaviors.items()}
    return {key: actions for key, actions in answers.items() if actions is not None}
