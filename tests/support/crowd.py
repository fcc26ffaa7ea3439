"""A world whose agents come, go and skip ticks, and which keeps the true list of transitions."""

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Rows, Steps

SPEC = BehaviorSpec((SensorSpec("serial", (2,)),), ActionSpec.unit(1, (2,)))


class Crowd:
    """Every observation is (a serial number, the agent's id). Behaviours after the first appear late.

    `truth` holds (observation, action, reward, next observation, terminated) for each behaviour.
    """

    def __init__(self, names=("a",), agents=6, losses=True):
        self.names, self.agents, self.losses = names, agents, losses
        self.specs, self.truth, self.returns = {}, {name: [] for name in names}, {name: [] for name in names}

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        self.serial = self.ticks = 0
        self.open = {name: {} for name in self.names}  # id: [observation, action, return so far]
        self.waiting = {}
        return self.tick()

    def step(self, actions):
        assert {name: len(each.continuous) for name, each in actions.items()} == {
            name: len(ids) for name, ids in self.waiting.items() if ids
        }
        for name, each in actions.items():
            for agent, action in zip(self.waiting[name], each.continuous[:, 0], strict=True):
                self.open[name][agent][1] = float(action)
        return self.tick()

    def tick(self):
        self.ticks += 1
        present = [name for index, name in enumerate(self.names) if self.ticks > 20 * index]
        self.specs = self.specs | dict.fromkeys(present, SPEC)
        self.waiting = {}
        return {name: self.steps(name) for name in present if self.rng.random() < 0.9}

    def steps(self, name):
        lost, ended, deciding = [], [], []
        for agent in (self.rng.permutation(self.agents) * 1_000_003 - 7).tolist():
            fate = self.rng.random()
            if fate < 0.02 and self.losses:
                lost.append(agent)
                self.open[name].pop(agent, None)
            elif fate < 0.15:
                ended.append(self.row(name, agent, ends=True, truncated=fate < 0.08))
            if self.rng.random() < 0.6:
                deciding.append(self.row(name, agent))
        self.waiting[name] = [row[0] for row in deciding]
        return Steps(self.rows(ended), self.rows(deciding), np.array(lost, np.int64))

    def row(self, name, agent, ends=False, truncated=False):
        self.serial += 1
        reward, total = float(self.rng.integers(100)), 0.0
        if previous := self.open[name].pop(agent, None):
            self.truth[name].append((previous[0], previous[1], reward, self.serial, ends and not truncated))
            total = previous[2] + reward
            if ends:
                self.returns[name].append(total)
        if not ends:
            self.open[name][agent] = [self.serial, None, total]
        return agent, self.serial, reward, truncated

    @staticmethod
    def rows(rows):
        ids, serials, rewards, truncated = np.array(rows, np.int64).reshape(-1, 4).T
        observations = np.stack([serials, ids], axis=1).astype(np.float32)
        return Rows(ids, (observations,), rewards.astype(np.float32), truncated.astype(bool))

    def state(self):
        kept = {key: value for key, value in vars(self).items() if key in ("serial", "ticks", "waiting")}
        opened = {name: list(agents.items()) for name, agents in self.open.items()}
        return {**kept, "open": opened, "rng": self.rng.bit_generator.state, "present": list(self.specs)}

    def restore(self, state):
        self.serial, self.ticks, self.waiting = state["serial"], state["ticks"], state["waiting"]
        self.open = {name: dict(pairs) for name, pairs in state["open"].items()}
        self.rng = np.random.default_rng()
        self.rng.bit_generator.state = state["rng"]
        self.specs = dict.fromkeys(state["present"], SPEC)
        return True

    def close(self):
        pass
