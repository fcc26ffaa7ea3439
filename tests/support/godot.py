"""The real Godot engine, where there is one."""

import subprocess

import pytest

from gambol.core.errors import InputError
from gambol.envs.godot.games import find_engine

try:
    ENGINE = find_engine(None)
except InputError:
    ENGINE = None
needs_godot = pytest.mark.skipif(not ENGINE, reason="there is no Godot 4: run `python tasks.py godot`, or set GODOT")


def run_godot(*arguments):
    """Its output, which must hold no script's error."""
    command = [ENGINE, "--headless", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, check=True)
    assert "SCRIPT ERROR" not in result.stderr, result.stderr
    return result.stdout
