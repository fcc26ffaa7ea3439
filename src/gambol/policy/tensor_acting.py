"""Acting on observations that are tensors, with nothing copied to the host. It is what `Policy.decide` does."""

from typing import Any

import numpy as np
import torch

from gambol.core.steps import Actions
from gambol.networks.actor import Actor
from gambol.networks.distributions import ActionScale
from gambol.networks.inputs import Inputs


class TensorActing:
    def __init__(self, actor: Actor, scale: ActionScale, device: torch.device) -> None:
        self._actor = actor
        self._scale, self._offset, self._low, self._high = torch.tensor(np.stack(scale), device=device)
        self._generator = torch.Generator(device)

    @torch.no_grad()
    def decide(self, inputs: Inputs, rng: np.random.Generator | None) -> tuple[Actions, dict[str, Any]]:
        """The actions, and the record of them. `rng` seeds the device's generator, which so has no state to keep."""
        mean, log_std, logits = self._actor.forward(inputs)
        samples, scores = mean, logits
        if rng is not None:
            self._generator.manual_seed(int(rng.integers(2**63)))
            if mean.numel():
                samples = mean + log_std.exp() * torch.empty_like(mean).normal_(generator=self._generator)
            if logits.numel():  # The logarithm of an exponential draw is minus a Gumbel one.
                scores = logits - torch.empty_like(logits).exponential_(generator=self._generator).log()
        best = [scores[:, choices].argmax(1, keepdim=True) for choices in self._actor.actions.branch_slices]
        chosen: Any = torch.cat(best, 1) if best else logits.long()
        unit = samples.tanh() if self._actor.config.squash else samples
        continuous: Any = torch.addcmul(self._offset, unit, self._scale).clamp(self._low, self._high)
        record = {"samples": samples, "chosen": chosen, "mean": mean, "log_std": log_std, "logits": logits}
        return Actions(continuous, chosen), record
