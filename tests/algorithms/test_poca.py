import numpy as np
import pytest
import torch

import gambol
from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.networks.group_critic import GroupCritic, MemberSets

from support.games import Volunteer
from support.runs import QUICK, metrics

FAST = {"learner.buffer_size": 256, "learner.batch_size": 256, "learner.epochs": 4, "learner.learning_rate": 0.01}
FAST |= {"network.hidden": [16], "learner.entropy_weight": 0.01}


def test_the_critic_minds_neither_order_nor_padding_nor_the_action_that_it_is_not_shown():
    critic = GroupCritic([SensorSpec("x", (3,))], ActionSpec.unit(2), 1, NetworkConfig(), np.random.default_rng(0))
    seen, actions = torch.randn(3, 3), torch.randn(3, 2)
    entries = torch.tensor([[0, 4, 5], [5, 0, 4], [0, 4, 2], [0, 4, 5]])
    present = torch.tensor([[1.0, 1, 1], [1, 1, 1], [1, 1, 0], [1, 1, 0]])

    def values(changed=slice(0)):
        other = actions.clone()
        other[changed] += 1
        return critic.forward(MemberSets(seen, other, entries, present))[:, 0].tolist()

    whole, reordered, pair, padded_otherwise = values()
    assert (
        whole == pytest.approx(reordered, abs=1e-6)
        and pair == pytest.approx(padded_otherwise)
        and abs(whole - pair) > 1e-4
    )
    assert values(0)[0] == whole and abs(values(1)[0] - whole) > 1e-4


def success(algo, steps=5000, **settings):
    run = gambol.train(env=Volunteer, algo=algo, steps=steps, seed=0, settings=FAST | settings)
    return gambol.evaluate(gambol.load(run), Volunteer, episodes=64)


def test_an_agent_is_credited_with_what_its_group_earns_after_it_has_left():
    poca, ppo = success("poca"), success("ppo")
    assert (poca.success_rate, poca.mean_group_return, poca.mean_return) == (1, 1, 0)
    assert ppo.success_rate == 0 and ppo.mean_return == pytest.approx(0.05)


def test_it_learns_what_needs_memory():
    more = {"env.kwargs.forgetful": True, "network.memory": {"size": 16, "sequence_length": 4}}
    assert success("poca", 12_000, **more).success_rate == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"env.id": "support.envs:Scene", "network.entity_sensors": ["foes"], "rewards.curiosity": True},
        {"env.id": "CartPole-v1", "network.encoder": "support.encoders:Mixer", "learner.clip_baseline": True},
    ],
)
def test_it_takes_encoders_signals_and_agents_with_no_group(settings):
    run = gambol.train({}, algo="poca", steps=140, settings=QUICK | settings)
    assert metrics(run.path)[-1]["Losses/Baseline Loss"] > 0


def test_a_lesson_can_wait_on_the_groups_reward():
    until = {"measure": "group_reward", "threshold": 0.05, "min_episodes": 100}
    lessons = [{"value": 2, "until": until}, {"value": 3, "until": until | {"threshold": 2}}, {"value": 4}]
    run = gambol.train(
        {},
        env="arena/Sacrifice",
        steps=15_000,
        seed=0,
        settings={"parameters.room": lessons, "learner.buffer_size": 10**6},
    )
    last = metrics(run.path)[-1]
    assert last["Environment/Lesson Number/room"] == 1 and 0 < last["Environment/Group Cumulative Reward"] < 1
