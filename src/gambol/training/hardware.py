"""Choosing the device and the number of threads."""

import contextlib
import os
from collections.abc import Iterator
from itertools import pairwise

import torch

from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError

# Multiplications in the hidden layers for one minibatch. Below these, handing out the work costs more
# than it saves.
_WORTH_THREADS = 2**24
_WORTH_A_GPU = 2**27


def _work(config: Config) -> int:
    return max(map(_work_of, config.behaviors.values() or [config]))


def _work_of(settings: BehaviorConfig) -> int:
    learner, network = settings.learner, settings.network
    batch: int = getattr(learner, "batch_size", 0) or getattr(learner, "buffer_size", 0)
    return batch * max(sum(a * b for a, b in pairwise(widths)) for widths in (network.hidden, network.critic_widths))


def choose_device(config: Config) -> str:
    if config.device == "auto":
        return "cuda" if _work(config) >= _WORTH_A_GPU and torch.cuda.is_available() else "cpu"
    kind, _, index = config.device.partition(":")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        cause = "finds no such GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"The device is {config.device}, but torch {torch.__version__} {cause}. Use --device cpu.")
    if kind == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device is mps, which needs an Apple GPU. Use --device cpu.")
    return config.device


def choose_threads(config: Config) -> int:
    return config.threads or (1 if _work(config) < _WORTH_THREADS else min(os.cpu_count() or 1, 4))


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
