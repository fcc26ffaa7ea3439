"""Format 3 named weights by where they lay in a network, and format 4 names them by role.

The archive is never rewritten. It was made by running this file under commit b54532b.
"""

import shutil
import zipfile
from pathlib import Path

import pytest
import torch

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.archives import (
    assert_acts_as_expected,
    assert_same_layouts,
    extract,
    files_to_resume,
    weight_layouts,
    write_expected,
)
from support.campaign import prepare

ARCHIVE = Path(__file__).resolve().with_name("format_3.zip")
COMMON = {"seed": 3, "steps": 120, "env.num_envs": 2, "device": "cpu", "network.hidden": [4, 4]}
ROLLOUT = {"learner.buffer_size": 32, "learner.batch_size": 16, "learner.epochs": 1}
REPLAY = {"learner.buffer_size": 100, "learner.batch_size": 8, "learner.warmup_steps": 20}
REPLAY |= {"learner.steps_per_update": 10, "learner.train_every": 2}
MEMORY = {"network.memory": {"size": 4, "sequence_length": 4}}
GOAL = {"network.goal_sensors": ["goal"], "network.goal_conditioning": "hyper", "env.kwargs.goal": True}
BALL, CUE, PENDULUM = ({"env.id": name} for name in ("arena/Ball", "support.envs:Cue", "Pendulum-v1"))
PICTURE = CUE | {"env.kwargs.form": "picture", "network.image_encoder": "fully_connected"}
CRITIC = {"network.critic_hidden": [4, 4]}
SIGNAL = {"network": {"hidden": [2, 2]}}
RUNS = {
    "encoders": ROLLOUT
    | MEMORY
    | {"env.id": "support.envs:Scene", "network.entity_sensors": ["foes", "coins"], "steps": 40}
    | {"network.goal_sensors": ["order"], "network.goal_conditioning": "hyper"},
    "group_camera": ROLLOUT | PICTURE | {"algo": "poca", "rewards.rnd": {"network": {"hidden": [2]}}, "steps": 40},
    "signals": ROLLOUT
    | BALL
    | {"rewards.curiosity": SIGNAL, "rewards.rnd": SIGNAL, "cloning.demo_path": "shown.npz", "threaded": True}
    | {"rewards.gail": SIGNAL | {"demo_path": "shown.npz", "use_vail": True}, "cloning.samples_per_update": 16},
    "self_play": ROLLOUT
    | MEMORY
    | {"algo": "poca", "env.id": "support.games:Duel", "self_play": {"save_steps": 30, "swap_steps": 25}},
    "sac": REPLAY | CUE | GOAL | MEMORY | {"algo": "sac", "network.critic_form": "layer_norm"},
    "td3": REPLAY | PENDULUM | {"algo": "td3", "network.critic_form": "residual"},
    "crossq": REPLAY | PENDULUM | CRITIC | {"algo": "crossq", "learner.policy_delay": 1},
    "dropout": REPLAY | PENDULUM | {"algo": "sac", "network.critic_dropout": 0.1, "network.sigma": "gsde"},
    "dqn": REPLAY | CUE | MEMORY | {"algo": "dqn", "network.encoder": "support.encoders:Mixer"},
    "ars": CUE | {"algo": "ars", "learner.directions": 2},
    "bc": BALL | MEMORY | {"algo": "bc", "learner.demo_path": "shown.npz", "learner.batch_size": 512, "steps": 4000},
    "own_critic": REPLAY | PENDULUM | MEMORY | {"algo": "support.plug_ins:Ddpg"},
    "own_lists": REPLAY | PENDULUM | {"algo": "support.plug_ins:Untidy"},
    "own_heads": ROLLOUT | PENDULUM | {"algo": "support.plug_ins:Listed"},
}
# Those with large layers stop before their first update, which keeps the archive small.
STOPS = {"encoders": 4, "group_camera": 4, "bc": 1000}


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_acts_as_it_did_and_resumes_with_each_weight_in_its_place(name):
    run = extract(ARCHIVE, name)
    assert_acts_as_expected(gambol.load(run, trust=True), run / "expected.npz", atol=1e-5)
    old = find_checkpoint(run)
    migrated = weight_layouts(old)
    gambol.train(run_id=name, resume=True, quiet=True)
    new = find_checkpoint(run)
    assert old.manifest["format"] == 3 < new.manifest["format"] and new.step > old.step
    # The order of a network's weights has not changed, so two of one shape cannot have swapped names.
    assert_same_layouts(migrated, weight_layouts(new))


def _coarsen(module, name, parameter):
    if parameter is not None and parameter.numel() > 250:
        parameter.data = parameter.data.sign() / 32


def release():
    prepare()
    torch.nn.modules.module.register_module_parameter_registration_hook(_coarsen)
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.write("shown.npz")
        for name, settings in RUNS.items():
            run = gambol.train({}, settings=COMMON | settings, run_id=name, stop_at=STOPS.get(name, 76), quiet=True)
            write_expected(gambol.load(run, trust=True), run.path / "expected.npz")
            for file in (*files_to_resume(run.path), run.path / "expected.npz"):
                archive.write(file)
    shutil.rmtree("results")


if __name__ == "__main__":
    release()
