"""Policies from a checkpoint. Without `trust`, nothing that a file names is imported or run here."""

from collections.abc import Mapping
from typing import NamedTuple

from gambol.config.plug_ins import plug_ins_in
from gambol.config.schema import Config
from gambol.core.errors import InputError, suggest
from gambol.core.samplers import samplers_from
from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array, State
from gambol.policy.policy import Policy
from gambol.policy.saved_critic import SavedCritic, saved_critic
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
        note_origin(policy, checkpoint.manifest)
        policy.find_critic = _StoredCritic(checkpoint, policy.name)
    return policies


class _StoredCritic:
    """It reads the checkpoint when it is first called, since most policies are never asked for a value."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint, self._name = checkpoint, name
        self._found: SavedCritic | None = None

    def __call__(self) -> SavedCritic:
        if self._found is None:
            checkpoint = self._checkpoint
            if not checkpoint.path.is_dir():
                raise InputError(f"The critic was in {checkpoint.path}, which is gone. Load the run again.")
            config = Config.model_validate(checkpoint.manifest["config"]).behavior(self._name)
            self._found = saved_critic(checkpoint.read("training")["behaviors"][self._name]["learner"], config)
        return self._found


def note_origin(policy: Policy, manifest: State) -> None:
    """Tell a policy what the manifest of its checkpoint says of it."""
    config, score = manifest["config"], manifest.get("scores", {}).get(policy.name)
    policy.trained_in = config["env"]
    policy.parameters = samplers_from(manifest.get("parameters", {}))
    policy.origin = {"run": config["run"]["id"], "seed": config["seed"], "step": manifest["step"]}
    policy.origin |= score or {"score": None, "scored_by": None}
    if period := config.get("godot", {}).get("action_repeat"):
        policy.origin["decision_period"] = period


class LoadedWeights(NamedTuple):
    """What one behaviour of another run can pass on.

    Attributes:
        networks: each network's arrays, by our names.
        normalizers: each sensor's `Moments.state`.
        settings: the network settings that give those weights their meaning.
        spec: None if nothing is known of it. ML-Agents' sensors have no names, and may not be known at all.
        reward_scale: the state of the reward's normaliser.
        statistics: by sensor index, the mean and standard deviation of each slot of a vector.
    """

    label: str
    networks: State
    normalizers: State
    settings: State
    steps: int
    optimizer: State | None = None
    spec: BehaviorSpec | None = None
    reward_scale: State | None = None
    statistics: Mapping[int, tuple[Array, Array]] = {}
    algo: str | None = None


def read_weights(checkpoint: Checkpoint) -> dict[str, LoadedWeights]:
    training = checkpoint.read("training")["behaviors"]
    weights, config = {}, checkpoint.manifest["config"]
    for name, policy in checkpoint.read("policies").items():
        learner = training[name]["learner"]
        extrinsic = learner.get("signals", {}).get("extrinsic") or {}
        weights[name] = LoadedWeights(
            str(checkpoint.path),
            {"actor": policy["actor"], **learner["networks"]},
            policy["normalizers"],
            policy["network"],
            training[name]["steps"],
            spec=BehaviorSpec.from_state(policy["spec"]),
            reward_scale={key: extrinsic[key] for key in ("moments", "largest_sum") if key in extrinsic},
            statistics={int(index): tuple(each) for index, each in training[name].get("statistics", {}).items()},
            algo=config["behaviors"].get(name, config)["algo"],
        )
    return weights
