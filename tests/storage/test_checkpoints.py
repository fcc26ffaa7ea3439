import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gambol.core.errors import DamagedError, InputError
from gambol.storage import checkpoints as module
from gambol.storage.checkpoints import Checkpoints
from gambol.storage.trees import pack, unpack


@pytest.fixture
def store():
    store = Checkpoints(Path("checkpoints"))
    for step in (10, 200, 3000):
        store.write(step, {"best": None}, {"part": {"weights": np.full(3, step)}})
    return store


def test_a_state_tree_comes_back_whole():
    rng = np.random.default_rng(0)
    tree = {
        "a/b": np.arange(6).reshape(2, 3).T,
        "a": {"b": np.zeros((0, 2), bool), "list": [np.float32(1.5), None, "text", np.array(2.0)]},
        "rng": rng.bit_generator.state,
    }
    np.testing.assert_equal(unpack(pack(tree)), tree)


@pytest.mark.parametrize("name", ["manifest.json", "part.safetensors"])
@pytest.mark.parametrize("harm", ["cut", "flip", "empty", "delete"])
def test_a_torn_checkpoint_falls_back_to_the_last_whole_one(store, name, harm, caplog):
    file = Path("checkpoints/3000") / name
    data = file.read_bytes()
    file.unlink()
    if harm != "delete":
        file.write_bytes({"cut": data[:-9], "flip": data.replace(b"3", b"4", 1), "empty": b""}[harm])
    assert store.latest().read("part")["weights"].tolist() == [200] * 3
    assert "3000 is damaged" in caplog.text and name in caplog.text
    with pytest.raises(DamagedError):
        store.find(3000)


def test_a_crash_while_replacing_a_checkpoint_leaves_the_old_one(store):
    Path("checkpoints/3000").rename("checkpoints/3000.replaced")
    shutil.copytree("checkpoints/10", "checkpoints/3000.partial")
    assert store.latest().step == 3000


def test_a_newer_format_is_refused_rather_than_passed_over(store, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(module, "FORMAT", 99)
        store.write(4000, {"gambol": "9.0"}, {})
    assert json.loads(Path("checkpoints/4000/manifest.json").read_text())["format"] == 99
    with pytest.raises(InputError, match="upgrade Gambol"):
        store.latest()


def test_pruning_keeps_the_newest_and_the_protected(store):
    store.prune(0, [])
    assert store.steps() == [10, 200, 3000]
    store.prune(1, [10])
    assert sorted(path.name for path in store.path.iterdir()) == ["10", "3000"]
