"""Both of Godot's protocols, by hand and at their limits."""

import json
import struct

import numpy as np
import pytest

from gambol.core.errors import GambolError
from gambol.core.steps import Actions
from gambol.protocols.godot.addon import AddonConversation
from gambol.protocols.godot.messages import Malformed, framed, from_json, to_json
from gambol.protocols.godot.plug_in import PlugInConversation

SEES = {"obs": {"size": [1], "space": "box"}, "eye_2d": {"size": [3, 4, 5], "space": "box"}}
DOES = {"turn": {"size": 3.0, "action_type": "discrete"}, "move": {"size": 2, "action_type": "continuous"}}
BLIND = {"obs": {"size": [1], "space": "box"}, "action_mask": {"size": [3], "space": "box"}}
INFO = {
    "n_agents": 3,
    "observation_space": [SEES, BLIND, SEES],
    "action_space": [DOES] * 3,
    "agent_policy_names": ["cat", "mouse", "cat"],
}
CROWD = {"n_agents": 2**16, "observation_space": BLIND, "action_space": DOES, "agent_policy_names": ["one"]}
PIXELS = bytes(range(60))


def step(value, **more):
    seen = {"obs": [value], "eye_2d": PIXELS.hex(), "action_mask": [1, 0, 1]}
    return {"type": "step", "obs": [seen] * 3, "reward": [1, 2, 3], "done": [False] * 3} | more


def begun(time_limit=None):
    conversation = PlugInConversation(INFO, 0, time_limit, ["coins"])
    conversation.reset(0)
    idle = json.loads(conversation.read(to_json({"type": "reset"})))
    assert idle["action"] == [{"turn": 0, "move": [0, 0]}] * 3
    return conversation, conversation.read(to_json(step(1, done=[True] * 3)))


def test_what_is_left_from_before_a_reset_ends_no_episode():
    _, tick = begun()
    assert [(len(steps.ended), steps.deciding.ids.tolist()) for steps in tick.values()] == [(0, [0, 2]), (0, [1])]


def test_pictures_are_declared_channels_first_and_sent_channels_last_and_a_mask_may_be_an_observation():
    _, tick = begun()
    picture = tick["cat"].deciding.observations[1][0]
    assert (picture.shape, picture[:, 1, 2].tolist()) == ((3, 4, 5), [21, 22, 23])
    assert tick["mouse"].deciding.mask.tolist() == [[True, False, True]]


def test_actions_go_back_to_their_agents_by_name_in_the_declared_order():
    actions = {
        "cat": Actions(np.float32([[0.5, 0], [0, -1]]), np.array([[1], [2]])),
        "mouse": Actions(np.float32([[1, 1]]), np.array([[0]])),
    }
    assert begun()[0].answer(actions) == (
        b'{"type":"action","action":[{"turn":1,"move":[0.5,0.0]},{"turn":0,"move":[1.0,1.0]},{"turn":2,"move":[0.0,-1.0]}]}'
    )


def test_an_end_has_the_observation_before_it_and_is_a_time_out_only_if_something_says_so():
    conversation, _ = begun(time_limit=2)
    infos = [{"truncated": True, "is_success": False}, {"coins": 4}, {}]
    cat, mouse = conversation.read(to_json(step(2, done=[True, True, False], info=infos))).values()
    assert (cat.ended.observations[0].tolist(), cat.deciding.observations[0].tolist()) == ([[1]], [[2], [2]])
    assert (cat.ended.reward.tolist(), cat.deciding.reward.tolist()) == ([1], [0, 3])
    assert (cat.ended.truncated.tolist(), cat.ended.extras) == ([True], {"is_success": 0})
    assert (mouse.ended.truncated.tolist(), mouse.ended.extras) == ([False], {"coins": 4})
    cat, _ = conversation.read(to_json(step(3, done=[True, False, True]))).values()
    assert cat.ended.truncated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"agent_policy_names": ["one"] * 3}, "its own Policy Name"),
        ({"n_agents": 2}, "says that there are 2"),
        ({"n_agents": 10**9}, "n_agents"),
        ({"action_space": {"a": {"size": 1, "action_type": "fuzzy"}}}, "fuzzy"),
        ({"observation_space": {"a": {"size": [4096] * 4, "space": "box"}}}, "limit"),
        (CROWD | {"observation_space": {"a": {"size": 4096, "space": "discrete"}}}, "observed values in all"),
        (CROWD | {"action_space": {"a": {"size": 4096, "action_type": "continuous"}}}, "actions in all"),
    ],
)
def test_spaces_that_cannot_be_used_are_refused(change, cause):
    with pytest.raises(Malformed, match=cause):
        PlugInConversation(INFO | change, 0, None, [])


def test_godots_own_spelling_of_nan_is_named():
    with pytest.raises(Malformed, match="NaN or infinite"):
        from_json(b'{"obs": [1, nan]}')


DECLARED = to_json({"behaviors": [{"name": "A", "observation_space": {"obs": SEES["obs"]}, "action_space": DOES}]})
# An id, a team, a group, its reward, the agent's, cut short, success, the observation, and the mask.
ROWS = np.float32([[4, 1, 2, 0.5, -1, 1, 0, 9, 1, 1, 1], [4, 1, 2, 0, 0, 0, -1, 8, 0, 1, 1]])
PACKED = framed(DECLARED) + struct.pack("<III", 0, 1, 1) + ROWS.tobytes()


def test_the_add_ons_rows_by_hand():
    conversation = AddonConversation({"protocol": 1}, worker=1)
    ended, deciding, _ = conversation.read(PACKED)["A"]
    assert (ended.ids.tolist(), ended.group.tolist(), ended.team.tolist()) == ([10**10 + 4], [10**10 + 2], [1])
    assert (ended.reward, ended.group_reward, ended.truncated, ended.extras) == (-1, 0.5, True, {"is_success": 0})
    assert (deciding.observations[0].tolist(), deciding.mask.tolist()) == ([[8]], [[False, True, True]])
    answer = conversation.answer({"A": Actions(np.float32([[0.5, -1]]), np.array([[2]]))})
    assert answer == struct.pack("<Ifff", 0, 0.5, -1, 2)
    with pytest.raises(GambolError, match="gambol init godot"):
        AddonConversation({"protocol": 2}, 0)


def test_the_add_ons_behaviors_share_one_limit():
    large = {"observation_space": {"obs": {"size": [2**23], "space": "box"}}, "action_space": DOES}
    declared = to_json({"behaviors": [large | {"name": str(number)} for number in range(17)]})
    with pytest.raises(Malformed, match="134,217,728 observed values in all"):
        AddonConversation({"protocol": 1}, 0).read(framed(declared))
