import json
from inspect import signature

import numpy as np
import pytest
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.spaces import Codec, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows

from support.envs import Everything, box


def encode(codec, observation):
    return [sensor.encode(sensor.pick(observation)[None])[0] for sensor in codec.sensors]


def test_each_kind_of_observation_becomes_a_vector_or_a_channel_first_image():
    codec = Codec(Everything.observation_space, Everything.action_space)
    camera = np.arange(60, dtype=np.uint8).reshape(5, 4, 3)
    place, image, single, bits, several = encode(
        codec, {"parts": (7, [1, 0], [1, 2]), "camera": camera, "place": [[1, 2], [3, 4]]}
    )
    assert place.tolist() == [1, 2, 3, 4]
    assert image.dtype == np.uint8 and image.shape == (3, 5, 4) and image[2, 1, 0] == camera[1, 0, 2]
    assert single.tolist() == [0, 0, 1]  # The space starts at 5.
    assert bits.tolist() == [1, 0]
    assert several.tolist() == [0, 1, 0, 0, 1]


def test_actions_come_out_in_the_space_and_go_back_unchanged():
    codec = Codec(box(1), Everything.action_space)
    actions = Actions(np.float32([[0.5, -9]]), np.array([[1, 0]]))
    decoded = codec.decode(actions)
    np.testing.assert_equal(row_of(decoded, 0), ([0.5, -9], [2, -1]))
    assert Everything.action_space.contains(row_of(decoded, 0))
    np.testing.assert_equal(codec.encode_actions(decoded, 1), actions)


def test_a_float64_bound_that_float32_would_overstep_is_kept():
    space = spaces.Box(-0.1, 0.1, (1,), np.float64)
    assert space.contains(Codec(box(1), space).decode(Actions(np.float32([[0.1]]), np.zeros((1, 0), int)))[0])


def test_spaces_survive_strict_json_with_their_key_order():
    spec = Codec(Everything.observation_space, Everything.action_space).spec
    codec = Codec.of(BehaviorSpec.from_state(json.loads(json.dumps(spec.to_state()))))
    json.dumps(spec.spaces, allow_nan=False)
    assert (codec.observation_space, codec.action_space) == (Everything.observation_space, Everything.action_space)
    assert codec.spec == spec


@pytest.mark.parametrize("mask", [[1, 0, 0, 1, 1], ([1, 0], [0, 1, 1]), [np.array([1, 0]), np.array([0, 1, 1])]])
def test_masks_may_be_flat_or_by_branch(mask):
    assert Codec(box(1), spaces.MultiDiscrete([2, 3])).encode_mask(mask).tolist() == [True, False, False, True, True]


def test_a_mask_by_key_follows_the_order_of_the_space():
    codec = Codec(box(1), spaces.Dict([("b", spaces.Discrete(2)), ("push", box(1)), ("a", spaces.Discrete(1))]))
    assert codec.encode_mask({"a": [1], "b": [0, 1]}).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("observation", "action", "message"),
    [(spaces.Text(5), box(1), "not supported"), (box(1), spaces.Dict({b"raw": box(1)}), "cannot be saved")],
)
def test_unusable_spaces_are_refused(observation, action, message):
    with pytest.raises(InputError, match=message):
        Codec(observation, action)


def test_joined_rows_get_neutral_values_for_columns_that_a_part_lacks():
    def rows(agent, **more):
        return Rows(np.array([agent]), (np.zeros((1, 1)),), np.zeros(1), **more)

    joined = Rows.join([rows(1, mask=np.array([[True, False]])), rows(2, extras={"score": np.array([3.0])})])
    assert joined.mask.tolist() == [[True, False], [True, True]]
    np.testing.assert_equal(joined.extras["score"], [np.nan, 3])
    assert joined.group is None


@pytest.mark.skipif("dtype" not in signature(spaces.Discrete).parameters, reason="this Gymnasium has only int64")
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64])
@pytest.mark.parametrize("start", [0, 2])
def test_a_discrete_space_of_any_type_is_encoded_and_keeps_its_type_when_saved(dtype, start):
    space = spaces.Discrete(3, start=start, dtype=dtype)
    codec = Codec.of(Codec(space, space).spec)
    assert encode(codec, dtype(start + 1))[0].tolist() == [0, 1, 0]
    (action,) = codec.decode(Actions(np.zeros((1, 0), np.float32), np.array([[2]])))
    assert action == start + 2 and space.contains(action) and codec.action_space == space
