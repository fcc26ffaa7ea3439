"""Fuzzes the `.demo` reader with atheris: `python benchmarks/fuzz_demo.py [CORPUS...] -max_total_time=60`.

Anything but a recording or an `InputError` is a failure. Seed it with a folder of small `.demo` files.
"""

import contextlib
import io
import logging
import sys

import atheris

with atheris.instrument_imports(include=["gambol.protocols.unity", "gambol.buffers.demonstrations"]):
    from gambol.buffers.demonstrations.demo_file import read_demo
    from gambol.core.errors import InputError


def try_one(data: bytes) -> None:
    with contextlib.suppress(InputError):
        recording = read_demo(io.BytesIO(data), "input")
        assert len(recording.masks) == len(recording.rewards) + len(recording)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
