"""Tiny games for several agents."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from gambol.arenas import ActionSpec, BehaviorSpec, Outcome, SensorSpec, Task, choosing


class Duel(Task):
    """Two moves each. Whoever matches the signal more often wins, unless `both_win`. The scripted player never errs."""

    behaviors: ClassVar = {"Duel": BehaviorSpec((SensorSpec("signal", (3,)),), ActionSpec.unit(0, (2,)))}
    areas, agents, teams = 16, 2, (0, 1)

    def __init__(self, areas, both_win=False, asymmetric=False, allies=False):
        self.signal, self.points = np.zeros((2, areas, 2))
        self.time, self.both_win, self.asymmetric = np.zeros(areas), both_win, asymmetric
        if asymmetric:
            self.behaviors = dict.fromkeys(["Left", "Right"], self.behaviors["Duel"])
        if allies:
            self.teams = (0, 0)

    def casting(self):
        return np.arange(self.signal.size) % 2 if self.asymmetric else None

    def begin(self, areas, rng):
        self.signal[areas], self.points[areas], self.time[areas] = rng.integers(2, size=(len(areas), 2)), 0, 0

    def advance(self, actions, rng):
        self.points += actions.discrete.reshape(-1, 2) == self.signal
        self.signal[:] = rng.integers(2, size=self.signal.shape)
        self.time += 1
        lead = np.sign(self.points - self.points[:, ::-1]) * (not self.both_win) + self.both_win
        return Outcome((lead * (self.time == 2)[:, None]).ravel(), self.time == 2)

    def observe(self, areas):
        signal = self.signal[areas].ravel()
        return (np.column_stack([signal, 1 - signal, np.arange(len(signal)) % 2]),)

    def expert(self):
        return choosing(self.signal.ravel())


class Volunteer(Task):
    """The first agent sees a signal, and a step later may leave. If it does just when it was told to, the group is
    paid 1 two steps after that. If it stays it is paid 0.1 for itself."""

    behaviors: ClassVar = {"V": BehaviorSpec((SensorSpec("x", (6,)),), ActionSpec.unit(0, (2,)))}
    areas, agents, teams = 32, 2, (0, 0)

    def __init__(self, areas, forgetful=False):
        self.time, self.told, self.gone = np.zeros((3, areas))
        self.forgetful = forgetful

    def begin(self, areas, rng):
        self.time[areas] = self.gone[areas] = 0
        self.told[areas] = rng.integers(2, size=len(areas)) if self.forgetful else 1

    def advance(self, actions, rng):
        leaves = (self.time == 1) & (actions.discrete[::2, 0] == 1)
        self.gone += leaves
        self.time += 1
        over, nothing = self.time == 4, 0 * self.time
        own = np.column_stack([0.1 * (over & (self.gone == 0)), nothing]).ravel()
        left = np.column_stack([leaves, nothing > 0]).ravel()
        right = self.gone == self.told
        return Outcome(own, over, success=right, group_reward=(1.0 * over * right).repeat(2), left=left)

    def observe(self, areas):
        time, told = self.time[areas], self.told[areas]
        shown = (2 * told - 1) * (time == 0)
        each = np.column_stack([time == 0, time == 1, time / 2, shown, (self.gone[areas] == told) & (time > 1)])
        return (np.column_stack([each.repeat(2, axis=0), np.arange(2 * len(time)) % 2]),)


class Relay(ParallelEnv):
    """Runners are not listed beforehand. One joins at each of the first steps, and each stays for three."""

    metadata: ClassVar = {}
    worth = 1.0

    def observation_space(self, agent):
        return spaces.Dict({"observation": spaces.Box(-9, 9, (2,)), "action_mask": spaces.MultiBinary(3)})

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.rng, self.time, self.agents, self.forbidden = np.random.default_rng(seed), 0, ["runner_0"], {}
        self.buffer = np.zeros((9, 2), np.float32)
        return self.observations(self.agents), {}

    def observations(self, agents):
        for agent in agents:
            self.forbidden[agent] = self.rng.integers(3)
            self.buffer[int(agent[-1])] = self.time, self.forbidden[agent]
        return {
            agent: {"observation": self.buffer[int(agent[-1])], "action_mask": np.arange(3) != self.forbidden[agent]}
            for agent in agents
        }

    def step(self, actions):
        assert list(actions) == self.agents and all(actions[each] - 1 != self.forbidden[each] for each in actions)
        self.time += 1
        everyone = self.agents + [f"runner_{self.time}"] * (self.time < 4)
        done = {agent: self.time - int(agent[-1]) == 3 for agent in everyone}
        self.agents = [agent for agent in everyone if not done[agent]]
        infos = {agent: {"group_reward": 0.5} for agent in everyone}
        return (
            self.observations(everyone),
            dict.fromkeys(everyone, self.worth),
            done,
            dict.fromkeys(everyone, False),
            infos,
        )
