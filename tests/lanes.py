"""The test suite in other surroundings: `lanes.py windows|oldest|newest [PYTEST ARGUMENTS]`, or `lanes.py wheels|install`.

Each lane is set up once under `.lanes`, and again when the requirements change. `tasks.py` calls this.
"""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
point_at_source = runpy.run_path(str(ROOT / "tasks.py"))["point_at_source"]
NO_TESTS = 5  # Pytest's exit code.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_28")
UV = (sys.executable, "-m", "uv", "pip")
PYTEST = ("--numprocesses=2", "--dist=worksteal", "--quiet")


def run(*command, **options):
    if code := subprocess.call([str(part) for part in command], cwd=ROOT, **options):
        sys.exit(code)


def program(name, source):
    return shutil.which(name) or sys.exit(f"This needs `{name}` on the PATH. Install it from {source}.")


def make_python(folder, *specifications):
    micromamba = program("micromamba", "conda-forge")
    run(micromamba, "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", *specifications)


def install(python, *options):
    """With uv, since pip picks a package's requirements for the system that pip runs on."""
    run(*UV, "install", "--quiet", "--python", python, "--requirements", "pyproject.toml", "--extra", "dev", *options)


def set_up_windows(folder):
    make_python(folder, "--platform", "win-64", f"python={PYTHONS[0]}", "ucrt")
    platform = ("--python-platform", PLATFORMS[0], "--python-version", PYTHONS[0], "--only-binary", ":all:")
    packages = folder / "Lib" / "site-packages"
    install(sys.executable, *platform, "--constraints", "constraints.txt", "--target", packages)
    install_checkout(sys.executable, "--target", packages)
    point_at_source(folder)
    # Wine 8 lacks this library, from which Rust and Go take random bytes. An older function does the same.
    definition = folder / "bcryptprimitives.def"
    definition.write_text("LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    run(
        program("ld", "binutils"),
        "-m",
        "i386pep",
        "--shared",
        "--entry",
        0,
        "-o",
        definition.with_suffix(".dll"),
        definition,
    )


def set_up_oldest(folder):
    make_python(folder, f"python={PYTHONS[0]}")
    # The core's are pinned, since the resolver would raise some to suit the order in which it meets them.
    core = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (folder / "lowest.txt").write_text("\n".join(core).replace(">=", "=="))
    install(folder / "bin" / "python", "--resolution", "lowest-direct", "--constraints", folder / "lowest.txt")
    install_checkout(folder / "bin" / "python")


def set_up_newest(folder):
    make_python(folder, f"python={PYTHONS[-1]}")
    install(folder / "bin" / "python")
    install_checkout(folder / "bin" / "python")


def install_checkout(python, *options):
    run(*UV, "install", "--quiet", "--python", python, "--no-deps", "--editable", ".", *options)


