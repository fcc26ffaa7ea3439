"""Installs each peer in an environment of its own under `.peers/`: `python benchmarks/peers.py [NAME...]`."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("GAMBOL_PEERS", HERE / ".peers"))


def _install_sb3(folder: Path) -> None:
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    _pip(
        folder,
        "torch==2.13.0",
        "stable-baselines3==2.9.2",
        "sb3-contrib==2.9.*",
        "sbx-rl==0.28.0",
        "box2d",
        "pygame-ce",
        "gymnasium[mujoco]",
        "minatar",
        "minigrid",
        "panda-gym",
    )


def _install_mlagents(folder: Path) -> None:
    """It needs Python 3.10.12 or earlier, and torch below 2.9 to export, so it comes from conda-forge."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("Installing mlagents needs micromamba, mamba or conda on the PATH.")
    packages = ("python=3.10.12", "pytorch-cpu<2.9", "numpy=1.23.5", "pip")
    subprocess.run(
        [conda, "create", "--yes", "--quiet", "--prefix", folder, "-c", "conda-forge", *packages], check=True
    )
    _pip(folder, "mlagents==1.1.0", "setuptools<81")  # It imports pkg_resources.


def _install_rliable(folder: Path) -> None:
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    _pip(folder, "rliable==1.2.0", "arch<8", "pandas<3")  # It does not run with later ones.


def _install_rltools(folder: Path) -> None:
    """It compiles C++ at its first run, so it needs a compiler. Its MKL cannot share an environment with torch's."""
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    _pip(folder, "rltools[mkl]==2.2.1", "gymnasium==1.4.0", "numpy==2.4.6")  # The task as Gambol has it.


def _install_godot_rl(folder: Path) -> None:
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    _pip(folder, "torch==2.13.0", "godot-rl==0.8.2")


def _install_zoo(folder: Path) -> None:
    """With Gambol itself, for `sb3_agents.py`. The Fetch tasks need an older MuJoCo."""
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    tasks = ("ale-py", "box2d", "gymnasium-robotics", "mujoco==3.2.7", "panda-gym", "pybullet_envs_gymnasium")
    _pip(folder, "--editable", str(HERE.parent), "rl_zoo3==2.9.*", "gym==0.26.2", "shimmy", "opencv-python", *tasks)


INSTALLERS = {
    "zoo": _install_zoo,
    "godot-rl": _install_godot_rl,
    "rliable": _install_rliable,
    "rltools": _install_rltools,
    "sb3": _install_sb3,
    "mlagents": _install_mlagents,
}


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


def trainer_command(name: str) -> list[str]:
    """`mlagents-learn` or `gambol train`, which take the same arguments."""
    if name == "gambol":
        return [sys.executable, "-u", "-m", "gambol", "train"]
    return [str(peer_python("mlagents")), "-u", "-m", "mlagents.trainers.learn"]


def official_config(name: str) -> Path:
    """One of ML-Agents' own files, such as `ppo/3DBall`, which are not ours to ship."""
    home = sample_folder()
    path = next((each for each in (home / "official", home) if (each / f"{name}.yaml").is_file()), home)
    return (path / f"{name}.yaml").resolve(strict=True)


def sample_folder() -> Path:
    beside = HERE.parents[1] / "shared" / "unity" / "samples" / "configs"
    if not (folder := Path(os.environ.get("GAMBOL_MLAGENTS_CONFIGS", beside))).is_dir():
        sys.exit("Set GAMBOL_MLAGENTS_CONFIGS to the folder config in a clone of Unity-Technologies/ml-agents.")
    return folder


if __name__ == "__main__":
    for peer in sys.argv[1:] or INSTALLERS:
        print(peer_python(peer))
