"""The replay in a run: what it costs, how it is saved, and what is refused."""

from pathlib import Path

import gymnasium
import pytest

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.envs import Reach
from support.runs import LEARNERS, flags

SAC = LEARNERS["sac"] | {"env.id": "Pendulum-v1", "steps": 1000, "seed": 0, "checkpoints.keep": 1}
STORE = Path("results/r/checkpoints/replay")


def files():
    return {path.name: path.stat().st_mtime_ns for path in STORE.iterdir()}


def updates():
    return find_checkpoint(Path("results/r")).manifest["behaviors"]["Pendulum-v1"]["updates"]


def test_a_checkpoint_writes_only_new_chunks_and_forgotten_ones_are_deleted():
    gambol.train({}, settings=SAC, run_id="r", stop_at=300)
    before = files()
    gambol.train(run_id="r", resume=True, stop_at=350)  # A chunk is a quarter of the 200 rows.
    assert len(before) == len(files()) == 4 and len(before.items() & files().items()) == 3


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?")])
def test_a_damaged_chunk_costs_only_its_own_rows(harm, cli):
    gambol.train({}, settings=SAC, run_id="r", stop_at=300)
    harm(min(STORE.iterdir()))
    assert gambol.load("results/r").act([0, 0, 0]).shape == (1,)
    assert "without those 50 of its 200 rows" in cli("train", "--run-id", "r", "--resume", "--stop-at", 310).out
    assert "WARNING" not in cli("train", "--run-id", "r", "--resume").out
    assert updates() == (1000 - 30) // 5


@pytest.mark.parametrize("size", [60, 900])
def test_the_replay_can_be_resized_on_resume(size):
    gambol.train({}, settings=SAC, run_id="r", stop_at=300)
    gambol.train(run_id="r", resume=True, stop_at=400, settings={"learner.buffer_size": size})
    replay = find_checkpoint(Path("results/r")).read("training")["behaviors"]["Pendulum-v1"]["learner"]["replay"]
    assert replay["total"] - replay["oldest"] == min(size, 200 + 100 + 1)


def test_without_a_saved_replay_a_resume_refills_it_before_learning(caplog):
    gambol.train({}, settings=SAC | {"learner.save_replay_buffer": False}, run_id="r", stop_at=300)
    assert "save_replay_buffer off" in caplog.text and not STORE.exists()
    before = updates()
    gambol.train(run_id="r", resume=True, stop_at=550)
    assert "gathers 200 steps" in caplog.text and updates() == before + 50 // 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner.buffer_size": 10**13, "steps": 10**13}, "Lower learner.buffer_size to"),
        ({"env.id": "support.envs:Everything"}, "without bounds"),
        ({"algo": "dqn"}, "dqn takes only discrete"),
        ({"algo": "td3", "env.id": "CartPole-v1"}, "only continuous"),
        ({"env.id": "CartPole-v1", "network.sigma": "gsde"}, "is for continuous ones"),
        ({"learner.hindsight": True}, "achieved_goal and desired_goal"),
        ({"learner.hindsight": True, "env.id": "arena/Ball"}, "cannot judge other goals"),
        ({"learner.epochs": 3}, "a setting of ppo, a2c, trpo, poca, and the algorithm here is sac"),
        ({"learner.tua": 3}, "Did you mean 'tau'?"),
        ({"network.dueling": True}, "network.dueling does not apply with sac"),
        ({"learner.action_noise_std": 0.3}, "does not apply without learner.action_noise"),
        ({"learner.dropped_quantiles": 1}, "less than network.quantiles"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(settings, message, cli):
    Path("empty.yaml").write_text("{}")
    assert message in cli("train", "empty.yaml", *flags(SAC | settings), code=2).err
    assert not Path("results/ppo").exists()


def test_goal_rewards_that_cannot_be_batched_or_that_differ_from_the_real_ones_are_named(caplog):
    class Single(Reach):
        def compute_reward(self, achieved, desired, info):
            return -float(abs(achieved - desired).max() > 0.1)

    settings = {key: value for key, value in SAC.items() if key != "env.id"} | {"learner.hindsight": True, "steps": 99}
    with pytest.raises(gambol.InputError, match=r"must take \[B, n\] goals"):
        gambol.train(env=Single, settings=settings)
    gambol.train(env=lambda: gymnasium.wrappers.TransformReward(Reach(), lambda r: r + 5), settings=settings)
    assert "differ from the task's compute_reward" in caplog.text


def test_the_real_panda_arm_is_relabelled_with_its_own_rule():
    pytest.importorskip("panda_gym")
    run = gambol.train(
        env="PandaReachDense-v3",
        settings={key: value for key, value in SAC.items() if key != "env.id"} | {"learner.hindsight": True},
        seed=0,
    )
    (behavior,) = find_checkpoint(run.path).read("training")["behaviors"].values()
    assert behavior["learner"]["hindsight"] == {"ended": True, "went_on": False}
