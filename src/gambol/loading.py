"""`gambol.load`. It stands apart from the rest of the interface, so that loading and acting import no torch."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gambol.core.errors import InputError
from gambol.policy.policy import Policy
from gambol.storage.loading import load_policies
from gambol.storage.run_folder import find_checkpoint

if TYPE_CHECKING:
    from gambol.training.conclusion import Run


def load(
    path: "str | os.PathLike[str] | Run",
    *,
    behavior: str | None = None,
    checkpoint: str | int = "latest",
    seed: int = 0,
    trust: bool = False,
) -> Policy:
    """A trained policy, on the CPU. Unless trusted, it imports nothing that the run names, and starts no program.

    Unless the run has an encoder of its own, neither loading nor acting imports torch.

    Args:
        path: a run's folder, or one checkpoint in it.
        behavior: needed where the run trained several.
        checkpoint: `"latest"`, `"best"` or a step.
        seed: for actions that are sampled.
        trust: needed if the run names an encoder, algorithm, reward signal or engine of its own. It also lets
            `evaluate` import its wrappers.
    """
    # A Run is known by its `path`, since importing that class would import torch.
    folder: Any = path if isinstance(path, os.PathLike) else getattr(path, "path", path)
    found = find_checkpoint(Path(folder).expanduser(), checkpoint)
    policies = load_policies(found, behavior, seed, trust=trust)
    if len(policies) != 1:
        raise InputError(f"{found.path} has the behaviors {list(policies)}. Choose one with behavior=NAME.")
    (policy,) = policies.values()
    policy.trusted = trust
    return policy
