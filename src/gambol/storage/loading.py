"""Policies from a checkpoint. Nothing that a file names is imported or run here."""

from gambol.core.errors import InputError, suggest
from gambol.networks.policy import Policy
from gambol.storage.checkpoints import Checkpoint


def load_policies(checkpoint: Checkpoint, behavior: str | None = None, seed: int = 0) -> dict[str, Policy]:
    """Every behaviour's policy, or only the named one's."""
    states = checkpoint.read("policies")
    if behavior is not None and behavior not in states:
        raise InputError(f"{checkpoint.path} has no behavior {behavior!r}. {suggest(behavior, states)}")
    policies = {
        name: Policy.from_state(name, state, seed) for name, state in states.items() if behavior in (None, name)
    }
    for policy in policies.values():
        policy.trained_in = checkpoint.manifest["config"]["env"]
    return policies
