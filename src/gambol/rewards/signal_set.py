"""A behaviour's reward signals together. S counts them."""

import numpy as np

from gambol.buffers.episodes import Tracked
from gambol.config.behavior import BehaviorConfig
from gambol.config.rewards import REWARD_SIGNALS
from gambol.core.types import Array, State
from gambol.policy.policy import Policy
from gambol.rewards.extrinsic import Extrinsic
from gambol.rewards.signal import RewardSignal, SignalSetup


def title_of(name: str) -> str:
    """For metrics: `Curiosity`, or the class of `module:Class`."""
    return name.partition(":")[2] or name.capitalize()


class SignalSet:
    """In the order of their value heads.

    Attributes:
        by_name: all of them.
        extrinsic: the world's own, if it is on.
        intrinsic: the others, by name.
        gammas: [S].
        episodic: [S] bool, the return ends with the episode.
        largest_reward: the largest size of any that has been learned from, which bounds a sound critic.
    """

    def __init__(self, policy: Policy, behavior: BehaviorConfig, seed: int) -> None:
        self.by_name: dict[str, RewardSignal] = {}
        for name, settings in behavior.rewards.signals.items():
            setup = SignalSetup(name, settings, policy, seed, behavior.threaded)
            self.by_name[name] = REWARD_SIGNALS.find(name).create(setup)
        self.intrinsic = dict(self.by_name)
        extrinsic = self.intrinsic.pop("extrinsic", None)
        assert extrinsic is None or isinstance(extrinsic, Extrinsic)
        self.extrinsic = extrinsic
        self.gammas = np.array([signal.settings.gamma for signal in self.by_name.values()])
        self.episodic = np.array([not signal.endless for signal in self.by_name.values()])
        self.largest_reward = 0.0
        self._observers = [each for each in self.intrinsic.values() if type(each).observe is not RewardSignal.observe]

    def __len__(self) -> int:
        return len(self.by_name)

    @property
    def titles(self) -> list[str]:
        return [title_of(name) for name in self.by_name]

    def observe(self, tick: Tracked) -> None:
        for signal in self._observers:
            signal.watch(tick)

    def note_rewards(self, rewards: Array) -> None:
        self.largest_reward = max(self.largest_reward, float(np.abs(rewards).max()))

    def state(self) -> State:
        return {name: signal.state() for name, signal in self.by_name.items()}

    def restore(self, state: State) -> None:
        for name, signal in self.by_name.items():
            signal.restore(state[name])
