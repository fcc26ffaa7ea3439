"""Tensor simulators, SB3's VecEnvs, and the reward terms in `info`."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import gambol
from gambol.buffers.rollout import Rollout
from gambol.core.steps import REWARD_TERM, Actions
from gambol.envs.gymnasium.maker import EnvMaker
from gambol.envs.gymnasium.opening import open_gym_world
from gambol.policy.normalizer import Moments, standardize

from support.envs import Masked, Steady
from support.runs import QUICK
from support.simulators import Clock, ManiClock, OldRslClock, RslClock, Target

FAST = {"learner.buffer_size": 256, "learner.batch_size": 64, "learner.epochs": 4, "learner.learning_rate": 0.01}
FAST |= {"network.hidden": [16], "network.normalize": True}


def world_of(make):
    world = open_gym_world("b", EnvMaker("test", make))
    world.reset(0)
    return world


def advance(world, count=4):
    return world.step({"b": Actions.zeros(world.specs["b"].actions, count)})["b"]


@pytest.mark.parametrize(("kind", "lag"), [(Clock, 0), (ManiClock, 0), (RslClock, 1), (OldRslClock, 1)])
def test_each_convention_gives_the_same_episodes(kind, lag):
    world = world_of(kind)
    assert [(each.name, each.shape) for each in world.specs["b"].sensors] == [("policy", (1,)), ("critic", (2,))]
    first, second, third = (advance(world) for _ in range(3))
    assert not len(first.ended) and first.deciding.observations[0].tolist() == [[1]] * 4  # Not written over since.
    for steps, copy in ((second, 0), (third, 1)):
        ended = steps.ended
        assert (ended.ids.tolist(), ended.truncated.tolist(), ended.reward.tolist()) == ([copy], [copy == 1], [1])
        assert ended.observations[0].tolist() == [[copy + 2 - lag]]  # Where it is withheld, the one before.
        assert {key: each.tolist() for key, each in ended.extras.items()} == {
            "is_success": [copy],
            "Reward/alive": [copy + 2],
        }
        assert steps.deciding.observations[0][copy] == steps.deciding.reward[copy] == 0
    assert [each[:2] for each in world.news().statistics] == [("Episode_Reward/alive", 7)] * 2


class Endless(Clock):
    """Every copy times out, and its observations say nothing of when."""

    def observe(self):
        return self.hidden

    def step(self, actions):
        self.tells_final = False
        observation, reward, terminated, truncated, info = super().step(actions)
        return observation, reward, torch.zeros_like(truncated), terminated | truncated, info


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_time_out_is_not_taken_for_an_end(backend):
    settings = FAST | {"rewards.extrinsic.gamma": 0.9, "network.normalize": False, "backend": backend}
    run = gambol.train(env=partial(Endless, 32), steps=12_000, seed=0, settings=settings)
    assert gambol.load(run).value([1, 1]) == pytest.approx(10, abs=0.5)  # As ends, they would give under 3.


@pytest.mark.parametrize(
    ("algo", "options"), [("ppo", {}), ("ppo", {"discrete": True}), ("trpo", {}), ("ppo", {"camera": True})]
)
def test_with_torch_it_learns_from_a_rollout_of_tensors_and_resumes_without(algo, options, monkeypatch):
    kinds, record = set(), Rollout.record
    monkeypatch.setattr(Rollout, "record", lambda self, each: kinds.add(type(each["samples"])) or record(self, each))
    env, settings = partial(Target, **options), FAST | {"backend": "torch"}
    if "camera" in options:
        settings |= {"network.image_features": 2, "network.critic_only": ["rgb"]}
    if algo == "trpo":
        settings |= {"learner.max_kl": 0.1}
    gambol.train(env=env, algo=algo, steps=6000, seed=0, settings=settings, run_id="run", stop_at=5000)
    assert kinds == {torch.Tensor}
    run = gambol.train(env=env, run_id="run", resume=True, settings={"backend": "auto"})
    assert gambol.evaluate(gambol.load(run), env).mean_return > -0.15  # Blind play gives -0.5.


def test_a_picture_reaches_the_policy_as_it_would_from_gymnasium():
    simulator = Target(3, camera=True)
    steps = advance(world_of(lambda: simulator), 3)
    np.testing.assert_equal(steps.deciding.observations[1], simulator.seen["rgb"].permute(0, 3, 1, 2).numpy())


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_an_observation_that_is_not_finite_is_named(backend):
    class Exploding(Clock):
        def step(self, actions):
            self.hidden[2, 1] *= 1e20
            return super().step(actions)

    with pytest.raises(gambol.GambolError, match=r"'critic' of agent 2 is infinite at index \[1\]"):
        gambol.train(env=Exploding, steps=100, settings=QUICK | {"backend": backend})


def test_very_many_copies_size_the_buffer_unless_that_is_stated(caplog):
    run = gambol.train(env=Clock(300), stop_at=0, settings={"learner.epochs": 2})
    assert [run.config["learner"][key] for key in ("buffer_size", "epochs", "adaptive_kl")] == [24 * 300, 2, 0.01]
    assert "set network.critic_only to [critic]" in caplog.text
    run = gambol.train(env=Clock(300), stop_at=0, settings={"learner.buffer_size": 900})
    assert [run.config["learner"][key] for key in ("buffer_size", "adaptive_kl")] == [900, None]
    run = gambol.train(env=Clock(300), stop_at=0, settings={"learner.learning_rate": 1e-5})
    assert [run.config["learner"][key] for key in ("buffer_size", "adaptive_kl")] == [24 * 300, None]


def test_the_configured_rate_returns_when_a_resume_stops_adapting_it():
    settings = QUICK | {"learner.learning_rate": 3e-4, "learner.adaptive_kl": 1.0}
    run = gambol.train(env=Steady, steps=300, settings=settings, run_id="run")
    assert run.metrics()["Policy/Learning Rate"][-1] > 1e-3
    run = gambol.train(run_id="run", resume=True, steps=600, settings={"learner.adaptive_kl": None})
    assert run.metrics()["Policy/Learning Rate"][-1] == pytest.approx(3e-4)


def test_a_replay_learns_from_a_simulator_too():
    settings = {"network.hidden": [8], "learner.batch_size": 16, "learner.steps_per_update": 20}
    run = gambol.train(env=Clock, algo="sac", steps=400, settings=settings)
    assert run.metrics()["Reward/alive"] == run.metrics()["Environment/Cumulative Reward"]


def test_moments_of_tensors_and_of_tall_batches_are_those_of_arrays():
    batches = np.random.default_rng(0).normal(5, 3, (3, 1100, 2)).astype(np.float32)
    moments = Moments(2)
    for batch in batches:
        moments.update(torch.tensor(batch))
    np.testing.assert_allclose([moments.mean, moments.spread], [batches.mean((0, 1)), batches.std((0, 1))], rtol=1e-4)
    one_by_one = np.concatenate([standardize(row[None], moments, 1.5) for row in batches[0]])
    np.testing.assert_equal(standardize(batches[0], moments, 1.5), one_by_one)


@pytest.mark.parametrize("truncate", [False, True])
def test_a_vec_env_gives_its_last_observations_and_tells_time_outs_from_ends(truncate):
    world = world_of(lambda: DummyVecEnv([partial(Steady, 2, truncate), partial(Steady, 9, truncate)]))
    advance(world, 2)
    ended, deciding, _ = advance(world, 2)
    assert (ended.ids.tolist(), ended.truncated.tolist(), ended.extras["is_success"].tolist()) == ([0], [truncate], [1])
    assert ended.observations[0].item() == (0 if truncate else 2) and deciding.observations[0][0] == 0


def test_a_vec_envs_masks_are_obeyed():
    env = DummyVecEnv([partial(Masked, "method")] * 2)  # It fails if they are not.
    assert gambol.train(env=env, steps=200, settings=QUICK).finished


class Telling(Steady):
    def __init__(self, info):
        super().__init__(2, False)
        self.info = info

    def step(self, action):
        return *super().step(action)[:4], dict(self.info)


@pytest.mark.parametrize(
    "others", [(0, np.nan), (None, {"a": 1}), ({"a": 1}, 2.0), (np.zeros(2), np.zeros(3)), (1, 2**70)]
)
def test_each_copy_of_a_vec_env_has_types_of_its_own_in_its_info(others):
    infos = [
        {"other": others[0], "reward_run": 0, "rewards": {"bonus": False}, "action_mask": np.array([1, 0])},
        {"other": others[1], "reward_run": 0.75, "rewards": {"bonus": 2.5}, "action_mask": np.array([0, 1])},
    ]
    world = world_of(lambda: DummyVecEnv([partial(Telling, info) for info in infos]))
    assert advance(world, 2).deciding.mask.tolist() == [[True, False], [False, True]]
    extras = advance(world, 2).ended.extras
    assert [extras[REWARD_TERM + name].tolist() for name in ("run", "bonus")] == [[0, 1.5], [0, 5]]


def test_vec_normalize_becomes_the_models_own_statistics(caplog):
    env = VecNormalize(make_vec_env("Pendulum-v1", 2), clip_obs=3)
    run = gambol.train(env=env, steps=500, settings=QUICK, seed=0)
    assert [run.config["network"][key] for key in ("normalize", "normalize_limit")] == [True, 3]
    policy = gambol.load(run)
    assert policy.normalizers[0].spread[2] > 1.3 and gambol.evaluate(policy, env, episodes=2).mean_return < -500
    assert "VecNormalize" not in caplog.text
    gambol.train(env=VecFrameStack(env, 2), stop_at=0)
    assert "The VecNormalize wrapper keeps statistics" in caplog.text


class Itemised(Steady):
    def step(self, action):
        *results, _ = super().step(action)
        info = {"reward_run": 1.5, "ctrl_reward": np.float32(-0.5), "episode_reward": 9, "reward_name": "text"}
        info["run_reward"] = np.array(1.0)
        return *results, info | ({"rewards": {"bonus": 4}} if self.time == 2 else {})


@pytest.mark.parametrize(
    "options",
    [
        {"env": Itemised, "num_envs": 2},
        {"env": lambda: Itemised(), "num_envs": 2, "workers": 1},
        {"env": lambda: DummyVecEnv([Itemised] * 2)},
        {"env": lambda: gymnasium.vector.SyncVectorEnv([Itemised] * 2)},
    ],
    ids=["copies", "workers", "sb3", "vector"],
)
def test_each_reward_term_is_summed_over_its_episodes(options):
    columns = gambol.train(**options, steps=100, settings=QUICK).metrics()
    terms = {name: values.item() for name, values in columns.items() if name.startswith("Reward/")}
    assert terms == {"Reward/run": 7.5, "Reward/ctrl": -2.5, "Reward/run_reward": 5, "Reward/bonus": 4}
