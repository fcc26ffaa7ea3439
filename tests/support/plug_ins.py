"""Plug-ins as users write them, against the public interface alone."""

import collections
import random

import numpy as np
import torch

from gambol import extend


class Echo(extend.RewardSignal):
    def reward(self, batch):
        return batch.rewards


class OtherEcho(Echo):
    pass


class Predictor(extend.RewardSignal):
    """It keeps every kind of state, and draws from the global generators."""

    def build(self):
        self.model = torch.nn.Linear(self.observation_size, 1)
        self.adam = torch.optim.Adam(self.model.parameters())
        self.counts, self.recent, self.total = collections.Counter(), collections.deque(maxlen=3), np.float32(0)

    def observe(self, observations):
        for row in self.flatten(observations):
            self.counts[tuple(np.sign(row[:2])), row[:1].round().tobytes()] += 1

    def reward(self, batch):
        noise = random.random() + np.random.rand() + self.rng.random() + self.total + sum(self.recent)
        return self.model(torch.tensor(self.flatten(batch.observations())))[:, 0] + noise / len(self.counts)

    def learn(self, batch):
        loss = (self.model(torch.tensor(self.flatten(batch.observations()))) - torch.randn(1)).square().mean()
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.recent.append(loss.item() % 1)
        self.total += np.float32(0.01)
        return {"Losses/Predictor Loss": loss.item()}


class Ddpg(extend.OffPolicy):
    actions = "continuous"
    defaults = {"network": {"sigma": "none"}}  # noqa: RUF012

    def build(self):
        self.critic = self.new_network(self.signal_count, self.spec.actions.continuous)
        self.critic_target, self.actor_target = self.target_of(self.critic), self.target_of(self.actor)

    def add_noise(self, actions, mask, progress, rng):
        return actions._replace(continuous=actions.continuous + rng.normal(0, 0.3, actions.continuous.shape))

    def update(self, batch):
        following = self.distribution(batch.next_inputs, batch.next_mask, self.actor_target).mode()
        target = batch.rewards + batch.discounts * self.critic_target(batch.next_inputs, following)
        self.minimize((self.critic(batch.inputs, batch.actions.continuous) - target).square().mean(), self.critic)
        own = self.distribution(batch.inputs, batch.mask).mode()
        self.minimize(-self.critic(batch.inputs, own).mean(), self.actor)
        self.critic_target.follow(0.05)
        self.actor_target.follow(0.05)


class Newest(extend.DQN):
    """It learns only from the latest transitions."""

    def draw(self, count):
        self.drawn = self.rng.choice(self.replay.serials()[-20:], count)
        return self.drawn

    def update(self, batch):
        assert (batch.serials == self.drawn).all()
        assert (batch.one_hot.gather(1, batch.actions.discrete[:, :1]) == 1).all()
        super().update(batch)


class Pond:
    """Each agent sees a sign, and is paid for choosing it."""

    def __init__(self, copies, prize):
        self.specs = {"Frog": extend.BehaviorSpec((extend.SensorSpec("sign", (1,)),), extend.ActionSpec(branches=(2,)))}
        self.ids, self.prize = np.arange(copies), prize

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        return self.begin(extend.Rows.empty(self.specs["Frog"]))

    def begin(self, ended):
        self.signs = self.rng.integers(2, size=(len(self.ids), 1)).astype(np.float32)
        return {"Frog": extend.Steps(ended, extend.Rows(self.ids, (self.signs,), np.zeros(len(self.ids), np.float32)))}

    def step(self, actions):
        reward = np.float32(self.prize) * (actions["Frog"].discrete == self.signs)[:, 0]
        return self.begin(extend.Rows(self.ids, (self.signs,), reward, truncated=np.zeros(len(self.ids), bool)))

    def state(self):
        return {"rng": self.rng.bit_generator.state, "signs": self.signs}

    def restore(self, state):
        self.rng, self.signs = np.random.default_rng(), state["signs"]
        self.rng.bit_generator.state = state["rng"]
        return True

    def close(self):
        pass


class PondEngine(extend.Engine):
    class Settings(extend.Engine.Settings):
        prize: extend.Positive = extend.setting(1.0, "For the right choice.")

    def make_world(self):
        return Pond(self.copies, self.settings.prize)


class Untidy(extend.OffPolicy):
    """Its networks overlap and lie in lists, its arrays are views and aliases, and it clears gradients itself."""

    def build(self):
        self.critics = [self.new_network(1), self.new_network(1)]
        self.both, self.scale = torch.nn.ModuleList(self.critics), torch.ones(1, requires_grad=True)
        self.targets = [self.target_of(each) for each in self.critics]
        self.tree = np.zeros(4)
        self.leaves, self.recent = self.tree[2:], collections.defaultdict(lambda: collections.deque(maxlen=2))
        self.low = self.high = np.zeros(1)

    def update(self, batch):
        self.actor.zero_grad()
        self.minimize((self.critics[0](batch.inputs) - 1).square().mean(), self.critics[0])
        self.minimize(sum(each(batch.inputs).mean() for each in self.both) * self.scale[0], self.both, self.scale)
        self.minimize(self.actor(batch.inputs).mean.square().mean(), self.actor)
        for target in self.targets:
            target.follow(1.0)
        self.leaves += 1
        self.recent["serials"].append(int(batch.serials[0]))
        self.low, self.high = self.low - 1, self.high + 1
        self.log("Odd", self.updates % 2)
        self.check_values(torch.full((1, 1), 1e3 * self.updates))


class Listed(extend.OnPolicy):
    def build(self):
        self.heads, self.scale = {"first": [self.new_network(1)]}, torch.ones(1, requires_grad=True)

    def loss(self, batch):
        self.actor.zero_grad()
        return (self.heads["first"][0](batch.inputs) + self.scale + self.actor(batch.inputs).mean).square().mean()


class Unchanged(extend.PPO):
    """Kernels make PPO's own updates, so no subclass may inherit them."""
