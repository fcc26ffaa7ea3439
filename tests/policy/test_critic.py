"""What a critic knows: its values, and observations that the actor lacks."""

import copy
import pickle
from functools import partial

import gymnasium
import numpy as np
import onnx
import pytest
from gymnasium import spaces

import gambol

from support.envs import Steady, box
from support.runs import LEARNERS, QUICK

ON_POLICY = {"learner.buffer_size": 64, "learner.batch_size": 32, "learner.epochs": 4}
REPLAYING = {"learner.batch_size": 32, "learner.steps_per_update": 2, "learner.warmup_steps": 1000}
COMMON = {
    "network.hidden": [16],
    "learner.learning_rate": 0.01,
    "learner.learning_rate_end": 0,
    "rewards.extrinsic.gamma": 0.5,
}
COLD = {"network.critic_hidden": [48, 48], "learner.initial_temperature": 1e-4, "learner.learn_temperature": False}


class Secret(gymnasium.Env):
    """One step, which pays 10 times the secret, less the action's distance from the cue."""

    observation_space = spaces.Dict([("secret", box(1)), ("cue", box(1))])

    def __init__(self, discrete=False):
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 3, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {key: np.float32([self.np_random.integers(2)]) for key in ("secret", "cue")}
        return self.seen, {}

    def step(self, action):
        return self.seen, float((10 * self.seen["secret"] - abs(action - self.seen["cue"])).item()), True, False, {}


class Public(Secret):
    observation_space = spaces.Dict([("cue", box(1))])


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", ON_POLICY | {"rewards.extrinsic": {"normalize": True, "strength": 3}, "network.normalize": True}),
        ("trpo", ON_POLICY | {"learner.max_kl": 0.05}),
        ("sac", REPLAYING | COLD),
        ("sac", REPLAYING | COLD | {"network.bins": 31, "rewards.extrinsic": {"normalize": True, "return_limit": 3}}),
        ("tqc", REPLAYING | COLD | {"network.quantiles": 4, "learner.dropped_quantiles": 0}),
    ],
)
def test_the_critic_learns_the_secret_and_the_shipped_model_has_no_input_for_it(algo, settings):
    settings = settings | COMMON | {"network.critic_only": ["secret"]}
    run = gambol.train(env=Secret, algo=algo, steps=3000, num_envs=8, seed=0, settings=settings)
    policy, seen = gambol.load(run), {"secret": [[0], [1]], "cue": [[1], [1]]}
    np.testing.assert_allclose(policy.value(seen), [0, 10], atol=0.7)
    actions = policy.act(seen)
    assert actions[0] == actions[1] == pytest.approx(1, abs=0.3) and policy.act({"cue": [1]}) == pytest.approx(
        actions[0]
    )
    with pytest.raises(gambol.InputError, match="no entry 'secret'"):
        policy.value({"cue": [1]})
    (path,) = run.models.values()
    assert [each.name for each in onnx.load(path).graph.input] == ["obs_0"]
    scores = [
        gambol.evaluate(each, env, episodes=8).mean_return
        for each in (policy, gambol.load(path))
        for env in (Secret, Public)
    ]
    assert scores[:2] == pytest.approx(scores[2:], abs=1e-4) and min(scores) > 1
    if algo in ("sac", "tqc"):
        np.testing.assert_allclose(policy.q_values(seen, [[0], [2]]), [-1, 9], atol=0.8)


@pytest.mark.parametrize(
    ("algo", "settings"), [("dqn", {"network.dueling": True}), ("qrdqn", {"network.quantiles": 3}), ("sac", {})]
)
def test_q_values_are_those_of_each_choice(algo, settings):
    run = gambol.train(
        env=partial(Secret, True), algo=algo, steps=2500, num_envs=8, seed=0, settings=REPLAYING | COMMON | settings
    )
    policy, seen = pickle.loads(pickle.dumps(gambol.load(run))), {"secret": [1], "cue": [0]}
    np.testing.assert_allclose(policy.q_values(seen), [10, 9], atol=0.4)
    assert policy.value(seen) == pytest.approx(policy.q_values(seen)[0]) and policy.value(seen, mask=[0, 1]) < 9.5


def test_q_values_takes_an_action_at_its_bounds_and_refuses_one_past_them():
    policy = gambol.load(gambol.train(env=Secret, algo="sac", stop_at=0, settings={"network.hidden": [4]}))
    seen = {"secret": [[0], [1]], "cue": [[1], [1]]}
    assert policy.q_values(seen, [[-1], [3]]).shape == (2,)
    for actions in ([[0], [3.01]], [[-1.01], [0]]):
        with pytest.raises(gambol.InputError, match=r"is outside Box\(-1.0, 3.0"):
            policy.q_values(seen, actions)


def test_a_critic_with_its_own_memory_follows_the_episode_or_says_that_it_cannot():
    class Blind(Steady):
        def observe(self):
            return np.ones(1, np.float32)

    settings = ON_POLICY | COMMON | {"network.memory": {"size": 16, "position": "first"}}
    policy = gambol.load(gambol.train(env=lambda: Blind(3, False), steps=3000, num_envs=8, seed=0, settings=settings))
    for _ in range(2):
        policy.reset()
        values = []
        for _ in range(3):
            values.append(policy.value([1]))
            assert policy.value([1]) == values[-1]
            policy.act([1])
        np.testing.assert_allclose(values, [1.75, 1.5, 1], atol=0.1)
    policy.act([1])
    with pytest.raises(gambol.InputError, match="call `value` before each `act`"):
        policy.value([1])


def test_a_policy_without_such_values_says_why():
    run = gambol.train(env="CartPole-v1", stop_at=0)
    seen = np.zeros(4)
    with pytest.raises(gambol.InputError, match="values states, and not actions"):
        copy.copy(gambol.load(run)).q_values(seen)
    with pytest.raises(gambol.InputError, match="load the run that it came from"):
        gambol.load(run.models["CartPole-v1"]).value(seen)
    with pytest.raises(gambol.InputError, match="ars trains no critic"):
        gambol.load(gambol.train(env="CartPole-v1", algo="ars", stop_at=0)).value(seen)


@pytest.mark.parametrize("algo", ["poca", "a2c", "crossq", "droq", "td3"])
def test_every_actor_critic_keeps_it_from_the_actor(algo):
    settings = {key: each for key, each in LEARNERS.get(algo, QUICK).items() if key != "env.id"}
    settings |= {"algo": algo, "network.critic_only": ["secret"], "network.stack": 2}
    policy = gambol.load(gambol.train(env=Secret, steps=150, settings=settings))
    assert policy.weights()["hidden.0.weight"].shape[1] == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.critic_only": ["secrets"]}, "Did you mean 'secret'"),
        ({"network.critic_only": ["secret", "cue"]}, "nothing to see"),
        ({"network.critic_only": ["secret"], "network.shared_critic": True}, "a shared critic sees only"),
        ({"network.critic_only": ["secret"], "algo": "dqn"}, "does not apply with dqn"),
    ],
)
def test_a_critic_only_that_cannot_work_is_refused(settings, message):
    with pytest.raises(gambol.InputError, match=message):
        gambol.train(env=partial(Secret, True), stop_at=0, settings=settings)


def test_a_trained_actor_keeps_its_actions_when_its_critic_is_given_more():
    first = gambol.train(env=Public, steps=200, settings=QUICK)
    settings = QUICK | {"network.critic_only": ["secret"]}
    second = gambol.train(env=Secret, initialize_from=first, stop_at=0, settings=settings)
    assert gambol.load(second).act({"cue": [0.5]}) == gambol.load(first).act({"cue": [0.5]})
