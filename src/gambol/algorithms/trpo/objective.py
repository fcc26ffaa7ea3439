"""TRPO's objective and its step (Schulman et al. 2015, appendix C). B counts transitions, and P weights."""

from collections.abc import Callable

import torch
from torch import Tensor

_SOLVED = 1e-10  # The squared length of a residual.


def surrogate(log_ratio: Tensor, advantages: Tensor) -> Tensor:
    """The expected advantage under the new policy (eq. 14), which is to be raised. Both are [B]."""
    return (log_ratio.exp() * advantages).mean()


def conjugate_gradient(product: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """[P] an approximate x with A x = target, given `product(v) = A v` for a positive definite A."""
    solution = torch.zeros_like(target)
    residual = direction = target
    size = residual.dot(residual)
    for _ in range(steps):
        if size < _SOLVED:
            break
        image = product(direction)
        length = size / direction.dot(image)
        solution = solution + length * direction
        residual = residual - length * image
        earlier_size, size = size, residual.dot(residual)
        direction = residual + size / earlier_size * direction
    return solution


def longest_step(direction: Tensor, image: Tensor, max_kl: float) -> Tensor:
    """[P] the multiple of `direction` whose KL, to second order, is `max_kl`. `image` is the Fisher matrix times it."""
    return direction * (2 * max_kl / direction.dot(image)).sqrt()
