import json
import struct
from pathlib import Path

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from support.runs import QUICK, finish, flags, metrics, start

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_TAGS": "nightly, linux"}
SETTINGS = ["--env", "CartPole-v1", "--steps", "256", *flags(QUICK | {"summary_every": 64, "evaluation.every": 0})]


def records(file):
    """The client's log is LevelDB's: blocks of 32 KiB, whose fragments each have a checksum, a length and a kind."""
    data, place, whole = file.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % 32768) and left < 7:
            place += left
        _, size, kind = struct.unpack_from("<IHB", data, place)
        whole, place = whole + data[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):
            yield Record.FromString(whole)
            whole = b""


@pytest.fixture
def home(tmp_path):
    return {f"WANDB_{each}_DIR": str(tmp_path / "wandb") for each in ("CONFIG", "CACHE", "DATA")}


def test_a_resumed_run_is_one_run_with_every_metric(home):
    commands = [["train", *SETTINGS, "--project", "games", "--tag", "first", "--stop-at", "128"], ["train", "--resume"]]
    script = f"from gambol.cli.main import main\nassert [main(each) for each in {commands}] == [0, 0]"
    finish(start(program=("-c", script), env=OFFLINE | home))
    logged = [each for file in sorted(Path("results").rglob("*.wandb")) for each in records(file)]
    runs = [each.run for each in logged if each.HasField("run")]
    assert len(runs) >= 2 and len({each.run_id for each in runs}) == 1 and runs[-1].project == "games"
    assert set(runs[-1].tags) == {"first", "nightly", "linux"}
    items = [item for each in logged for item in each.history.item]
    steps = [json.loads(item.value_json) for item in items if "CartPole-v1/step" in (item.key, *item.nested_key)]
    assert steps == [row["step"] for row in metrics("results/ppo")] == [64, 128, 192, 256]


def test_a_tracker_that_fails_stops_nothing(cli, home, monkeypatch):
    for name, value in (OFFLINE | home).items():
        monkeypatch.setenv(name, value)
    assert "gets no more metrics" in cli("train", *SETTINGS, "--project", "not/allowed#").out
    assert metrics("results/ppo")[-1]["step"] == 256
