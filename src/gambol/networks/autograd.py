"""`trace`, as `Dense` has it, for networks whose backward pass is left to autograd."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from gambol.networks.dense import Backward


def traced(
    function: Callable[[Tensor], Tensor], x: Tensor, parameters: Sequence[Tensor], *, to_input: bool
) -> tuple[Tensor, Backward]:
    """The output, and a function from its gradient to the input's, which overwrites these parameters' `.grad`."""
    with torch.enable_grad():
        x = x.detach().requires_grad_(to_input)
        output = function(x)

    def backward(gradient: Tensor) -> Tensor:
        if not parameters and not to_input:
            return gradient
        # Handing the gradient to autograd would import sympy, which costs a second and tens of MB.
        with torch.enable_grad():
            weighted = (output * gradient).sum()
        gradients = torch.autograd.grad(weighted, [*parameters, *[x] * to_input], materialize_grads=True)
        for parameter, own in zip(parameters, gradients, strict=False):
            assert parameter.grad is not None, "an optimiser holds it"
            parameter.grad.copy_(own)
        return gradients[-1]

    return output.detach(), backward
