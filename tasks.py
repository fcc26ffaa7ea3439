"""Set-up and everyday tasks, on any system that has Python: `python tasks.py TASK`.

The tasks are install, demo, test, faults, lint, docs and godot, and for other surroundings test-windows, test-oldest,
test-newest, test-wheels and test-install.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def run(*command: object) -> None:
    if code := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(code)


def install(*, dev: bool = True) -> None:
    """Make `.venv` with the tested versions. It does nothing while that is up to date."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    fingerprint = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / "installed.txt"
    done = stamp.read_text() if stamp.exists() and PYTHON.exists() else ""
    if done in (f"{fingerprint} dev=True", f"{fingerprint} dev={dev}"):
        return
    print(f"Installing into {VENV}. The first time, this takes a few minutes.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    target = ".[dev,docs]" if dev else "."
    run(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", target)
    point_at_source(VENV)
    stamp.write_text(f"{fingerprint} dev={dev}")


def point_at_source(environment: Path) -> None:
    """By a relative path. Python 3.11 reads a `.pth` file in the local code page, which may lack the folder's name."""
    for pattern in ("Lib/site-packages/*gambol.pth", "lib/python*/site-packages/*gambol.pth"):
        for file in environment.glob(pattern):
            file.write_text(os.path.relpath(ROOT / "src", file.parent) + "\n")


def demo() -> None:
    install(dev=False)
    goal = ("--set", "evaluation.target_return=95")
    run(PYTHON, "-m", "gambol", "train", "--env", "arena/Ball", "--run-id", "demo", "--seed", "1", "--force", *goal)
    run(PYTHON, "-m", "gambol", "eval", "results/demo")
    print(f"\nThe trained model is {ROOT / 'results' / 'demo' / '3DBall.onnx'}")
    print(f"The gambol command is in {PROGRAMS}")


def godot() -> None:
    """Ready the Godot example, and find an engine. Where there is none, Debian's goes beside the `gambol` command."""
    install(dev=False)
    run(PYTHON, "-m", "gambol", "init", "godot", "examples/godot", "--force")
    fetched = VENV / "godot" / "godot"
    engine = os.environ.get("GODOT") or shutil.which("godot") or shutil.which("godot4")
    if not engine and (
        fetched.exists() or not subprocess.call([PYTHON, ROOT / "tests/debian_godot.py", fetched.parent])
    ):
        engine = os.environ["GODOT"] = shutil.copy(fetched, str(PROGRAMS))
    print(
        f"The engine is {engine}" if engine else "There is no Godot engine, so its tests will be skipped.", flush=True
    )


def test(*arguments: str) -> None:
    install()
    godot()
    # Tests start many processes. Where Python is told to write no bytecode, each would compile the package again.
    run(PYTHON, "-m", "compileall", "-q", "src")
    # On two cores, the third process works while the others wait for players, timeouts and kernels.
    run(PYTHON, "-m", "pytest", *(arguments or ("--numprocesses=3", "--dist=worksteal", "--quiet")))


def lint() -> None:
    install()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON, "-m", "mypy")
    run(PROGRAMS / "lint-imports")


def docs() -> None:
    """Build the manual as a site. A broken link fails it."""
    install()
    run(PYTHON, "-m", "mkdocs", "build")
    print(f"The site is in {ROOT / 'build' / 'site'}. To read and search it, run {PROGRAMS / 'mkdocs'} serve")


def main() -> None:
    if sys.hexversion < 0x030B0000:
        sys.exit(f"Gambol needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    task, *arguments = sys.argv[1:] or [""]
    if task == "test":
        test(*arguments)
    elif task == "faults":
        test("tests/faults", "--campaign", "--numprocesses=2", "--quiet", *arguments)
    elif task in ("test-windows", "test-oldest", "test-newest", "test-wheels", "test-install"):
        install()
        godot()
        run(PYTHON, "tests/lanes.py", task.removeprefix("test-"), *arguments)
    elif task == "install" and not arguments:
        install()
    elif task in ("demo", "lint", "docs", "godot") and not arguments:
        {"demo": demo, "lint": lint, "docs": docs, "godot": godot}[task]()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
