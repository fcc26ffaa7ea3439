"""Independent random streams, all derived from the run's one seed."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 31-bit seed that depends only on its arguments, on every machine. Any simulator accepts 31 bits."""
    label = "/".join(map(str, (seed, *purpose)))
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=4).digest(), "little") >> 1


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(derive_seed(seed, *purpose)))
