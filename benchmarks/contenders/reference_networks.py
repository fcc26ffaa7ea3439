"""Run by ML-Agents' Python: saves its networks of every kind, with what they do over some steps, into a folder."""

import json
import sys
from pathlib import Path

import cattr
import numpy as np
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.torch_utils import torch
from mlagents.trainers.model_saver.torch_model_saver import TorchModelSaver
from mlagents.trainers.poca.optimizer_torch import TorchPOCAOptimizer
from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.ppo.optimizer_torch import TorchPPOOptimizer
from mlagents.trainers.sac.optimizer_torch import TorchSACOptimizer
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.torch_entities.networks import SimpleActor
from mlagents_envs.base_env import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType

VECTOR, GOAL, CAMERA = ((3,), "vector", False), ((2,), "vector", True), ((3, 38, 40), "grid", False)
LISTS = [((4, 3), "entities", False), ((2, 5), "entities", False)]
MEMORY = {"memory": {"memory_size": 12, "sequence_length": 4}}
CASES = {
    **{
        name: ("ppo", [CAMERA, VECTOR, CAMERA], {"vis_encode_type": name})
        for name in ("simple", "nature_cnn", "resnet", "match3", "fully_connected")
    },
    "attention": ("ppo", [LISTS[0], VECTOR, LISTS[1]], {}),
    "hyper": ("ppo", [VECTOR, GOAL], {"num_layers": 3}),
    "lstm": ("ppo", [VECTOR, VECTOR], MEMORY),
    "everything": ("ppo", [CAMERA, *LISTS, GOAL], MEMORY),
    "poca": ("poca", [VECTOR, VECTOR], {}),
    "poca-lstm": ("poca", [CAMERA, VECTOR], MEMORY),
    "sac": ("sac", [VECTOR, VECTOR], {}),
    "sac-everything": ("sac", [CAMERA, *LISTS, GOAL], MEMORY),
}
SPATIAL, NONE = DimensionProperty.TRANSLATIONAL_EQUIVARIANCE, DimensionProperty.NONE
AXES = {"vector": (NONE,), "entities": (DimensionProperty.VARIABLE_SIZE, NONE), "grid": (NONE, SPATIAL, SPATIAL)}
OPTIMIZERS = {"ppo": TorchPPOOptimizer, "sac": TorchSACOptimizer, "poca": TorchPOCAOptimizer}
STEPS, AGENTS = 6, 8


def save(folder: Path, name: str, trainer: str, sensors: list, network: dict) -> None:
    given = {"trainer_type": trainer, "hyperparameters": {}, "network_settings": {"hidden_units": 16, **network}}
    settings, sac = cattr.structure(json.loads(json.dumps(given)), TrainerSettings), trainer == "sac"
    observed = [ObservationSpec(shape, AXES[kind], ObservationType(int(goal)), "s") for shape, kind, goal in sensors]
    options = {"conditional_sigma": sac, "tanh_squash": sac}
    policy = TorchPolicy(
        0, BehaviorSpec(observed, ActionSpec(2, (3,))), settings.network_settings, SimpleActor, options
    )
    saver = TorchModelSaver(settings, str(folder))
    for part in (policy, OPTIMIZERS[trainer](policy, settings)):
        saver.register(part)
    for key, parameter in policy.actor.named_parameters():
        if parameter.requires_grad:  # Biases start at zero, which would hide a mix-up.
            parameter.data += torch.randn_like(parameter) * (0.1 if "bias" in key or "action_model" in key else 0.01)
    torch.save({key: module.state_dict() for key, module in saver.modules.items()}, folder / f"{name}.pt")

    seen = [torch.rand(STEPS, AGENTS, *shape) for shape, _, _ in sensors]
    for values, (_, kind, _) in zip(seen, sensors, strict=True):
        if kind == "entities":
            values *= torch.rand(*values.shape[:3], 1) < 0.6
    memory, continuous, discrete = torch.zeros(1, AGENTS, policy.actor.memory_size), [], []
    with torch.no_grad():
        for time in range(STEPS):
            features, memory = policy.actor.network_body([each[time] for each in seen], memories=memory)
            *_, mean, chosen = policy.actor.action_model.get_action_out(features, torch.ones(AGENTS, 3))
            continuous.append((mean.tanh() if sac else mean).numpy())  # Its SAC export leaves the tanh out.
            discrete.append(chosen.numpy())
    observations = {f"obs_{index}": values.numpy() for index, values in enumerate(seen)}
    np.savez(folder / f"{name}.npz", continuous=continuous, discrete=discrete, **observations)
    (folder / f"{name}.json").write_text(json.dumps({"sensors": sensors, "settings": given}))


if __name__ == "__main__":
    register_trainer_plugins()
    torch.manual_seed(0)
    for case, details in CASES.items():
        save(Path(sys.argv[1]), case, *details)
