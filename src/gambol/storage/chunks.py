"""The large, unchanging parts of a run's state, which its checkpoints share. Each file is named by its checksum."""

import hashlib
from collections.abc import Collection
from functools import partial
from pathlib import Path

from gambol.core.errors import DamagedError
from gambol.core.types import Chunk, State
from gambol.storage.files import discard, patiently, replace_file
from gambol.storage.trees import pack, unpack


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of_file(path: Path) -> str:
    with patiently(lambda: path.open("rb")) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ChunkStore:
    def __init__(self, checkpoints: Path) -> None:
        self.path = checkpoints / "replay"

    def _file(self, digest: str) -> Path:
        return self.path / f"{digest[:32]}.safetensors"  # Shortened for Windows' limit on paths.

    def store(self, chunk: Chunk) -> str:
        """Write the chunk unless it is here already."""
        if chunk.digest is None or not self._file(chunk.digest).exists():
            data = pack(chunk.read())
            digest = digest_of(data)
            replace_file(self._file(digest), data)
            chunk.digest = digest
        return chunk.digest

    def find(self, digest: str) -> Chunk:
        return Chunk(partial(self._read, digest), digest)

    def _read(self, digest: str) -> State:
        file = self._file(digest)
        try:
            data = patiently(file.read_bytes)
        except FileNotFoundError:
            raise DamagedError(f"{file} is missing") from None
        if digest_of(data) != digest:
            raise DamagedError(f"{file} does not match its checksum")
        return unpack(data)

    def keep_only(self, digests: Collection[str]) -> None:
        wanted = set(map(self._file, digests))
        for file in {*self.path.glob("*.safetensors"), *self.path.glob(".*.partial")} - wanted:
            discard(file)
