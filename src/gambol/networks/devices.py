"""Choosing the device and the number of threads."""

import contextlib
import logging
import os
from collections.abc import Iterator
from itertools import pairwise

import psutil
import torch

from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.specs import BehaviorSpec
from gambol.networks.gpu_problems import cuda_problem

log = logging.getLogger(__name__)

# Multiplications for one minibatch. Below these, the overhead of threads or a GPU outweighs the gain.
_WORTH_THREADS = 2**24
_WORTH_A_GPU = 2**27
_MOST_THREADS = 4  # Unless more are asked for.
_PER_PIXEL = 90  # Multiplications in a small convolutional encoder, for each value of its image.


def _work(settings: BehaviorConfig, spec: BehaviorSpec) -> int:
    """An estimate of the multiplications in one minibatch."""
    learner = settings.learner
    network = settings.network
    batch: int = getattr(learner, "batch_size", 0) or getattr(learner, "buffer_size", 0)
    layers = max(sum(a * b for a, b in pairwise(widths)) for widths in (network.hidden, network.critic_widths))
    first = max(network.hidden[:1], default=1)
    inputs = 0
    for sensor in spec.sensors:
        per_value = _PER_PIXEL if len(sensor.shape) == 3 else first
        inputs += sensor.size * per_value
    return batch * (layers + inputs)


def require_device(device: str) -> None:
    kind, _, index = device.partition(":")
    if kind == "cuda":
        _require_cuda(device, int(index or 0))
    if kind == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device is mps, which needs an Apple GPU. Use --device cpu.")


def _require_cuda(device: str, index: int) -> None:
    count = torch.cuda.device_count()
    if 0 < count <= index:
        raise InputError(f"The device is {device}, but the last GPU is cuda:{count - 1}. Use that, or --device cpu.")
    if problem := cuda_problem(index):
        raise InputError(f"The device is {device}. {problem} Or use --device cpu.")
    if not torch.cuda.is_available():
        raise InputError(f"The device is {device}, but no NVIDIA GPU with a driver was found. Use --device cpu.")


def choose_device(asked: str, name: str, spec: BehaviorSpec, settings: BehaviorConfig) -> str:
    """The device for one behaviour. `auto` decides by the size of its networks, sensors and minibatches."""
    if asked != "auto":
        return asked
    work = _work(settings, spec)
    device = "cpu"
    size = f"a minibatch takes about {work / 1e6:,.1f} million multiplications"
    if work < _WORTH_A_GPU:
        reason = f"{size}, too few for a GPU to pay"
    elif problem := cuda_problem():
        log.warning(f"{name} is on the CPU, though a GPU would help: {size}. {problem}")
        return device
    elif torch.cuda.is_available():
        device = "cuda"
        reason = size
    else:
        reason = f"no NVIDIA GPU was found. One would help: {size}"
    log.info(f"{name} is on the {'GPU' if device == 'cuda' else 'CPU'}, because {reason}.")
    return device


def choose_threads(config: Config) -> int:
    """The most that a run may use. Each network takes only as many as its size is worth."""
    return config.threads or _threads_in_environment() or min(psutil.cpu_count(logical=False) or 1, _MOST_THREADS)


def give_torch_threads(count: int, settings: BehaviorConfig, spec: BehaviorSpec) -> None:
    """If this behaviour is worth them. Torch has one number for the whole process."""
    if _work(settings, spec) >= _WORTH_THREADS:
        torch.set_num_threads(count)


def _threads_in_environment() -> int | None:
    """OpenMP's variable may list a number for each level of nesting."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        text = os.environ.get(name, "").partition(",")[0].strip()
        if text.isdecimal() and int(text) > 0:
            return int(text)
        if text:
            log.warning(f"{name} is {os.environ[name]!r}, which is not a number of threads, so it is not used.")
    return None


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
