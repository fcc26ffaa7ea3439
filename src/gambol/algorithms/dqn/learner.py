"""Deep Q-learning (Mnih et al. 2015), with the double, dueling and quantile extensions.

The policy's logits are its values. With several branches, an action is worth the mean of its choices' values.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.losses import huber, quantile_huber
from gambol.algorithms.off_policy.driver import Minibatch
from gambol.buffers.episodes import Turn
from gambol.config.learners import DqnConfig
from gambol.core.schedules import scheduled
from gambol.core.steps import Actions
from gambol.core.types import State
from gambol.networks.actor import Actor, value_mixing
from gambol.networks.distributions import FORBIDDEN, choose
from gambol.networks.inputs import Inputs
from gambol.networks.optimizer import Optimizer, Scalar, Target
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.policy import Decision, Policy


class Dqn:
    def __init__(
        self, policy: Policy, config: DqnConfig, gammas: dict[str, float], compiler: Compiler | None = None
    ) -> None:
        self._policy, self._config, self._gammas = policy, config, gammas
        self.by_hand = policy.plain
        self.optimizer = Optimizer(dict(policy.actor.named_parameters()), config.optimizer, policy.name)
        self.target = Target(policy.actor, self.optimizer)
        self._compiled = compiler and compiler.step(self._step, self.optimizer, possible=self.by_hand)
        dueling = policy.config.dueling
        self._mixing = value_mixing(policy.spec.actions, dueling=True).to(policy.device) if dueling else None

    def _epsilon(self, progress: float) -> float:
        config = self._config
        share = progress / config.epsilon_share if config.epsilon_share else 1.0
        return scheduled(config.epsilon, config.epsilon_end, share, "linear")

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        mask = turn.rows.mask
        _, nothing, _, values, memory = policy.outputs(turn.rows.observations)
        if rng is not None and len(random := (rng.random(len(values)) < self._epsilon(progress)).nonzero()[0]):
            values[random] = rng.random(values[random].shape)
        chosen = choose(policy.spec.actions, values if mask is None else np.where(mask, values, FORBIDDEN), None)
        return Decision(Actions(nothing, chosen), memory=memory)

    def _by_choice(self, output: Tensor) -> Tensor:
        """[B, choices, signals * quantiles], from the last layer's output."""
        values = output.view(len(output), -1, len(self._gammas) * self._policy.config.quantiles)
        return values if self._mixing is None else self._mixing.t() @ values

    def values(self, actor: Actor, inputs: Inputs) -> Tensor:
        return self._by_choice(actor.head.forward(actor.body.forward(inputs)))

    def _future(self, data: Minibatch) -> Tensor:
        """[B, 1, signals * quantiles], the worth of the best allowed action in the next state."""
        rated = self.values(self.target.network, data.next_inputs)
        ranked = self.values(self._policy.actor, data.next_inputs) if self._config.double else rated
        ranks = torch.where(data.next_mask, ranked.sum(2), FORBIDDEN).unsqueeze(2)
        branches = self._policy.spec.actions.branch_slices
        if len(branches) == 1:
            return rated.take_along_dim(ranks.argmax(1, keepdim=True), 1)
        best = [rated[:, part].take_along_dim(ranks[:, part].argmax(1, keepdim=True), 1) for part in branches]
        return torch.stack(best).mean(0)

    def differentiate(self, data: Minibatch, *, measure: bool) -> tuple[Tensor, Tensor]:
        """Fill `.grad` for the Huber or quantile loss. Returns its terms, and the values of the actions taken."""
        actor = self._policy.actor
        shape = (*data.returns.shape[:2], -1)
        targets = torch.addcmul(data.returns, data.discounts, self._future(data).view(shape))
        features, through_body = actor.body.trace(data.inputs, to_input=False)
        output, through_head = actor.head.trace(features)
        chosen = data.chosen.unsqueeze(2)
        values = (self._by_choice(output) * chosen).sum(1).view(shape)
        loss = quantile_huber(values, targets, with_terms=measure) if values.shape[2] > 1 else huber(values, targets)
        gradient = loss.gradient.div_(len(values) * shape[1]).view(len(values), 1, -1) * chosen
        through_body(through_head((gradient if self._mixing is None else self._mixing @ gradient).flatten(1)))
        return loss.terms, values

    def _step(self, plan: Sequence[Scalar], *columns: Tensor) -> list[Tensor]:
        self.differentiate(Minibatch(*columns), measure=False)
        return [self.optimizer.measured_move(plan, self._config.max_gradient_norm)]

    def update(self, data: Minibatch, number: int, progress: float, largest_reward: float | None) -> dict[str, float]:
        config, rate = self._config, self._config.rate(progress)
        if self._compiled and largest_reward is None:
            self.optimizer.require_finite(*self._compiled(self.optimizer.plan(rate), *data))
        else:
            terms, values = self.differentiate(data, measure=largest_reward is not None)
            self.optimizer.step(rate, config.max_gradient_norm, checked=True)
        if not number % config.target_every:
            self.target.follow(config.tau)
        if largest_reward is None:
            return {}
        return {
            "Losses/Value Loss": float(terms.mean()),
            **{
                f"Policy/{name.capitalize()} Value": float(each)
                for name, each in zip(self._gammas, values.mean((0, 2)), strict=True)
            },
            "Policy/Exploration Rate": self._epsilon(progress),
            "Policy/Learning Rate": rate,
            health_signals.CRITIC: health_signals.critic_scale(
                values, largest_reward, np.array([*self._gammas.values()])
            ),
        }

    def inherited(self) -> None:
        self.target.follow(1.0)

    def state(self) -> State:
        return {"networks": {}, "target": weights_of(self.target.network), "optimizer": self.optimizer.state()}

    def restore(self, state: State) -> None:
        load_weights(self.target.network, state["target"])
        self.optimizer.restore(state["optimizer"])