def set_up(lane):
    folder = ROOT / ".lanes" / lane
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp, fingerprint = folder / "installed.txt", hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != fingerprint:
        print(f"Installing into {folder}. That takes a few minutes.", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        LANES[lane](folder)
        stamp.write_text(fingerprint)
    return folder


def wine_environment(folder, core):
    # Wine's C runtime lacks functions that NumPy calls, so Microsoft's own is loaded in its place.
    native = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,vcomp140"
    disabled = "mscoree,mshtml,mountmgr.sys"  # The first two would be downloaded, and the last slows every `stat`.
    inherited = {name: each for name, each in os.environ.items() if name not in ("GODOT", "PYTHONDONTWRITEBYTECODE")}
    return inherited | {
        "WINEPREFIX": str(folder.with_name(f"wine-{core}")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{native}=n,b;{disabled}=",
        "WINEPATH": f"Z:{folder / 'Library' / 'bin'}",
        "KMP_AFFINITY": "disabled",  # Torch's OpenMP would ask about NUMA nodes, which Wine does not answer.
        "LC_ALL": "C.UTF-8",  # Windows programs then have code page 1252, and every file name.
    }


def test_under_wine(folder, arguments):
    """A share of the tests on each core, with a Wine of its own. Its calls take twice as long across cores."""
    wine, cores = program("wine", "your distribution"), sorted(os.sched_getaffinity(0))

    def test_share(number, core):
        variables = wine_environment(folder, core) | {"TEST_PORT_BLOCK": str(number)}
        system = Path(variables["WINEPREFIX"], "drive_c", "windows", "system32")
        if not system.exists():
            run(wine, "wineboot", env=variables)
        if not (system / "bcryptprimitives.dll").exists():
            shutil.copy(folder / "bcryptprimitives.dll", system)
        pytest = ["-m", "pytest", "--quiet", "-p", "no:cacheprovider", f"--share={number}/{len(cores)}", *arguments]
        command = ["taskset", "--cpu-list", str(core), wine, folder / "python.exe", *pytest]
        # Python under Wine cannot write to a Unix file, but can to a pipe.
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        log = folder.with_name(f"windows-{number}.log")
        process = subprocess.Popen(command, cwd=ROOT, env=variables, **pipes)
        with process, log.open("wb", buffering=0) as file:
            file.writelines(iter(process.stdout.read1, b""))
        print(log.read_text("cp1252", "replace"), flush=True)
        return process.returncode

    print(f"Progress is in {folder.with_name('windows-*.log')}", flush=True)
    with ThreadPoolExecutor(len(cores)) as threads:
        codes = set(threads.map(test_share, range(len(cores)), cores))
    sys.exit(max(codes - {NO_TESTS}, key=abs, default=NO_TESTS))


def check_wheels():
    """That the core installs with no compiler, on each system and Python that we claim."""
    for platform in PLATFORMS:
        for python in PYTHONS:
            print(f"Python {python} on {platform}", flush=True)
            target = ("--python-platform", platform, "--python-version", python, "--only-binary", ":all:")
            variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
            run(*UV, "compile", "--quiet", *target, "pyproject.toml", stdout=subprocess.DEVNULL, env=variables)


def check_install():
    """That a built wheel, and the last commit by its git URL, each work far from the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = folder / "venv" / "bin" / "python"
        run(sys.executable, "-m", "venv", python.parents[1])
        run(*UV, "install", "--quiet", "--python", python, "--requirements", "pyproject.toml")  # Sooner than pip.
        run(sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", folder)  # By way of the source archive.
        for number, source in enumerate((*folder.glob("*.whl"), f"git+{ROOT.as_uri()}")):
            print(f"Installing {source}", flush=True)
            run(python, "-m", "pip", "install", "--quiet", source)
            try_installed(python.with_name("gambol"), folder / f"work-{number}")
            run(python, "-m", "pip", "uninstall", "--quiet", "--yes", "gambol")


def try_installed(gambol, folder):
    (folder / "game").mkdir(parents=True)
    (folder / "game" / "project.godot").touch()
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for line in (
        "train --env arena/Ball --run-id ball --seed 1 --set evaluation.target_return=95",
        "eval results/ball --episodes 10",
        "export results/ball --out ball.onnx",
        "export results/ball --format gdscript --out brain.gd",
        "report results/ball",
        "init godot game",
    ):
        subprocess.run([gambol, *line.split()], cwd=folder, env=variables, check=True)
    add_on = {file.name for file in (ROOT / "src/gambol/envs/godot/addon").glob("*.gd")}
    if missing := add_on - {file.name for file in (folder / "game/addons/gambol").iterdir()}:
        sys.exit(f"The installed add-on lacks {missing}")


LANES = {"windows": set_up_windows, "oldest": set_up_oldest, "newest": set_up_newest}


def main(lane, *arguments):
    if lane == "wheels":
        return check_wheels()
    if sys.platform != "linux":
        sys.exit("The lanes run on Linux. Here, use `python tasks.py test`.")
    if lane == "install":
        return check_install()
    if lane == "windows":
        return test_under_wine(set_up(lane), arguments)
    python = set_up(lane) / "bin" / "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return run(python, "-m", "pytest", *PYTEST, *arguments, env=variables)


if __name__ == "__main__":
    main(*sys.argv[1:])
