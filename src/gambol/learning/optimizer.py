"""Adam and AdamW on one flat buffer.

With every parameter a view of one tensor, a step is a few vector operations whatever the number of layers.
On small networks that is several times faster than `torch.optim`, to whose results the tests hold it.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from gambol.config.behavior import OptimizerConfig
from gambol.core.errors import GambolError
from gambol.core.types import State

_ALIGNMENT = 16  # Floats. Each view starts on a 64-byte boundary, as a tensor of its own would.


class Adam:
    """Takes over the storage and `.grad` of the given parameters."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], config: OptimizerConfig) -> None:
        self._config = config
        self._steps = 0
        self._places: dict[str, tuple[int, torch.Size]] = {}
        size = 0
        for name, parameter in parameters.items():
            self._places[name] = (size, parameter.shape)
            size += math.ceil(parameter.numel() / _ALIGNMENT) * _ALIGNMENT
        device = next(iter(parameters.values())).device
        # One block, so that an update can be undone with a single copy.
        self._block = torch.zeros(3, size, device=device)
        self._weights, self._mean, self._square = self._block
        self._gradient, self._scratch = torch.zeros(2, size, device=device)
        for name, parameter in parameters.items():
            parameter.data = self._view(self._weights, name).copy_(parameter.data)
            parameter.grad = self._view(self._gradient, name)

    def _view(self, flat: Tensor, name: str) -> Tensor:
        start, shape = self._places[name]
        return flat[start : start + shape.numel()].view(shape)

    def step(self, learning_rate: float, max_gradient_norm: float | None = None) -> None:
        """Apply the gradients that are in `.grad`."""
        config, gradient = self._config, self._gradient
        if max_gradient_norm is not None:
            gradient.div_(gradient.dot(gradient).sqrt_().div_(max_gradient_norm).clamp_(min=1.0))
        if config.decay and config.name == "adamw":
            self._weights.mul_(1 - learning_rate * config.decay)
        elif config.decay:
            gradient.add_(self._weights, alpha=config.decay)
        self._steps += 1
        first, second = config.betas
        self._mean.lerp_(gradient, 1 - first)
        self._square.lerp_(torch.mul(gradient, gradient, out=self._scratch), 1 - second)
        # Both bias corrections are folded into scalars, which saves two passes over the buffer.
        root = math.sqrt(1 - second**self._steps)
        torch.sqrt(self._square, out=self._scratch).add_(config.epsilon * root)
        self._weights.addcdiv_(self._mean, self._scratch, value=-learning_rate * root / (1 - first**self._steps))

    @contextlib.contextmanager
    def all_or_nothing(self, behavior: str) -> Iterator[None]:
        """Undo the steps taken inside if they are cut short, or leave any weight NaN or infinite."""
        steps, block = self._steps, self._block.clone()
        try:
            yield
            if not self._block.isfinite().all():
                raise GambolError(
                    f"Behavior {behavior!r}: an update gave NaN or infinite weights, and was undone. Lower "
                    "learner.learning_rate; if observations or rewards are huge, set network.normalize or "
                    "rewards.extrinsic.normalize."
                )
        except BaseException:
            self._steps = steps
            self._block.copy_(block)
            raise

    def state(self) -> State:
        moments = {
            label: {name: self._view(flat, name).cpu().numpy().copy() for name in self._places}
            for label, flat in (("mean", self._mean), ("square", self._square))
        }
        return {"steps": self._steps, **moments}

    def restore(self, state: State) -> None:
        self._steps = state["steps"]
        for label, flat in (("mean", self._mean), ("square", self._square)):
            for name in self._places:
                self._view(flat, name).copy_(torch.tensor(state[label][name]))
