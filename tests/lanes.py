"""The test suite in other surroundings: `lanes.py windows|oldest|newest [PYTEST ARGUMENTS]`, or `lanes.py wheels`.

Each lane is set up once under `.lanes`, and again when the requirements change. `tasks.py` calls this.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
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
    (packages / "_editable_impl_gambol.pth").write_text("../../../../src\n")


def set_up_oldest(folder):
    make_python(folder, f"python={PYTHONS[0]}")
    install(folder / "bin" / "python", "--resolution", "lowest-direct")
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


def wine_environment(folder):
    """Wine's C runtime lacks functions that NumPy calls, so Microsoft's own is loaded in its place."""
    overrides = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,vcomp140=n,b;mscoree,mshtml="
    variables = {"WINEPREFIX": str(folder.with_name("wine")), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
    variables |= {"WINEPATH": f"Z:{folder / 'Library' / 'bin'}", "LC_ALL": "C.UTF-8"}
    return {name: value for name, value in os.environ.items() if name not in ("GODOT", "PYTHONDONTWRITEBYTECODE")} | variables


def check_wheels():
    """That the core installs with no compiler, on each system and Python that we claim."""
    for platform in PLATFORMS:
        for python in PYTHONS:
            print(f"Python {python} on {platform}", flush=True)
            target = ("--python-platform", platform, "--python-version", python, "--only-binary", ":all:")
            variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
            run(*UV, "compile", "--quiet", *target, "pyproject.toml", stdout=subprocess.DEVNULL, env=variables)


LANES = {"windows": set_up_windows, "oldest": set_up_oldest, "newest": set_up_newest}


def main(lane, *arguments):
    if lane == "wheels":
        return check_wheels()
    if sys.platform != "linux":
        sys.exit("The lanes run on Linux. Here, use `python tasks.py test`.")
    pytest = ("-m", "pytest", *(arguments or PYTEST))
    if lane == "windows":
        wine, folder = program("wine", "your distribution"), set_up(lane)
        return run(wine, folder / "python.exe", *pytest, env=wine_environment(folder))
    python = set_up(lane) / "bin" / "python"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return run(python, *pytest, env=variables)


if __name__ == "__main__":
    main(*sys.argv[1:])
