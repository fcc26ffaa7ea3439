"""Why a GPU cannot be used, or has failed, with the cure."""

import contextlib
import re
import subprocess
from collections.abc import Iterator, Sequence

import torch

from gambol.core.errors import GambolError

_BUILDS = "https://pytorch.org/get-started"
_GPU_IS_FULL = re.compile(r"(CUDA|HIP|MPS backend|CUDA error:) out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED")
_HOST_IS_FULL = re.compile(r"DefaultCPUAllocator: (can't allocate|not enough) memory")


def nvidia_card() -> str:
    """Its name, as its driver gives it, or nothing."""
    try:
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, check=True, timeout=20, text=True, errors="replace")
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout.partition("\n")[0].strip()


def can_run(capability: tuple[int, int], targets: Sequence[str]) -> bool:
    """A binary (`sm_86`) runs on later cards of its generation, and PTX (`compute_86`) on every later card."""
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(targets)):
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return True
    return False


def cuda_problem(index: int = 0) -> str | None:
    """What keeps torch from a card that is there. It is None if that works, and if there is none."""
    build = f"torch {torch.__version__}"
    if torch.cuda.is_available():
        return _mismatch(build, index)
    if not (card := nvidia_card()):
        return None
    if not torch.version.cuda:
        return (
            f"This machine has a GPU ({card}), but {build} is a build for the CPU alone. Run `pip uninstall torch`, "
            f"and install a CUDA build as {_BUILDS} says."
        )
    return (
        f"This machine has a GPU ({card}), but {build} cannot reach it. Update the NVIDIA driver to one for CUDA "
        f"{torch.version.cuda}, and check that CUDA_VISIBLE_DEVICES does not hide it."
    )


def _mismatch(build: str, index: int) -> str | None:
    targets = torch.cuda.get_arch_list()
    generations = [int(each) for each in re.findall(r"sm_(\d+)\d", " ".join(targets))]
    if not generations:  # It is a build for AMD's cards, or a source build that does not say.
        return None
    capability = torch.cuda.get_device_capability(index)
    if can_run(capability, targets):
        return None
    age, other = ("new", "a newer") if capability[0] > max(generations) else ("old", "an older")
    return (
        f"The GPU ({torch.cuda.get_device_name(index)}, compute capability {capability[0]}.{capability[1]}) is too "
        f"{age} for {build}, which is built for {', '.join(targets)}. Run `pip uninstall torch`, and install a build "
        f"for {other} CUDA from {_BUILDS}."
    )


@contextlib.contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """Torch reports it as a `RuntimeError`, which may since have been blamed on a user's code."""
    try:
        yield
    except (RuntimeError, GambolError) as error:
        text = f"{error} {error.__cause__}"
        if _GPU_IS_FULL.search(text):
            raise GambolError(
                "The GPU is out of memory. Close other programs that use it (a game that renders does), lower "
                "learner.batch_size or the size of the pictures, or use --device cpu. --resume goes on from the last "
                "checkpoint."
            ) from error
        if _HOST_IS_FULL.search(text):
            raise MemoryError("torch could not allocate a tensor") from error
        raise
