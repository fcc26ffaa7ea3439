"""Adversarial imitation (Ho and Ermon 2016), with the variational bottleneck as an option (Peng et al. 2019).

D is a discriminator's belief that a step is the expert's: the sigmoid of its logit.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambol.buffers.demonstrations.data import Demonstrations
from gambol.config.rewards import GailConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.network import Network, TorchInitializer
from gambol.policy.actions import flat_actions
from gambol.policy.demonstrations import demonstrations_for
from gambol.rewards.signal import RewardSignal, SignalSetup, Transitions
from gambol.rewards.signal_networks import SignalNetworks

_CODE_WIDTH = 128
_INFORMATION_LIMIT = 0.5  # Nats.
_DUAL_RATE = 5e-4
_LARGEST_REWARD = 16.118  # -log(1e-7).


def imitation_reward(logits: Tensor) -> Tensor:
    """[B] -log(1 - D)."""
    return functional.softplus(logits)


def discriminator_loss(policy_logits: Tensor, expert_logits: Tensor) -> Tensor:
    """-log(1 - D) on the policy's [B] steps, and -log D on the expert's."""
    return (functional.softplus(policy_logits) + functional.softplus(-expert_logits)).mean()


def gradient_penalty(gradients: Sequence[Tensor]) -> Tensor:
    """How far from 1 the length of D's gradient is (Gulrajani et al. 2017). It has a [B, ...] part for each input."""
    whole = torch.cat([each.flatten(1) for each in gradients], 1)
    length = whole.square().sum(1).add(1e-7).sqrt()
    return (length - 1).square().mean()


def bottleneck_divergence(policy_code: Tensor, expert_code: Tensor, spread: Tensor) -> Tensor:
    """The KL divergence of the noisy code from a standard normal, for the policy's steps plus that for the expert's.

    The codes' means are [B, width], and their spread is [width].
    """
    variance = spread.square()
    return ((policy_code.square() + expert_code.square()).mean(0) / 2 + variance - variance.log() - 1).sum()


def as_transitions(data: Demonstrations) -> Transitions:
    ended = data.last & data.terminated[data.episodes]
    seen = data.observations
    return Transitions(seen, seen, data.rows, data.rows + 1, data.actions, ended, data.rewards)


class Gail(RewardSignal):
    settings: GailConfig
    Settings: TypeAlias = GailConfig

    def __init__(self, setup: SignalSetup) -> None:
        super().__init__(setup)
        settings, actions = self.settings, self.spec.actions
        self.endless = settings.endless
        self._expert = as_transitions(demonstrations_for(setup.policy, settings.demo_path))
        more = [SensorSpec("action", (actions.continuous + actions.choices + 1,))] if settings.use_actions else []
        self._networks = networks = SignalNetworks(setup, self.rng, more)
        self._discriminator = Network()
        init = TorchInitializer(self._discriminator, self.rng)
        code_weights = init.matrix((_CODE_WIDTH, networks.width), "normal", 0.1)
        if settings.use_vail:
            init.add_linear("code", code_weights)
        init.add("noise.spread", np.ones(_CODE_WIDTH if settings.use_vail else 0))
        self._spread = self._discriminator.named_weights["noise.spread"]
        width = _CODE_WIDTH if settings.use_vail else networks.width
        init.add_linear("head", init.matrix((1, width), "normal", 0.2))
        networks.complete(**dict(self._discriminator.named_children()))
        networks.measure(self._expert.observations())
        self._beta = 0.0  # The bottleneck's Lagrange multiplier.

    def _inputs(self, batch: Transitions) -> Inputs:
        if not self.settings.use_actions:
            return self._networks.inputs(batch.observations())
        taken = np.column_stack([flat_actions(batch.actions, self.spec.actions), batch.terminated])
        return self._networks.inputs(batch.observations(), taken)

    def _discriminate(self, inputs: Inputs, *, noisy: bool) -> tuple[Tensor, Tensor]:
        """[B] logits, and the [B, width] means of the code that they came through."""
        code = sample = self._networks.body.forward(inputs)
        if self.settings.use_vail:
            code = sample = self._discriminator.ops().linear(code, "code")
        if noisy and self.settings.use_vail:
            noise = self._policy.tensor(self.rng.standard_normal(code.shape, np.float32))
            sample = code + self._spread * noise
        return self._discriminator.head_of(sample)[:, 0], code

    def _rewards(self, batch: Transitions) -> Tensor:
        logits, _ = self._discriminate(self._inputs(batch), noisy=False)
        return imitation_reward(logits)

    def reward(self, batch: Transitions) -> Array:
        return np.minimum(self._networks.over(batch, self._rewards), _LARGEST_REWARD)

    def _gradients_between(self, own: Inputs, expert: Inputs) -> tuple[Tensor, ...]:
        """D's, at random mixtures of the two batches."""
        ends = [each.parts if isinstance(each, SensorInputs) else (each,) for each in (own, expert)]
        mixed = []
        for start, end in zip(*ends, strict=True):
            shares = self._policy.tensor(self.rng.random(start.shape, np.float32))
            mixed.append(start.lerp(end, shares).requires_grad_())
        inputs = SensorInputs(tuple(mixed)) if isinstance(own, SensorInputs) else mixed[0]
        logits, _ = self._discriminate(inputs, noisy=True)
        return torch.autograd.grad(logits.sigmoid().sum(), mixed, create_graph=True, materialize_grads=True)

    def learn(self, batch: Transitions) -> dict[str, float]:
        drawn = self.rng.integers(len(self._expert), size=len(batch))
        own, expert = self._inputs(batch), self._inputs(self._expert.select(drawn))
        own_logits, own_code = self._discriminate(own, noisy=True)
        expert_logits, expert_code = self._discriminate(expert, noisy=True)
        adversarial = discriminator_loss(own_logits, expert_logits)
        penalty = self.settings.gradient_penalty * gradient_penalty(self._gradients_between(own, expert))
        loss = adversarial + penalty
        measured = {
            "Losses/GAIL Loss": adversarial,
            "Policy/GAIL Policy Estimate": own_logits.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logits.sigmoid().mean(),
            "Policy/GAIL Grad Mag Loss": penalty,
        }
        if self.settings.use_vail:
            divergence = bottleneck_divergence(own_code, expert_code, self._spread)
            loss = loss + self._beta * (divergence - _INFORMATION_LIMIT)
            self._beta = max(self._beta + _DUAL_RATE * (float(divergence.detach()) - _INFORMATION_LIMIT), 0.0)
            measured |= {"Losses/GAIL KL Loss": divergence, "Policy/GAIL Beta": torch.tensor(self._beta)}
        self._networks.descend(loss)
        return {name: float(value.detach()) for name, value in measured.items()}

    def state(self) -> State:
        return {**self._networks.state(), "beta": self._beta}

    def restore(self, state: State) -> None:
        self._networks.restore(state)
        self._beta = state["beta"]
