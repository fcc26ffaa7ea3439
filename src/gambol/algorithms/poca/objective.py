"""What MA-POCA (Cohen et al. 2022) changes in PPO's objective. B counts transitions, and M a group's members.

An agent's advantage is its group's lambda-return less a counterfactual baseline (eq. 8): what the group could expect,
knowing every member's observation, and every action but this agent's own. One critic learns both the value and that.
"""

from torch import Tensor

from gambol.core.types import Array


def baseline_entries(entries: Array, members: Array, rows: Array, count: int) -> Array:
    """[B, M] what the baseline is shown (eq. 6): each member with its action, but for the agent itself.

    Args:
        entries: [B, M] the members' places among `count` observations. With its action, a member is `count` further.
        members: [B, M] their rows in the rollout.
        rows: [B] the agent's own.
    """
    is_group_mate = members != rows[:, None]
    shown: Array = entries + count * is_group_mate
    return shown


def critic_loss(value_errors: Tensor, baseline_errors: Tensor, baseline_weight: float) -> Tensor:
    """Eq. 4 and 7. Both are [B, signals] squared errors against the same returns."""
    return value_errors.mean() + baseline_weight * baseline_errors.mean()
