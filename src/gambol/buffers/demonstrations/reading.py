"""Finding the demonstrations that a path names."""

from dataclasses import replace
from pathlib import Path

from gambol.buffers.demonstrations.arrays_file import read_arrays, write_arrays
from gambol.buffers.demonstrations.data import Demonstrations, checked, require_small
from gambol.buffers.demonstrations.demo_file import read_demo, write_demo
from gambol.buffers.demonstrations.minari_dataset import PREFIX, data_folder, read_minari
from gambol.core.errors import InputError, nearest

SUFFIXES = (".demo", ".npz")
_LFS_POINTER = b"version https://git-lfs"


def files_in(folder: Path) -> list[Path]:
    files = (each for each in folder.glob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
    # On other systems' disks and in zips, macOS keeps a file's attributes in one named ._FILE.
    return sorted(each for each in files if not each.name.startswith("._"))


def names_demonstrations(name: str) -> bool:
    path = Path(name).expanduser()
    return name.startswith(PREFIX) or path.suffix.lower() in SUFFIXES or bool(data_folder(path) or files_in(path))


def read_parts(name: str, *, allow_stray_choices: bool = False) -> list[Demonstrations]:
    """One part for a file or a Minari dataset, or one for each file directly in a folder."""
    path = Path(name).expanduser()
    if name.startswith(PREFIX):
        parts = [read_minari(name)]
    elif data_folder(path):
        parts = [read_minari(str(path))]
    elif path.is_dir():
        parts = [_read_file(file) for file in files_in(path)]
    else:
        parts = [_read_file(path)]
    if not parts:
        raise InputError(f"The folder {path} holds no .demo or .npz file.")
    return [checked(part, allow_stray_choices=allow_stray_choices) for part in parts]


def joined(name: str, parts: list[Demonstrations]) -> Demonstrations:
    if len(parts) == 1:
        return parts[0]
    return replace(parts[0].merge(*parts[1:]), label=name, records=sum(part.records for part in parts))


def read(name: str) -> Demonstrations:
    return joined(name, read_parts(name))


def _read_file(path: Path) -> Demonstrations:
    try:
        size = path.stat().st_size
        if not size:
            raise InputError(f"{path} is empty. Record it again.")
        require_small(str(path), size, "it is")
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise InputError(f"{path} is a Git LFS pointer, and not the recording. Fetch that with `git lfs pull`.")
            file.seek(0)
            if path.suffix.lower() == ".npz":
                return read_arrays(file, path)
            return read_demo(file, str(path))
    except FileNotFoundError:
        match = nearest(path.name, (each.name for each in files_in(path.parent)))
        hint = f"Did you mean {path.with_name(match)}?" if match else f"The working directory is {Path.cwd()}."
        raise InputError(f"There is no recording {path}. {hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read the recording {path}: {error.strerror}.") from None


def require_format(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: name a .demo or an .npz file.")


def encode(demonstrations: Demonstrations, path: Path) -> bytes:
    """In the format that the path's ending names."""
    require_format(path)
    if not len(demonstrations):
        raise InputError(f"There is no episode to write to {path}.")
    if path.suffix.lower() == ".demo":
        return write_demo(demonstrations)
    return write_arrays(demonstrations)
