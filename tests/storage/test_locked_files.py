"""On Windows, a file that another program has open cannot be replaced or written."""

from collections import Counter
from pathlib import Path

import gambol

from support.runs import QUICK, assert_same_run


def test_files_that_are_briefly_held_cost_nothing(monkeypatch, caplog):
    def train(folder):
        settings = QUICK | {"summary_every": 50, "checkpoints.every": 200}
        return gambol.train({}, env="CartPole-v1", steps=400, seed=0, results_dir=folder, settings=settings).path

    def held(method, when=lambda *_: True):
        attempts = Counter()

        def attempt(path, *arguments, **more):
            attempts[path] += when(*arguments)
            if when(*arguments) and attempts[path] % 3 == 1:
                raise PermissionError(13, "The process cannot access the file", str(path))
            return method(path, *arguments, **more)

        return attempt

    free = train("free")
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", held(Path.replace))
        windows.setattr(Path, "open", held(Path.open, lambda mode="r", *_: mode in ("wb", "ab")))
        locked = train("locked")
    assert_same_run(free, locked)
    assert (free / "CartPole-v1.onnx").read_bytes() == (locked / "CartPole-v1.onnx").read_bytes()
    assert "WARNING" not in caplog.text
