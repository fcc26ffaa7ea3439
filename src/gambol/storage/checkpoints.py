"""Checkpoints: a folder of safetensors files, and a manifest with the format version and checksums."""

import contextlib
import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from gambol.core.errors import DamagedError, InputError
from gambol.core.types import Chunk, State
from gambol.storage.chunks import ChunkStore, digest_of, digest_of_file
from gambol.storage.files import discard, move, patiently, sync_folder, unused_path, write_synced
from gambol.storage.migrations import FORMAT, migrate
from gambol.storage.trees import read_tree, write_tree

log = logging.getLogger(__name__)

MANIFEST = "manifest.json"


def _seal(manifest: State) -> str:
    return digest_of(json.dumps({key: value for key, value in manifest.items() if key != "sha256"}).encode())


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint whose files have all matched their checksums. It reads as the current format, whichever it has."""

    path: Path
    manifest: State

    @staticmethod
    def open(path: Path) -> "Checkpoint":
        try:
            manifest = json.loads(patiently((path / MANIFEST).read_bytes))
            if not isinstance(manifest, dict) or manifest.get("sha256") != _seal(manifest):
                raise DamagedError(f"{path / MANIFEST} does not match its checksum")
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path} has checkpoint format {manifest['format']}, from Gambol {manifest['gambol']}. "
                    f"This version reads up to {FORMAT}, so upgrade Gambol."
                )
            for part, expected in manifest["parts"].items():
                file = path / f"{part}.safetensors"
                if digest_of_file(file) != expected:
                    raise DamagedError(f"{file} does not match its checksum")
        except FileNotFoundError as error:
            raise DamagedError(f"{error.filename} is missing") from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise DamagedError(f"{path / MANIFEST} is cut short or garbled") from None
        return Checkpoint(path, migrate("manifest", manifest, manifest["format"]))

    @property
    def step(self) -> int:
        return int(self.manifest["step"])

    def read(self, part: str) -> State:
        state = patiently(lambda: read_tree(self.path / f"{part}.safetensors", ChunkStore(self.path.parent).find))
        return migrate(part, state, self.manifest["format"])


class Checkpoints:
    """A run's `checkpoints/<step>/` folders."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._chunks = ChunkStore(path)

    def _folders(self) -> dict[int, Path]:
        """By step, oldest first. A `.replaced` folder counts if a crash kept its successor from arriving."""
        folders = sorted(self.path.glob("*"), reverse=True)
        found = {int(name): path for path in folders if (name := path.name.removesuffix(".replaced")).isdecimal()}
        return dict(sorted(found.items()))

    def steps(self) -> list[int]:
        return list(self._folders())

    def write(self, step: int, facts: State, parts: Mapping[str, State]) -> None:
        """Write aside, sync, then rename, so that a checkpoint is either whole or absent."""
        aside, final, replaced = (self.path / f"{step}{suffix}" for suffix in (".partial", "", ".replaced"))
        discard(aside)
        aside.mkdir(parents=True)
        chunks: list[str] = []

        def store(chunk: Chunk) -> str:
            chunks.append(self._chunks.store(chunk))
            return chunks[-1]

        try:
            digests = {}
            for part, state in parts.items():
                write_tree(file := aside / f"{part}.safetensors", state, store)
                digests[part] = digest_of_file(file)
            manifest = {"format": FORMAT, "step": step, **facts, "parts": digests, "chunks": chunks}
            sync_folder(self._chunks.path)
            write_synced(aside / MANIFEST, json.dumps({**manifest, "sha256": _seal(manifest)}, indent=1).encode())
            sync_folder(aside)
            if final.exists():
                discard(replaced)
                move(final, replaced)
            move(aside, final)
            sync_folder(self.path)
        finally:
            discard(aside)
        discard(replaced)

    def latest(self) -> Checkpoint:
        """The newest whole checkpoint. Damaged ones are named and passed over."""
        for step, folder in reversed(self._folders().items()):
            try:
                return Checkpoint.open(folder)
            except DamagedError as error:
                log.warning(f"Checkpoint {step} is damaged ({error}), so falling back to the one before it.")
        if self.steps():
            raise DamagedError(f"Every checkpoint in {self.path} is damaged. Restore one from a backup.")
        raise InputError(
            f"There is no checkpoint in {self.path} yet. Train the run first; if it is ML-Agents', "
            "`gambol train --resume --stop-at 0` takes it over, given the game."
        )

    def find(self, which: str | int) -> Checkpoint:
        """`latest`, `best` or a step."""
        if which == "latest":
            return self.latest()
        if which == "best":
            latest = self.latest()
            which = (latest.manifest["best"] or {"step": latest.step})["step"]
        folders = self._folders()
        if not str(which).isdecimal() or int(which) not in folders:
            choices = ", ".join(["latest", "best", *map(str, folders)])
            raise InputError(f"There is no checkpoint {which} in {self.path}. Choose from: {choices}.")
        try:
            return Checkpoint.open(folders[int(which)])
        except DamagedError as error:
            raise DamagedError(f"Checkpoint {which} is damaged ({error}). Choose another.") from None

    def set_aside_after(self, step: int, reason: str = "damaged") -> None:
        """Move later checkpoints out of a resumed run's way, and clear unfinished ones."""
        for later, folder in self._folders().items():
            if later > step:
                move(folder, unused_path(self.path / f"{later}.{reason}"))
        for unfinished in [*self.path.glob("*.partial"), *self.path.glob("*.pruned")]:
            discard(unfinished)

    def prune(self, keep: int, protected: Collection[int]) -> list[int]:
        """Delete all but the newest `keep` (0 keeps all) and the protected, and return their steps."""
        pruned = []
        for step, folder in list(self._folders().items())[: -keep or 0]:
            if step not in protected:
                doomed = folder.with_name(f"{step}.pruned")
                try:
                    folder.rename(doomed)  # So that a crash cannot leave half of it under its own name.
                except OSError:
                    continue
                discard(doomed)
                pruned.append(step)
        self._prune_chunks()
        return pruned

    def _prune_chunks(self) -> None:
        if self._chunks.path.exists():
            # If any manifest cannot be read, there is no telling what it needs, so everything stays.
            with contextlib.suppress(OSError, ValueError):
                manifests = [json.loads((folder / MANIFEST).read_bytes()) for folder in self._folders().values()]
                self._chunks.keep_only({digest for each in manifests for digest in each.get("chunks", ())})
