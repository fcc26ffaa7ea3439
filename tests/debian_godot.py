"""Unpacks Debian's Godot 4 into a folder, with no root and no change to the system: `debian_godot.py FOLDER`.

Only Debian's unstable suite has it, so it comes with that suite's libraries, and a launcher that uses them.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# With what it needs to draw without a GPU, for the tests of cameras.
PACKAGES = (
    "godot",
    "libgl1",
    "libgl1-mesa-dri",
    "libxcursor1",
    "libxi6",
    "libxinerama1",
    "libxkbcommon0",
    "libxrandr2",
)


def debian_mirror():
    """The one that this system's apt uses."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    sources = map(str.split, subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines())
    return next((uri for release, uri in sources if "-" not in release and uri.rstrip("/").endswith("debian")), None)


def download(mirror, apt):
    """With a state of its own, apt takes the system to be empty, and so fetches every dependency."""
    for folder in ("state/lists/partial", "cache/archives/partial", "sources"):
        (apt / folder).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    (apt / "sources" / "unstable.list").write_text(f"deb [signed-by={KEYRING}] {mirror} unstable main\n")
    places = {"State": "state", "State::status": "status", "Cache": "cache", "Etc::SourceParts": "sources"}
    options = [f"--option=Dir::{key}={apt / place}" for key, place in places.items()]
    command = ["apt-get", "--quiet=2", f"--option=Dir::Etc::SourceList={os.devnull}", *options]
    subprocess.run([*command, "update"], check=True)
    subprocess.run([*command, "install", "--download-only", "--no-install-recommends", *PACKAGES], check=True)
    return sorted((apt / "cache" / "archives").glob("*.deb"))


def write_launcher(folder):
    root = folder / "root"
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*.so.*"))
    libraries = f"{loader.parent}:{loader.parent / 'pulseaudio'}"
    command = shlex.join([str(loader), "--library-path", libraries, str(root / "usr" / "bin" / "godot")])
    (folder / "godot").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "godot").chmod(0o755)


def main(folder):
    mirror = debian_mirror() if shutil.which("apt-get") and KEYRING.exists() else None
    if mirror is None:
        sys.exit("This is not Debian, so Godot was not fetched. Install it, and name it in the GODOT variable.")
    print(f"Unpacking Debian's Godot into {folder}. That takes a minute, and only the first time.", flush=True)
    for package in download(mirror, folder / "apt"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "root"], check=True)
    shutil.rmtree(folder / "apt")
    write_launcher(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
