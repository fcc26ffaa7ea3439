"""The files of an exported game, and the changes to a project that call for importing it again."""

import os
from pathlib import Path

import pytest

from gambol.envs.godot import games, importing
from gambol.envs.godot.games import is_game


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"Game.exe": b"MZ...GDPC"}, "Game.console.exe"),
        ({"Game.exe": b"MZ", "Game.pck": b""}, "Game.console.exe"),
        ({"Game 1.2.pck": b""}, "Game 1.2.x86_64"),
        ({"Game.app/Contents/Resources/Game.pck": b""}, "Game.app/Contents/MacOS/Game"),
        ({"Game 1.2.app/Contents/Resources/Game 1.2.pck": b""}, "Game 1.2.app/Contents/MacOS/Game 1.2"),
    ],
)
def test_an_export_is_known_by_its_pack_wherever_godot_puts_that(files, program, monkeypatch):
    monkeypatch.setattr(games, "find_executable", Path)  # It would find only this system's programs.

    def write(name, contents):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(contents)

    write(program, b"a program")
    assert not is_game(program)
    for name, contents in files.items():
        write(name, contents)
    assert is_game(program)


def copy_in_an_old_file(project):
    """As Windows Explorer and unzip do, it keeps the file's date."""
    (project / "old.gd").touch()
    os.utime(project / "old.gd", (1e9, 1e9))


def start_a_run(project):
    (project / "results/first").mkdir(parents=True)
    (project / "results/first/configuration.yaml").touch()


@pytest.mark.parametrize(
    ("change", "imports"),
    [
        (lambda project: (project / "a.gd").write_text("extends Node"), 2),
        (lambda project: (project / "a.gd").rename(project / "b.gd"), 2),
        (lambda project: (project / "a.gd").unlink(), 2),
        (copy_in_an_old_file, 2),
        (start_a_run, 1),
    ],
)
def test_a_project_is_imported_again_only_after_a_change(change, imports, tmp_path, monkeypatch):
    calls = []

    def run_editor(*_):
        calls.append(None)
        (tmp_path / "a.gd.uid").write_text(str(len(calls)))  # The editor writes into the project too.

    monkeypatch.setattr(importing, "_run_editor", run_editor)
    (tmp_path / "a.gd").touch()
    importing.import_project(Path("godot"), tmp_path, tmp_path, lambda: None)
    change(tmp_path)
    for _ in range(2):
        importing.import_project(Path("godot"), tmp_path, tmp_path, lambda: None)
    assert len(calls) == imports
