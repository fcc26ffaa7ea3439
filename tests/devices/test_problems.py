"""What is said of a GPU that cannot be used. Only the card and torch's build are pretended."""

import json

import pytest
import torch

import gambol
from gambol.experiments.ray_runner import gpus_for
from gambol.networks import gpu_problems
from gambol.networks.optimizer import Optimizer

from support.pretend_gpu import PretendGpu
from support.runs import QUICK, flags

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_11 = ["sm_50", "sm_60", "sm_70", "sm_80", "sm_90"]


@pytest.mark.parametrize(
    ("capability", "targets", "runs"),
    [((8, 9), CUDA_13, True), ((6, 1), CUDA_13, False), ((7, 0), CUDA_13, False), ((13, 0), CUDA_13, True), ((6, 1), CUDA_11, True), ((12, 0), CUDA_11, False)],
)  # fmt: skip
def test_which_cards_a_build_runs_on(capability, targets, runs):
    assert gpu_problems.can_run(capability, targets) == runs


@pytest.mark.parametrize(
    ("cuda", "targets", "capability", "said"),
    [
        (None, None, None, "is a build for the CPU alone. Run `pip uninstall torch`"),
        ("13.0", None, None, "Update the NVIDIA driver to one for CUDA 13.0"),
        ("13.0", CUDA_13, (6, 1), "compute capability 6.1) is too old"),
        ("11.8", CUDA_11, (12, 0), "for a newer CUDA"),
    ],
)
def test_doctor_the_error_and_auto_all_give_the_cure(cuda, targets, capability, said, cli, monkeypatch):
    monkeypatch.setattr(gpu_problems, "nvidia_card", lambda: "Card")
    monkeypatch.setattr(torch.version, "cuda", cuda)
    answers = {"is_available": bool(targets), "device_count": int(bool(targets)), "get_arch_list": targets}
    for name, answer in (answers | {"get_device_capability": capability, "get_device_name": "Card"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert any(said in each for each in json.loads(cli("doctor", "--json", code=1).out)["problems"])
    assert said in cli("train", "--env", "CartPole-v1", "--device", "cuda", code=2).err
    large = {"network.hidden": [512, 512], "learner.batch_size": 1024, "learner.buffer_size": 1024, "backend": "torch"}
    assert said in cli("train", "--env", "CartPole-v1", "--stop-at", 0, *flags(large)).out


def test_a_gpu_that_is_not_there_is_named(gpu):
    with pytest.raises(gambol.InputError, match=r"cuda:9, but the last GPU is cuda:\d"):
        gambol.train(env="CartPole-v1", device="cuda:9")


@pytest.mark.parametrize(("device", "said"), [("cuda", "The GPU is out of memory"), ("cpu", "Out of memory (torch")])
def test_running_out_of_memory_is_explained_and_the_run_resumes(device, said, gpu, cli, monkeypatch):
    def allocate(*arguments, **options):
        if device == "cuda" and isinstance(gpu, PretendGpu):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 4096.00 GiB.")
        torch.empty(2**50, device=device)

    settings = flags(QUICK | {"device": device, "backend": "torch", "env.num_envs": 1})
    cli("train", "--env", "CartPole-v1", "--steps", 200, "--stop-at", 80, *settings)
    with monkeypatch.context() as patch:
        patch.setattr(Optimizer, "step", allocate)
        assert said in cli("train", "--resume", code=1).err
    cli("train", "--resume", "--device", "cpu")


def test_ray_tasks_ask_for_what_their_device_needs():
    small, large, plain = {"CPU": 16, "GPU": 1}, {"CPU": 8, "GPU": 4}, {"CPU": 8}
    assert [gpus_for(device, 2, [small, large]) for device in ("cuda", "auto", "cpu")] == [1, 0.125, 0]
    assert [gpus_for(device, 4, [large, {}]) for device in ("cuda", "auto")] == [1, 1]
    assert [gpus_for(device, 2, [large, plain]) for device in ("cuda", "auto")] == [1, 0]
    with pytest.raises(gambol.InputError, match="no node of the Ray cluster has a GPU"):
        gpus_for("cuda", 1, [plain])
