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
    """Load a trained policy, to act with on the CPU.

    Unless trusted, it imports nothing that the run names, and starts no program. Neither loading nor acting imports
    torch, unless the run has an encoder of its own.

    Args:
        path: a `Run`, a run's folder, one checkpoint in it, or an ONNX file of Gambol's or ML-Agents'.
        behavior: whose policy to load. It is needed where the run trained several.
        checkpoint: `"latest"`, `"best"` or a step.
        seed: for actions that are sampled.
        trust: needed if the run names an encoder, algorithm, reward signal or engine of its own, since importing
            those runs their code. It also lets `evaluate` import the run's wrappers.

    Returns:
        The policy, whose `act` turns an observation into an action.

    Raises:
        InputError: there is no such run, checkpoint or behaviour, or it needs `trust`.
        GambolError: the checkpoint is damaged.
    """
    # A Run is known by its `path`, since importing that class would import torch.
    folder: Any = path if isinstance(path, os.PathLike) else getattr(path, "path", path)
    place = Path(folder).expanduser()
    if place.suffix.lower() == ".onnx" and not place.is_dir():
        return _load_model(place, behavior, checkpoint, seed, trust=trust)
    found = find_checkpoint(place, checkpoint)
    policies = load_policies(found, behavior, seed, trust=trust)
    if len(policies) != 1:
        raise InputError(f"{found.path} has the behaviors {list(policies)}. Choose one with behavior=NAME.")
    (policy,) = policies.values()
    policy.trusted = trust
    return policy


def _load_model(path: Path, behavior: str | None, checkpoint: str | int, seed: int, *, trust: bool) -> Policy:
    from gambol.policy.onnx_policy import OnnxPolicy  # A run is loaded without onnxruntime.

    policy = OnnxPolicy.read(path, seed)
    if checkpoint != "latest" or behavior not in (None, policy.name):
        raise InputError(f"{path} is a single model, of {policy.name!r}. To choose another, give the run's folder.")
    policy.trusted = trust
    return policy
