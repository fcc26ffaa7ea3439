import contextlib
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from support.pretend_gpu import pretend_gpu

REAL = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@contextlib.contextmanager
def real_gpu(kind):
    """With CUDA, torch itself reports each wait."""
    gpu = SimpleNamespace(device=torch.device(kind, 0), waits=[])

    def note(message, category, filename, lineno, *rest):
        if "called a synchronizing" in str(message):
            gpu.waits.append(f"{Path(filename).name}:{lineno}")

    with warnings.catch_warnings(action="always"), contextlib.ExitStack() as stack:
        warnings.showwarning = note
        if kind == "cuda":
            torch.cuda.set_sync_debug_mode("warn")
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
        yield gpu


@pytest.fixture
def gpu(request):
    """A real one of that kind if there is one, and otherwise a pretend one. By default it is CUDA."""
    kind = getattr(request, "param", "cuda")
    with (real_gpu if REAL[kind] else pretend_gpu)(kind) as device:
        yield device
