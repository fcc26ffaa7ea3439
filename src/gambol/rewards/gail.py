"""Adversarial imitation (Ho and Ermon 2016), with the variational bottleneck as an option (Peng et al. 2019)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.config.rewards import GailConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.networks.dense import Dense, initial_weights
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.optimizer import with_autograd
from gambol.policy.demonstrations import flat_actions
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions
from gambol.rewards.signal_networks import SignalNetworks

_CODE, _INFORMATION, _DUAL_RATE = 128, 0.5, 5e-4
_LARGEST_REWARD = 16.118  # -log(1e-7).


class Gail:
    """Pays -log(1 - D), where D is a discriminator's belief that a step is the expert's."""

    def __init__(self, policy: Policy, config: GailConfig, expert: Transitions, seed: int) -> None:
        self.gamma, self.endless = config.gamma, config.endless
        self._policy, self._config, self._expert = policy, config, expert
        width = policy.spec.actions.continuous + policy.spec.actions.choices + 1
        self._model = model = SignalNetworks(
            "gail", policy, config, seed, [SensorSpec("action", (width,))] * config.use_actions
        )
        self._code = Dense([initial_weights((_CODE, model.width), "normal", 0.1, model.rng)] * config.use_vail)
        self._spread = nn.ParameterDict({"spread": nn.Parameter(torch.ones(_CODE * config.use_vail))})
        self._head = Dense([initial_weights((1, _CODE if config.use_vail else model.width), "normal", 0.2, model.rng)])
        model.complete(code=self._code, noise=self._spread, head=self._head)
        model.measure(expert.observations())
        self._beta = 0.0

    def _inputs(self, moves: Transitions) -> Inputs:
        if not self._config.use_actions:
            return self._model.inputs(moves.observations())
        taken = np.column_stack([flat_actions(moves.actions, self._policy.spec.actions), moves.terminated])
        return self._model.inputs(moves.observations(), taken)

    def _judge(self, inputs: Inputs, *, noisy: bool) -> tuple[Tensor, Tensor]:
        """[B] logits, and the [B, code] means that they came through."""
        code = sample = self._code.forward(self._model.body.forward(inputs))
        if noisy and self._config.use_vail:
            sample = code + self._spread["spread"] * self._policy.tensor(
                self._model.rng.standard_normal(code.shape, np.float32)
            )
        return self._head.forward(sample)[:, 0], code

    def rewards(self, moves: Transitions) -> Array:
        rewards = self._model.over(
            moves, lambda part: functional.softplus(self._judge(self._inputs(part), noisy=False)[0])
        )
        return np.minimum(rewards, _LARGEST_REWARD) * self._config.strength

    def _steepness(self, own: Inputs, expert: Inputs) -> Tensor:
        """How far from 1 the belief's gradient is in length, at random mixtures of the two batches."""
        pairs = zip(*(each.parts if isinstance(each, SensorInputs) else (each,) for each in (own, expert)), strict=True)
        mixed = [
            a.lerp(b, self._policy.tensor(self._model.rng.random(a.shape, np.float32))).requires_grad_()
            for a, b in pairs
        ]
        belief = self._judge(SensorInputs(tuple(mixed)) if isinstance(own, SensorInputs) else mixed[0], noisy=True)[
            0
        ].sigmoid()
        gradients = torch.autograd.grad(belief.sum(), mixed, create_graph=True, materialize_grads=True)
        length = torch.cat([each.flatten(1) for each in gradients], 1).square().sum(1).add(1e-7).sqrt()
        return (length - 1).square().mean()

    @with_autograd()
    def learn(self, moves: Transitions) -> dict[str, float]:
        drawn = self._model.rng.integers(len(self._expert.rows), size=len(moves.rows))
        own, expert = self._inputs(moves), self._inputs(self._expert.select(drawn))
        (own_logits, own_code), (expert_logits, expert_code) = (self._judge(each, noisy=True) for each in (own, expert))
        measured = {
            "Losses/GAIL Loss": (functional.softplus(own_logits) + functional.softplus(-expert_logits)).mean(),
            "Policy/GAIL Policy Estimate": own_logits.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logits.sigmoid().mean(),
            "Policy/GAIL Grad Mag Loss": self._config.gradient_penalty * self._steepness(own, expert),
        }
        loss = measured["Losses/GAIL Loss"] + measured["Policy/GAIL Grad Mag Loss"]
        if self._config.use_vail:
            variance = self._spread["spread"].square()
            divergence = ((own_code.square() + expert_code.square()).mean(0) / 2 + variance - variance.log() - 1).sum()
            loss = loss + self._beta * (divergence - _INFORMATION)
            self._beta = max(self._beta + _DUAL_RATE * (float(divergence.detach()) - _INFORMATION), 0.0)
            measured |= {"Losses/GAIL KL Loss": divergence, "Policy/GAIL Beta": torch.tensor(self._beta)}
        self._model.descend(loss)
        return {name: float(value.detach()) for name, value in measured.items()}

    def state(self) -> State:
        return {**self._model.state(), "beta": self._beta}

    def restore(self, state: State) -> None:
        self._model.restore(state)
        self._beta = state["beta"]
