"""Installs each peer in an environment of its own under `.peers/`: `python benchmarks/peers.py [NAME...]`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("GAMBOL_PEERS", HERE / ".peers"))


def _install_sb3(folder: Path) -> None:
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    _pip(folder, "torch==2.13.0", "stable-baselines3==2.9.2", "sbx-rl==0.28.0")


INSTALLERS = {"sb3": _install_sb3}


def _python(folder: Path) -> Path:
    candidates = (folder / "bin" / "python", folder / "Scripts" / "python.exe", folder / "python.exe")
    return next(path for path in candidates if path.exists())


def _pip(folder: Path, *packages: str) -> None:
    subprocess.run([_python(folder), "-m", "pip", "install", "--quiet", *packages], check=True)


def peer_python(name: str) -> Path:
    """The peer's interpreter, installing it first if need be."""
    folder = HOME / name
    if not (folder / "installed").exists():
        print(f"Installing {name} into {folder}", file=sys.stderr, flush=True)
        INSTALLERS[name](folder)
        (folder / "installed").touch()
    return _python(folder)


if __name__ == "__main__":
    for peer in sys.argv[1:] or INSTALLERS:
        print(peer_python(peer))
