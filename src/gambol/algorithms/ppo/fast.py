"""PPO's gradient in closed form. On small networks, autograd's bookkeeping costs more than the arithmetic."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from gambol.algorithms import fast_losses
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.on_policy.batch import Batch, Samples
from gambol.algorithms.ppo.learner import Ppo
from gambol.buffers.rollout import RolloutData
from gambol.networks.actor import score
from gambol.networks.critic import Critic
from gambol.networks.inputs import Inputs
from gambol.networks.optimizer import Scalar

_COMPILED_TERMS = ("policy", "value", "entropy", "log_ratio")


class FastPpo(Ppo):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._compiles = setup.behavior.compile
        self._needs_autograd = not self._minibatches.plain
        self._masked = False

    def _after_build(self) -> None:
        super()._after_build()
        self._compiled = None
        if self._compiles:
            compiler = Compiler(self._policy.name)
            self._compiled = compiler.step(self._step, self.optimizer, possible=self._minibatches.plain)

    def _begin_update(self, rollout: RolloutData) -> None:
        super()._begin_update(rollout)
        self._masked = not rollout.mask.all()

    def _gradient_step(self, batch: Batch) -> bool:
        if not self._compiled:
            return super()._gradient_step(batch)
        scalars = (self.clip_range, self.entropy_weight, *self.optimizer.plan(self.learning_rate))
        terms = self._compiled(scalars, *batch.samples, masked=self._masked)
        self._keep(**dict(zip(_COMPILED_TERMS, terms, strict=True)))
        return True

    def _step(self, scalars: Sequence[Scalar], *columns: Tensor, masked: bool) -> list[Tensor]:
        """A plain network's gradient and step together. The compiler keeps a version for each value of `masked`."""
        clip_range, entropy_weight, *plan = scalars
        samples = Samples(*columns)
        terms = self._gradient(samples, samples.inputs, samples.inputs, clip_range, entropy_weight)
        self.optimizer.move(plan, self.settings.max_gradient_norm)
        return [terms[name] for name in _COMPILED_TERMS]

    def _differentiate(self, batch: Batch) -> None:
        terms = self._gradient(batch.samples, batch.inputs, batch.critic_inputs, self.clip_range, self.entropy_weight)
        self._keep(**terms)

    def _gradient(
        self, samples: Samples, inputs: Inputs, critic_inputs: Any, clip_range: Scalar, entropy_weight: Scalar
    ) -> dict[str, Tensor]:
        """Fill `.grad` for `Ppo.loss`, and return its terms."""
        actor = self.actor
        features, back_through_body = actor.body.trace(inputs, to_input=False)
        heads, back_through_heads = actor.trace_heads(features)
        rated = score(actor.actions, heads, samples.samples, samples.chosen, samples.mask if self._masked else None)
        log_ratio = rated.log_prob - samples.log_prob
        if self.settings.ratio == "joint" and log_ratio.shape[1] > 1:
            log_ratio = log_ratio.sum(1, keepdim=True)
        surrogate = fast_losses.clipped_surrogate(log_ratio, samples.advantages, clip_range)
        for_log_prob = surrogate.gradient.div_(log_ratio.numel())
        for_entropy = -entropy_weight / log_ratio.shape[0]
        for_features = back_through_heads(rated.backward(for_log_prob, for_entropy * self._entropy_share, for_entropy))
        terms, from_critic = self._critic_gradient(samples, critic_inputs, features, clip_range)
        back_through_body(for_features if from_critic is None else for_features.add_(from_critic))
        return {"policy": surrogate.terms, "entropy": rated.entropy, "log_ratio": log_ratio, **terms}

    def _critic_gradient(
        self, samples: Samples, inputs: Any, features: Tensor, clip_range: Scalar
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """Fill the critic's `.grad`. Returns its terms, and the gradient for the actor's features if it reads them."""
        settings, critic = self.settings, self.critic
        assert isinstance(critic, Critic)
        hidden, back_through_body = critic.body.trace(features if critic.shared else inputs, to_input=False)
        values, back_through_head = critic.head.trace(hidden)
        loss = fast_losses.value_loss(values, samples.returns, samples.values, settings.value_clip_range)
        for_hidden = back_through_head(loss.gradient.mul_(settings.value_weight / values.numel()))
        back_through_body(for_hidden)
        return {"value": loss.terms}, for_hidden if critic.shared else None
