"""Jobs as Ray tasks, with no shared disk.

A run trains in spells of limited time. For each, its files are sent to whichever node Ray picks, and the changed ones
are copied back. A lost node costs one spell, which Ray retries, and since a resume is exact the result is the same.
"""

import contextlib
import hashlib
import logging
import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gambol.core.errors import InputError
from gambol.experiments.jobs import Job, Outcome, carry_out, failed
from gambol.experiments.local_runner import cores_for
from gambol.storage import record
from gambol.storage.checkpoints import MANIFEST
from gambol.storage.files import discard, replace_file

_FIRST_SPELL, _LONGEST_SPELL = 20.0, 600.0  # Seconds. Each is twice the one before.
_RETRIES = 5
_PARTS_OF_A_GPU = 10_000  # Ray counts no finer.

_Files = dict[str, bytes]


def _files(folder: Path) -> _Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _write(folder: Path, files: _Files) -> None:
    """Manifests last, so that a checkpoint that is cut short is passed over."""
    for name in sorted(files, key=lambda name: name.endswith(MANIFEST)):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            replace_file(folder / name, files[name])


def _spell(job: Job, files: _Files, seconds: float) -> tuple[Outcome, _Files, list[str]]:
    """Train on a node for about `seconds`. Returns the outcome, the changed files, and the names of all files."""
    logging.getLogger("gambol").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as results_dir:
        run = job.config.run.model_copy(update={"results_dir": results_dir})
        job = replace(job, config=job.config.model_copy(update={"run": run}))
        _write(job.path, files)
        digests = {name: hashlib.sha256(data).digest() for name, data in files.items()}
        deadline: float | None = None

        def is_over() -> bool:
            nonlocal deadline
            if deadline is None:  # From the first tick, however slow the start.
                deadline = time.monotonic() + seconds
            return time.monotonic() > deadline

        outcome = carry_out(job, is_over)
        now = _files(job.path)
    changed = {name: data for name, data in now.items() if hashlib.sha256(data).digest() != digests.get(name)}
    return outcome, changed, list(now)


def gpus_for(device: str, cores: float, nodes: Sequence[Mapping[str, float]]) -> float:
    """What a task asks for, given each node's resources. Ray hides the GPUs from one that asks for none.

    With `auto` it may not use one, so it asks only for a share that keeps no task from any core.
    """
    if device.startswith("cuda"):
        if device not in ("cuda", "cuda:0"):
            raise InputError(f"The device is {device}, but Ray chooses each run's GPU. Use --device cuda.")
        if not any(node.get("GPU") for node in nodes):
            raise InputError(f"The device is {device}, but no node of the Ray cluster has a GPU. Use --device cpu.")
        return 1
    if device != "auto":
        return 0
    shares = [min(node.get("GPU", 0) * cores / node["CPU"], 1) for node in nodes if node.get("CPU")]
    return math.floor(min(shares, default=0) * _PARTS_OF_A_GPU) / _PARTS_OF_A_GPU


class RayRunner:
    def __init__(self, ray: Any, capacity: int | None, cores: int) -> None:
        self._ray = ray
        self._limit = capacity
        self._cores = cores
        self._task = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")(_spell)
        self._out: dict[Any, tuple[Job, float, list[str]]] = {}
        self.capacity = self._room()

    def _room(self) -> int:
        return self._limit or max(int(self._ray.cluster_resources().get("CPU", 1) // self._cores), 1)

    def start(self, job: Job, seconds: float = _FIRST_SPELL) -> None:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        cores = min(cores_for(job.config), max([1, *(node.get("CPU", 0) for node in nodes)]))
        task = self._task.options(num_cpus=cores, num_gpus=gpus_for(job.config.device, cores, nodes))
        files = _files(job.path)
        self._out[task.remote(job, files, seconds)] = job, seconds, list(files)

    def wait(self, seconds: float) -> list[tuple[Job, Outcome]]:
        self.capacity = self._room()
        ended = []
        for answer in self._ray.wait(list(self._out), timeout=seconds)[0]:
            job, spell, sent = self._out.pop(answer)
            try:
                outcome, changed, names = self._ray.get(answer)
            except self._ray.exceptions.RayError as error:
                ended.append((job, failed(job, f"Ray could not carry it out: {error}")))
                continue
            self._copy_back(job.path, changed, gone={*sent} - {*names})
            if outcome.status == record.STOPPED and outcome.score is None:
                self.start(job, min(2 * spell, _LONGEST_SPELL))
            else:
                ended.append((job, outcome))
        return ended

    @staticmethod
    def _copy_back(folder: Path, changed: _Files, gone: set[str]) -> None:
        """Only what the run itself removed is removed, since the user may have put files there meanwhile."""
        _write(folder, changed)
        for name in gone:
            discard(folder / name)
            with contextlib.suppress(OSError):
                (folder / name).parent.rmdir()  # If it is empty now.

    def close(self) -> None:
        for answer in self._out:
            self._ray.cancel(answer, force=True)
