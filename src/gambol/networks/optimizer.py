"""Adam, AdamW and RMSprop on one flat buffer.

With every parameter a view of one tensor, a step is a few vector operations whatever the number of layers.
On small networks that is several times faster than `torch.optim`, to whose results the tests hold it.
"""

import contextlib
import copy
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from gambol.config.learners import OptimizerConfig
from gambol.core.errors import DivergedError
from gambol.core.types import State

_ALIGNMENT = 16  # Floats. Each view starts on a 64-byte boundary, as a tensor of its own would.
_TINY = 1e-30
_WORTH_FUSING = 1 << 20  # Weights. Past this, a step's time is its passes over memory.
_HUGE = 1e15  # A weight past this overflows within a few layers, so it counts as infinite.


def not_finite(behavior: str) -> DivergedError:
    return DivergedError(
        f"Behavior {behavior!r}: an update came out as NaN or infinite, and was not applied. Lower "
        "learner.learning_rate; if observations or rewards are huge, set network.normalize or "
        "rewards.extrinsic.normalize."
    )


class Optimizer:
    """Takes over the storage and `.grad` of the given parameters.

    Attributes:
        weights, gradient, mean, square: all of them and their two moments, each as one vector.
        steps: [1] how many it has taken. Kernels count there too.
        unread: None, or a number on the device that `step` makes NaN or infinite in place of refusing a gradient.
    """

    def __init__(self, parameters: Mapping[str, Tensor], config: OptimizerConfig, behavior: str = "") -> None:
        self.config, self._behavior = config, behavior
        self.steps = np.zeros(1, np.int64)
        self.unread: Tensor | None = None
        self._parameters = dict(parameters)
        self._places: dict[str, tuple[int, torch.Size]] = {}
        size = 0
        for name, parameter in parameters.items():
            self._places[name] = (size, parameter.shape)
            size += math.ceil(parameter.numel() / _ALIGNMENT) * _ALIGNMENT
        device = next(iter(parameters.values())).device
        # One block, so that an update can be undone with a single copy.
        self._block = torch.zeros(3, size, device=device)
        self.weights, self.mean, self.square = self._block
        self.gradient, self._scratch = torch.zeros(2, size, device=device)
        self._floor = torch.tensor(100 * _TINY, device=device)  # The root of zero takes ten times as long.
        self._take_storage()

    def _take_storage(self) -> None:
        for name, parameter in self._parameters.items():
            parameter.data = self.view(self.weights, name).copy_(parameter.data)
            parameter.grad = self.view(self.gradient, name)

    @cached_property
    def matrices_before_norms(self) -> list[Tensor]:
        """The weights of each layer `hidden.N` that has a `norm.N`."""
        hidden = (name for name in self._parameters if re.search(r"\bhidden\.\d+\.weight$", name))
        return [self._parameters[name] for name in hidden if name.replace("hidden.", "norm.") in self._parameters]

    def view(self, flat: Tensor, name: str) -> Tensor:
        start, shape = self._places[name]
        return flat[start : start + shape.numel()].view(shape)

    def step(self, learning_rate: float, max_gradient_norm: float | None = None, *, checked: bool = False) -> None:
        """Apply the gradients that are in `.grad`. If `checked`, refuse any that are not finite."""
        if checked:
            self._check_gradient()
        if not self.steps[0] % 128:  # A dead unit's moments decay into subnormal numbers, which are slow to work with.
            self._block[1:].masked_fill_(self._block[1:].abs() < _TINY, 0)
        self.steps += 1
        if max_gradient_norm is not None:
            self.gradient.div_(self.gradient.dot(self.gradient).sqrt_().div_(max_gradient_norm).clamp_(min=1.0))
        if self.config.name == "adam" and self.weights.is_cpu and len(self.weights) >= _WORTH_FUSING:
            self._move_in_one_pass(learning_rate)
        else:
            self._move(learning_rate)

    def _check_gradient(self) -> None:
        size = self.gradient.dot(self.gradient)
        if self.unread is not None:
            torch.maximum(self.unread, size, out=self.unread)
            self.gradient.masked_fill_(~size.isfinite(), 0)
        elif not math.isfinite(size):
            raise not_finite(self._behavior)

    def _move_in_one_pass(self, learning_rate: float) -> None:
        config, (first, second) = self.config, self.config.betas
        tensors = [self.weights], [self.gradient], [self.mean], [self.square]
        earlier_steps = torch.tensor(self.steps.item() - 1.0)
        numbers = {
            "beta1": first,
            "beta2": second,
            "lr": learning_rate,
            "weight_decay": config.decay,
            "eps": config.epsilon,
        }
        adam(*tensors, [], [earlier_steps], fused=True, amsgrad=False, maximize=False, **numbers)  # type: ignore[arg-type]

    def _move(self, learning_rate: float) -> None:
        config, gradient, steps = self.config, self.gradient, self.steps.item()
        first, second = config.betas
        # Adam's two bias corrections are folded into these, which saves two passes over the buffer.
        root = 1.0 if config.name == "rmsprop" else math.sqrt(1 - second**steps)
        rate = learning_rate if config.name == "rmsprop" else learning_rate * root / (1 - first**steps)
        if config.decay and config.name == "adamw":
            self.weights.mul_(1 - learning_rate * config.decay)
        elif config.decay:
            gradient.add_(self.weights, alpha=config.decay)
        self.square.lerp_(torch.addcmul(self._floor, gradient, gradient, out=self._scratch), 1 - second)
        direction = gradient if config.name == "rmsprop" else self.mean.lerp_(gradient, 1 - first)
        spread = torch.sqrt(self.square, out=self._scratch).add_(config.epsilon * root)
        self.weights.addcdiv_(direction, spread, value=-rate)

    def differentiate(self, loss: Tensor) -> None:
        """Fill its gradient by autograd. That of any other parameters is left alone."""
        if loss.ndim or not loss.requires_grad:
            problem = f"has the shape {list(loss.shape)}" if loss.ndim else "does not depend on any weights"
            raise ValueError(f"a loss must be one number that carries a gradient, and this {problem}")
        trained = {name: each for name, each in self._parameters.items() if each.requires_grad}
        # The graph is kept, since another loss may share part of it.
        gradients = torch.autograd.grad(loss, list(trained.values()), retain_graph=True, allow_unused=True)
        if all(each is None for each in gradients):
            raise ValueError("this loss does not depend on the weights that it is to train")
        found = dict(zip(trained, gradients, strict=True))
        for name in self._parameters:
            gradient = found.get(name)
            if gradient is None:
                self.view(self.gradient, name).zero_()
            else:
                self.view(self.gradient, name).copy_(gradient)

    def descend(self, loss: Tensor, learning_rate: float, max_gradient_norm: float | None = None) -> None:
        """One checked step down a loss that autograd has followed."""
        self.differentiate(loss)
        with torch.no_grad():
            self.step(learning_rate, max_gradient_norm, checked=True)

    def sibling(self) -> "Optimizer":
        """An Adam for another loss on the same weights, with moments of its own."""
        other = copy.copy(self)
        other.config = OptimizerConfig(epsilon=1e-8)
        other.steps = np.zeros(1, np.int64)
        other._block = torch.zeros_like(self._block)
        _, other.mean, other.square = other._block
        return other

    @cached_property
    def _backup(self) -> Tensor:
        """Kept, since fresh pages cost several times as much as the copy."""
        return torch.empty_like(self._block)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo the steps taken inside if they are cut short, or leave any weight NaN or infinite."""
        steps, block = self.steps.item(), self._backup.copy_(self._block)
        try:
            yield
            bounds, extremes = (torch.stack(each.aminmax()) for each in (self._block, self.weights))
            if not bounds.isfinite().all() or extremes.abs().max() > _HUGE:
                raise not_finite(self._behavior)
        except BaseException:
            self.steps[0] = steps
            self._block.copy_(block)
            raise

    def state(self) -> State:
        moments = {
            label: {name: self.view(flat, name).cpu().numpy().copy() for name in self._places}
            for label, flat in (("mean", self.mean), ("square", self.square))
        }
        return {"steps": self.steps.item(), **moments}

    def restore(self, state: State) -> None:
        self.steps[0] = state["steps"]
        for label, flat in (("mean", self.mean), ("square", self.square)):
            for name in self._places:
                self.view(flat, name).copy_(torch.tensor(state[label][name]))


class SharingOptimizer(Optimizer):
    """It leaves the parameters where they are, so that other optimisers may train some of them too."""

    def _take_storage(self) -> None:
        """It copies them in and out instead."""

    def step(self, learning_rate: float, max_gradient_norm: float | None = None, *, checked: bool = False) -> None:
        pairs = [(self.view(self.weights, name), each.data) for name, each in self._parameters.items()]
        for own, theirs in pairs:
            own.copy_(theirs)
        super().step(learning_rate, max_gradient_norm, checked=checked)
        for own, theirs in pairs:
            theirs.copy_(own)


@contextlib.contextmanager
def with_autograd() -> Iterator[None]:
    """Inside a learner's update, which runs without it."""
    with torch.inference_mode(False), torch.enable_grad():
        yield
