"""Reading a run's configuration.yaml shows all that a command would import."""

from pathlib import Path

import pytest

import gambol

from support.runs import QUICK, flags

RUN = Path("results/ppo")
MODULE = """
from support.encoders import Mixer
from support.envs import Steady as Task
from gymnasium import Wrapper
"""
SETTINGS = {
    "env": ["--env=hidden:Task"],
    "wrapper": ["--env=CartPole-v1", "--set=env.wrappers=[hidden:Wrapper]"],
    "encoder": ["--env=CartPole-v1", "--set=network.encoder=hidden:Mixer"],
}


def train_and_disguise(cli, what):
    Path("hidden.py").write_text(MODULE)
    cli("train", *SETTINGS[what], "--stop-at=0", *flags(QUICK))
    cli("eval", RUN, "--episodes=1")
    cli("train", "--env=CartPole-v1", "--run-id=plain", "--stop-at=0", *flags(QUICK))
    Path("results/plain/configuration.yaml").replace(RUN / "configuration.yaml")


@pytest.mark.parametrize("what", SETTINGS)
@pytest.mark.parametrize("command", [["eval"], ["record", "--out=a.demo"]])
@pytest.mark.parametrize("path", [RUN, RUN / "checkpoints" / "0"])
def test_what_only_the_checkpoint_names_is_refused(what, command, path, cli):
    train_and_disguise(cli, what)
    error = cli(*command, path, code=2).err
    assert "hidden:" in error and "configuration.yaml does not" in error


def test_an_encoder_is_refused_in_an_export_an_opponent_and_without_the_file(cli):
    train_and_disguise(cli, "encoder")
    assert "hidden:Mixer" in cli("export", RUN, code=2).err
    assert "hidden:Mixer" in cli("eval", "support.games:Duel", "--random", "--against", RUN, code=2).err
    (RUN / "configuration.yaml").unlink()
    assert "hidden:Mixer" in cli("export", RUN, code=2).err


def test_what_the_user_types_is_trusted(cli):
    train_and_disguise(cli, "env")
    cli("eval", RUN, "--env=hidden:Task", "--episodes=1")


def test_eval_says_when_the_config_names_another_task_than_it_plays(cli):
    file = gambol.train(env="CartPole-v1", stop_at=0).path / "configuration.yaml"
    file.write_text(file.read_text().replace("CartPole-v1", "Acrobot-v1"))
    assert "This plays CartPole-v1" in cli("eval", file.parent, "--episodes", 1).err
