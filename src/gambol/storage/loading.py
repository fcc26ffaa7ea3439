"""Policies from a checkpoint. Without `trust`, nothing that a file names is imported or run here."""

from typing import NamedTuple

from gambol.config.plug_ins import plug_ins_in
from gambol.core.errors import InputError, suggest
from gambol.core.samplers import samplers_from
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State
from gambol.policy.policy import Policy
from gambol.storage.checkpoints import Checkpoint


def load_policies(
    checkpoint: Checkpoint, behavior: str | None = None, seed: int = 0, *, trust: bool
) -> dict[str, Policy]:
    """Every behaviour's policy, or only the named one's."""
    plug_ins = plug_ins_in(checkpoint.manifest["config"])
    if plug_ins and not trust:
        raise InputError(f"{checkpoint.path} names {min(plug_ins)}. If you trust that code, load it with trust=True.")
    states = checkpoint.read("policies")
    if behavior is not None and behavior not in states:
        raise InputError(f"{checkpoint.path} has no behavior {behavior!r}. {suggest(behavior, states)}")
    policies = {
        name: Policy.from_state(name, state, seed, trust=trust)
        for name, state in states.items()
        if behavior in (None, name)
    }
    for policy in policies.values():
        policy.trained_in = checkpoint.manifest["config"]["env"]
        policy.parameters = samplers_from(checkpoint.manifest.get("parameters", {}))
    return policies


class LoadedWeights(NamedTuple):
    """What one behaviour of another run can pass on.

    Attributes:
        networks: each network's arrays, by our names.
        normalizers: each sensor's `Moments.state`.
        settings: the network settings that give those weights their meaning.
    """

    label: str
    networks: State
    normalizers: State
    settings: State
    steps: int
    optimizer: State | None = None
    spec: BehaviorSpec | None = None


def read_weights(checkpoint: Checkpoint) -> dict[str, LoadedWeights]:
    training = checkpoint.read("training")["behaviors"]
    return {
        name: LoadedWeights(
            str(checkpoint.path),
            {"actor": policy["actor"], **training[name]["learner"]["networks"]},
            policy["normalizers"],
            policy["network"],
            training[name]["steps"],
            spec=BehaviorSpec.from_state(policy["spec"]),
        )
        for name, policy in checkpoint.read("policies").items()
    }
