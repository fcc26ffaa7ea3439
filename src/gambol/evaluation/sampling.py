"""Noticing a policy that plays well only while it samples, such as one whose likeliest choices walk into a wall."""

import math

from gambol.evaluation.scores import Evaluation
from gambol.policy.policy import Policy

_FAR = 0.25  # Of the sampled return's size.
_STANDARD_ERRORS = 3


def may_need_sampling(policy: Policy, deterministic: Evaluation, sampled_return: float | None) -> bool:
    """Given training's return, it says whether sampled play is worth measuring."""
    if policy.config.sigma == "none" or sampled_return is None:
        return False
    return sampled_return - deterministic.total_return > _FAR * abs(sampled_return)


def needs_sampling(policy: Policy, deterministic: Evaluation, sampled: Evaluation) -> bool:
    """The gap is large, and more than chance."""
    error = math.sqrt(sum(each.std_return**2 / each.episodes for each in (deterministic, sampled)))
    is_sure = sampled.total_return - deterministic.total_return > _STANDARD_ERRORS * error
    return is_sure and may_need_sampling(policy, deterministic, sampled.total_return)


def advice(name: str, deterministic: Evaluation, sampled: Evaluation) -> str:
    return (
        f"{name} earns {deterministic.total_return:.3g} when it acts deterministically, and {sampled.total_return:.3g} "
        f"when it samples, over {sampled.episodes} episodes each. So let it sample in your game: leave Deterministic "
        "Inference off in Unity, read the ONNX outputs whose names do not start with `deterministic_`, and pass "
        "deterministic=False to policy.act. `gambol eval --stochastic` scores it that way."
    )
