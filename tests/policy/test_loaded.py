"""A policy outside training: it needs no torch, and it can be pickled and copied."""

import copy
import pickle

import numpy as np
import pytest

import gambol
from gambol.config.learners import OptimizerConfig
from gambol.config.network import NetworkConfig
from gambol.networks.optimizer import Optimizer
from gambol.policy.policy import Policy

from support.crowd import SPEC
from support.runs import finish, start

EVERY_LAYER = {
    "network.hidden": [4, 4],
    "network.memory": {"size": 4},
    "network.entity_sensors": ["foes", "coins"],
    "network.goal_sensors": ["order"],
    "network.goal_conditioning": "hyper",
    "network.normalize": True,
}
ACTING = """
import copy, pickle, sys
import gambol
policy = pickle.loads(pickle.dumps(copy.copy(gambol.load("results/run"))))
policy.observation_space.seed(0)
observation = policy.observation_space.sample()
policy.act(observation, deterministic=False)
print(policy.distribution(observation).entropy > 0, sorted({"torch", "onnx", "gambol.api"} & sys.modules.keys()))
"""


def test_loading_and_acting_import_no_torch():
    gambol.train({}, env="support.envs:Scene", run_id="run", stop_at=0, settings=EVERY_LAYER)
    assert finish(start(program=("-c", ACTING))).split() == ["True", "[]"]


def pickled(policy):
    return pickle.loads(pickle.dumps(policy))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
@pytest.mark.parametrize("origin", ["training", "loaded", "own encoder"])
def test_a_copy_goes_on_as_the_original_does_and_shares_nothing_with_it(duplicate, origin):
    encoder = "support.encoders:Mixer" if origin == "own encoder" else None
    policy = Policy("p", SPEC, NetworkConfig(memory={"size": 8}, stack=2, normalize=True, encoder=encoder))
    policy.update_normalizers([np.float32([[0, 1, 2, 3], [4, 4, 4, 4]])])
    if origin == "loaded":
        policy = Policy.from_state("p", policy.state(), seed=5)
    policy.trained_in = {"id": "Crowd"}

    def play(player):
        return [player.act([step, 2], agent="red", deterministic=False) for step in range(3)]

    play(policy)
    other = duplicate(policy)
    expected = play(policy)
    policy.reset()
    policy.trained_in.clear()
    policy.actor.head.weight.data.zero_()
    np.testing.assert_equal(play(other), expected)
    assert other.trained_in == {"id": "Crowd"}


def test_acting_sees_writes_to_the_optimisers_buffer():
    policy, observations = Policy("p", SPEC, NetworkConfig(hidden=(3,))), [np.ones((1, 2), np.float32)]
    policy.outputs(observations)
    buffer = Optimizer(dict(policy.actor.named_parameters()), OptimizerConfig()).weights.numpy()
    for value in (0.5, -0.25):
        buffer[:] = value
        outputs = policy.outputs(observations)
        # Each of 3 hidden units is tanh(2 inputs + a bias), and the head adds them to its own bias.
        assert outputs.mean[0, 0] == pytest.approx(3 * value * np.tanh(3 * value) + value)
        assert outputs.log_std[0, 0] == value


def test_a_run_with_memory_inherits_the_hidden_layers_of_one_without():
    settings = {"network.hidden": [4, 4]}
    donor = gambol.train({}, env="CartPole-v1", seed=1, stop_at=0, settings=settings)
    settings["network.memory"] = {"size": 6}
    heir = gambol.train({}, env="CartPole-v1", seed=2, stop_at=0, settings=settings, initialize_from=donor.path)
    given, got = gambol.load(donor).weights(), gambol.load(heir).weights()
    for name in ("hidden.0.weight", "hidden.1.weight"):
        np.testing.assert_array_equal(got[name], given[name])


def test_an_agent_whose_name_is_a_tuple_can_be_reset():
    policy, name = Policy("p", SPEC, NetworkConfig(memory={"size": 8})), ("red", 1)

    def is_fresh():
        own, other = (policy.distribution([1, 2], agent=each) for each in (name, "new"))
        return own.entropy == other.entropy and np.array_equal(own.mean, other.mean)

    policy.act([1, 2], agent=name)
    assert not is_fresh()
    policy.reset(name)
    assert is_fresh()


def test_the_letters_of_a_name_do_not_name_a_batchs_agents():
    with pytest.raises(gambol.InputError, match="`agent` must be 3 different names"):
        Policy("p", SPEC, NetworkConfig()).act([[1, 2]] * 3, agent="red")
