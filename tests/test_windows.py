"""What is particular to Windows. Those that can run anywhere do."""

import contextlib
import errno
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import gambol
from gambol.storage import files
from gambol.storage.record import read_record
from gambol.storage.run_folder import find_checkpoint

from support.runs import QUICK, TESTS, finish, flags, start, windows_only


@contextlib.contextmanager
def held(*paths):
    """As the Unity Editor holds them. Only Windows minds, so elsewhere its refusal is imitated."""
    replace = Path.replace

    def refuse(source, target):
        if Path(target) in paths:
            raise PermissionError(errno.EACCES, "Access is denied", str(target))
        return replace(source, target)

    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_WAITS", (0.01,))
        if os.name != "nt":
            patch.setattr(Path, "replace", refuse)
        for path in paths:
            stack.enter_context(path.open("rb"))
        yield


def test_a_model_that_stays_open_is_written_beside_and_named(cli):
    settings = flags(QUICK | {"export_to": "Assets", "checkpoints.every": 100, "env.num_envs": 1})
    cli("train", "--env", "CartPole-v1", "--steps", 9000, "--stop-at", 200, "--seed", 1, *settings)
    model, shipped = Path("results/ppo/CartPole-v1.onnx"), Path("Assets/CartPole-v1.onnx")
    new, old = model.with_name("CartPole-v1 (new).onnx"), model.read_bytes()
    with held(model, shipped):
        said = cli("train", "--resume", "--stop-at", 400).out
        assert f"{model} is open in another program" in said and f"The model for CartPole-v1 is {new}" in said
        assert model.read_bytes() == old != new.read_bytes()
        assert f"to {shipped.with_name(new.name)}" in cli("export", "results/ppo", "--out", shipped).out
    assert sorted(each.name for each in shipped.parent.iterdir()) == [new.name, shipped.name]
    assert gambol.train(run_id="ppo", resume=True, stop_at=450).models == {"CartPole-v1": model}
    assert not new.exists()


@pytest.mark.parametrize(
    ("number", "cure"),
    [(errno.ENOSPC, "Free some space"), (errno.EACCES, "Close any program"), (errno.ENAMETOOLONG, "a shorter one")],
)
def test_each_refusal_to_write_has_its_own_cure(number, cure):
    assert cure in str(files.unwritable(Path("x"), OSError(number, os.strerror(number), "x")))


def test_a_long_path_works_or_is_named_as_the_cause():
    """Windows takes more than 259 characters only where long paths have been turned on."""
    deep = Path(*["a folder with spaces in it"] * 9)
    try:
        run = gambol.train(env="CartPole-v1", steps=64, results_dir=deep, settings=QUICK)
    except (gambol.GambolError, OSError) as error:
        assert os.name == "nt" and "long paths" in (files.cure_for(error) if isinstance(error, OSError) else str(error))
    else:
        assert gambol.load(run).act([0, 0, 0, 0]) in (0, 1)


@pytest.mark.parametrize("name", ["CON", "nul.txt", "COM1", "CONIN$", "LPT\u00b2", "aux .x"])
def test_a_reserved_name_is_refused_for_a_run_and_changed_for_a_behavior(name, cli):
    assert f"'_{name}'" in cli("train", "--env", "CartPole-v1", "--run-id", name, code=2).err
    run = gambol.train({"behaviors": {name: {}}}, env="CartPole-v1", steps=64, settings=QUICK)
    assert run.models[name].name == f"_{name}.onnx" and gambol.load(run).name == name


@windows_only
def test_closing_the_console_saves_first():
    Path("closing.py").write_text(
        "import ctypes, threading, gambol\n"
        "class Close(gambol.Callback):\n"
        "    def on_summary(self, progress, metrics):\n"
        "        threading.Thread(target=ctypes.windll.kernelbase.CtrlRoutine, args=(2,), daemon=True).start()\n"
    )
    settings = flags(QUICK | {"callbacks": ["closing:Close"], "summary_every": 500, "checkpoints.every": 0})
    finish(start("train", "--env", "CartPole-v1", "--steps", 10**9, *settings), 143)
    assert find_checkpoint(Path("results/ppo")).step >= 500
    assert read_record(Path("results/ppo"))["status"] != "running"


@windows_only
def test_a_launchers_arguments_stay_text(cli):
    from gambol.cli.serve_command import _quoted_for_cmd

    texts = ["a&echo", 'say "x" | y', "100%PATH%", "C:\\folder\\", "^<>", 'slash\\"quote']
    command = [sys.executable, "-S", "-c", "import sys; print(ascii(sys.argv[1:]))", *texts]
    Path("show.cmd").write_text(f"@{' '.join(map(_quoted_for_cmd, command))}\n")
    assert subprocess.run([Path("show.cmd").absolute()], capture_output=True, text=True).stdout.strip() == ascii(texts)


def test_the_checkout_is_found_from_a_folder_that_the_code_page_lacks():
    root = Path("J\u00fcrgen \u30b2\u30fc\u30e0").absolute()
    packages = root / ".venv" / "Lib" / "site-packages"
    for folder in (packages, root / "src"):
        folder.mkdir(parents=True)
    (root / "src" / "found.py").touch()
    (root / "tasks.py").write_bytes((TESTS.parent / "tasks.py").read_bytes())
    (packages / "_editable_impl_gambol.pth").write_text(str(root / "src"), "utf-8")
    runpy.run_path(str(root / "tasks.py"))["point_at_source"](root / ".venv")
    assert (packages / "_editable_impl_gambol.pth").read_bytes().isascii()
    finish(start(packages, program=("-c", "import site, sys; site.addsitedir(sys.argv[1]); import found")))
