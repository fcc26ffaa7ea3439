"""A scene as an environment for other libraries."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import parallel_api_test

from gambol import unity
from gambol.core.errors import InputError
from gambol.envs.adapters.agent_slots import AgentSlots
from gambol.envs.adapters.vector import SeatedVectorEnv
from gambol.envs.arenas import make_arena

from support import proto
from support.players import Player, editor, free_port
from support.proto import brain, record, sensor

ACTION = (np.float32([0.5]), 1)


@contextmanager
def scene(make, script=None, options=None, **playing):
    script = script or (lambda port: Player(port).connect().play(**playing))
    with editor(script) as port, closing(make(editor_port=port, **options or {})) as env:
        yield env


def test_an_env_follows_episodes_and_resets_the_scene_only_in_mid_episode():
    replies = []
    with scene(unity.make_env, agents=1, length=2, each_tick=lambda _, reply: replies.append(reply)) as env:
        assert env.action_space == spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.Discrete(2)])
        story = [env.reset(seed=0)[0], env.step(ACTION)[:4], env.step(ACTION)[:4], env.reset()[0], env.step(ACTION)[:4]]
        np.testing.assert_equal(
            story, [[0], ([1], 1, False, False), ([2], 1, True, False), [0], ([1], 1, False, False)]
        )
        assert env.reset()[0] == [0]
        with pytest.raises(InputError, match="outside"):
            env.step((np.float32([0]), 2))
        with pytest.raises(InputError, match="NaN"):
            env.step((np.float32([np.nan]), 0))
    with pytest.raises(InputError, match="closed"):
        env.step(ACTION)
    assert [reply.resets for reply in replies] == [False, False, False, True]
    assert replies[0].actions == {"Count?team=0": [([0.5], [1])]}


def test_a_scene_of_several_agents_is_not_one_env():
    with pytest.raises(InputError, match=r"2 agents.*make_vector_env"), scene(unity.make_env):
        pass


def test_each_agent_is_a_sub_environment_even_when_it_comes_back_later_under_a_new_id():
    def script(port):
        player, key = Player(port).connect(), "B?team=0"
        first = player.send(proto.step({key: [record(7, sensor([70])), record(8, sensor([80]))]}, [brain(key, 0, [3])]))
        assert first.actions[key] == [([], [1]), ([], [2])]
        player.send(proto.step({key: [record(7, sensor([71]), reward=5, done=True, cut=True)]}))
        second = player.send(
            proto.step(
                {key: [record(8, sensor([81]), reward=1), record(9, sensor([90]), forbidden=[True, False, False])]}
            )
        )
        assert second.actions[key] == [([], [0]), ([], [2])]
        player.send(proto.step({key: [record(8, sensor([82]), reward=2)]}))  # It must repeat, since 9 has not asked.
        player.send(proto.step({key: [record(8, sensor([83]), reward=3), record(9, sensor([91]))]}))

    with scene(unity.make_vector_env, script) as env:
        assert env.reset()[0].tolist() == [[70], [80]]
        *outcome, info = env.step([1, 2])
        np.testing.assert_equal(outcome, [[[90], [81]], [5, 1], [False, False], [True, False]])
        assert info["final_obs"][0] == [71] and env.action_masks().tolist() == [[False, True, True], [True] * 3]
        np.testing.assert_equal(env.step([2, 0])[:2], ([[91], [83]], [0, 5]))


def test_sb3_sees_terminal_observations_and_time_limits():
    with scene(unity.make_sb3_env, length=1) as env:
        env.reset()
        observations, rewards, dones, infos = env.step((np.zeros((2, 1)), [0, 0]))
        np.testing.assert_equal((observations, rewards, dones), ([[0], [0]], [1, 1], [True, True]))
        assert [(info["terminal_observation"], info["TimeLimit.truncated"]) for info in infos] == [
            ([1], False),
            ([1], True),
        ]
        assert len(env.env_method("action_masks")) == 2


def test_pettingzoos_own_api_test_passes(cli):
    cli("serve", "arena/Ball", "--areas", 3, "--make-build", "ball")
    with closing(unity.make_parallel_env("ball", base_port=free_port(2), players=2, parameters={"gravity": 2})) as env:
        assert env.possible_agents == [f"3DBall?team=0_{n}" for n in range(6)]
        parallel_api_test(env, num_cycles=200)
        env.reset()
        observations = env.step({name: np.zeros(2) for name in env.agents})[0]
        assert [each[6] for each in observations.values()] == pytest.approx([-0.2] * 6)  # A tenth of a second's fall.


def test_a_resets_info_has_nothing_of_the_step_before():
    world = make_arena("arena/CooperativePushBlock", 1)
    world.task.limit = 1
    env = SeatedVectorEnv(AgentSlots(world, seed=0))
    info = env.step(np.zeros(3, np.int64))[-1]
    assert "final_obs" in info and info["group_reward"].tolist() == [-0.5] * 3
    info = env.reset()[1]
    assert "final_obs" not in info and info["group_reward"].tolist() == [0] * 3


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match="Did you mean 'no_graphics'"):
        unity.make_env(no_graphic=True)


def test_a_side_channels_id_must_be_a_uuid():
    with pytest.raises(InputError, match="Copy the ChannelId"):
        unity.RawBytesChannel("chat")
