"""Behavioural cloning's objective: regression on continuous actions, and classification of choices."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional


def cloning_loss(continuous: Tensor, wanted: Tensor, logits: Sequence[Tensor], chosen: Tensor) -> Tensor:
    """The mean squared error, plus the mean cross-entropy over the branches.

    Args:
        continuous, wanted: [B, n] the policy's actions, and the demonstrated ones.
        logits: [B, choices] for each branch.
        chosen: [B, branches] the demonstrated choices.
    """
    loss = functional.mse_loss(continuous, wanted) if wanted.shape[1] else wanted.new_zeros(())
    for branch, taken in zip(logits, chosen.T, strict=True):
        loss = loss + functional.cross_entropy(branch, taken) / len(logits)
    return loss
