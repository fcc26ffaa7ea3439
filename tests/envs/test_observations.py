"""What observations are taken for, and ordinary spaces and infos that are not quite the usual ones."""

import enum
import json
import logging

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation

import gambol
from gambol.policy.onnx_model import open_session

from support.envs import Reach, box
from support.homemade import Plain
from support.runs import LEARNERS, QUICK, assert_same_run, metrics


def showing(space, action_space=Plain.action_space):
    class Showing(Plain):
        def __init__(self):
            super().__init__()
            self.observation_space, self.action_space = space, action_space

        def look(self):
            return space.sample()

        def step(self, action):
            assert action_space.contains(action), action
            return super().step(action)

    return Showing


def untrained(env, **settings):
    return gambol.train(env=env, stop_at=0, settings={"network.hidden": [8], **settings})


def model_of(run):
    (model,) = run.models.values()
    return open_session(model.read_bytes())


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "shape", "kind"),
    [
        (pixels(36, 40), (1, 36, 40), "image"),
        (pixels(4, 36, 40, 3), (12, 36, 40), "image"),
        (pixels(2, 3, 36, 40), (6, 36, 40), "image"),
        (box(36, 40, 3, low=0, high=1), (3, 36, 40), "grid"),
        (box(3, 36, 40), (3, 36, 40), "grid"),
        (box(36, 40, low=0, high=255), (1, 36, 40), "grid"),
        (spaces.Box(0, 1, (10, 10, 4), bool), (4, 10, 10), "grid"),
        (spaces.MultiBinary([8, 8, 12]), (12, 8, 8), "grid"),
        (spaces.Box(-1, 1, (6, 7), np.int8), (1, 6, 7), "grid"),
        (spaces.MultiDiscrete(np.full((5, 6), 3)), (3, 5, 6), "grid"),
        (box(8, 24, low=-10, high=10), (192,), "vector"),  # A stack of vectors.
        (box(5, 5), (25,), "vector"),
        (pixels(4, 128), (512,), "vector"),
    ],
)
def test_pictures_and_boards_are_recognised(space, shape, kind):
    (sensor,) = gambol.load(untrained(showing(space))).spec.sensors
    assert (sensor.shape, sensor.kind) == (shape, kind)


def test_stacked_frames_become_channels_in_order_and_get_a_convolution(caplog, cli):
    caplog.set_level(logging.INFO)
    run = untrained(lambda: FrameStackObservation(showing(box(20, 24, 3, low=0, high=255))(), 2))
    assert "observation as a grid of 20 by 24, 6 deep, from THWC, divided by 255, through simple" in caplog.text
    frames = np.zeros((2, 20, 24, 3), np.float32)
    frames[1, 4, 5, 2] = 51
    encoded = gambol.load(run).codec.sensors[0].encode(frames[None])
    assert np.argwhere(encoded).tolist() == [[0, 5, 4, 5]] and encoded.max() == np.float32(0.2)
    described = json.loads(cli("inspect", *run.models.values(), "--json").out)
    assert "Conv" in described["operators"]
    assert described["metadata"]["inputs"]["obs_0"]["divide_channels_by"] == [255] * 6


@pytest.mark.parametrize(
    ("space", "kind", "shape"),
    [
        (pixels(9, 9, 3), "vector", (243,)),
        (box(4, 4), "image", (1, 4, 4)),
        (pixels(9, 8, 3), "channels_first", (9, 8, 3)),
    ],
)
def test_a_setting_says_otherwise_and_evaluation_follows_it(space, kind, shape):
    policy = gambol.load(untrained(showing(space), **{"env.observations.observation": kind}))
    assert policy.spec.sensors[0].shape == shape
    assert gambol.evaluate(policy, showing(space), episodes=1).mean_return == 7


@pytest.mark.parametrize(
    ("named", "message"),
    [({"observatoin": "image"}, "Did you mean 'observation'"), ({"observation": "image"}, "no height")],
)
def test_a_setting_that_cannot_apply_is_refused(named, message):
    with pytest.raises(gambol.InputError, match=message):
        untrained(Plain, **{"env.observations": named})


class MaskShown(Plain):
    action_space = spaces.Discrete(4)

    def __init__(self, mask_space=None):
        super().__init__()
        mask_space = mask_space or spaces.MultiBinary(4)
        self.observation_space = spaces.Dict(action_mask=mask_space, observations=Plain.observation_space)

    def look(self):
        self.mask = (np.arange(4) == self.np_random.integers(4)).astype(np.int8) * (self.time < self.length)
        return {"action_mask": self.mask, "observations": super().look()}

    def step(self, action):
        assert self.mask[action], "took a forbidden action"
        return super().step(action)


@pytest.mark.parametrize("algo", ["ppo", "sac", "dqn", "ars"])
def test_a_mask_in_the_observation_is_obeyed_by_every_learner_and_its_model(algo):
    settings = {key: value for key, value in LEARNERS[algo].items() if not key.startswith(("env", "learner.hind"))}
    run = gambol.train(env=MaskShown, steps=150, settings=settings)
    policy, masks = gambol.load(run), np.eye(4, dtype=np.float32)
    assert gambol.evaluate(policy, MaskShown, episodes=5).mean_return == 7
    assert policy.act({"action_mask": masks, "observations": np.zeros((4, 2))}).tolist() == [0, 1, 2, 3]
    feed = {"obs_0": masks, "obs_1": np.zeros((4, 2), np.float32), "action_masks": np.ones((4, 4), np.float32)}
    for chosen in model_of(run).run(["discrete_actions", "deterministic_discrete_actions"], feed):
        assert chosen.ravel().tolist() == [0, 1, 2, 3]


def test_it_is_obeyed_in_a_vector_env_in_workers_and_in_other_spaces():
    assert gambol.train(env=lambda: gymnasium.vector.SyncVectorEnv([MaskShown] * 2), steps=70, settings=QUICK).finished
    assert gambol.train(env=lambda: MaskShown(spaces.MultiDiscrete([2] * 4)), steps=70, settings=QUICK).finished
    assert gambol.train(env=lambda: MaskShown(box(4, low=0, high=1)), steps=70, workers=1, settings=QUICK).finished


def test_a_mask_of_the_wrong_size_draws_a_warning(caplog):
    untrained(showing(spaces.Dict(action_mask=spaces.MultiBinary(3))))
    assert "'action_mask' is not used as a mask" in caplog.text


class Colour(enum.Enum):
    RED = 1


@pytest.mark.parametrize("key", [np.int64(3), (1, "a"), (np.int32(0), (2,)), np.str_("eye"), 0.5, Colour.RED])
def test_any_key_of_a_dict_survives_being_saved(key):
    actions = spaces.Discrete(2) if key is Colour.RED else spaces.Dict({key: spaces.Discrete(2)})
    space = spaces.Dict({key: box(2)})
    run = gambol.train(env=showing(space, actions), steps=70, settings=QUICK)
    assert run.models and actions.contains(gambol.load(run).act(space.sample()))


def test_an_integer_box_action_is_rounded_alike_in_the_policy_and_its_model():
    actions = spaces.Dict(count=spaces.Box(-10, 10, (2,), np.int64), push=box(1, low=-1, high=1))
    run = gambol.train(env=showing(box(2), actions), steps=200, settings=QUICK | {"learner.learning_rate": 0.03})
    observations = np.random.default_rng(0).normal(0, 3, (50, 2)).astype(np.float32)
    chosen = gambol.load(run).act(observations)
    (exported,) = model_of(run).run(["deterministic_continuous_actions"], {"obs_0": observations})
    assert chosen["count"].dtype == np.int64 and len(np.unique(chosen["count"])) > 2
    np.testing.assert_allclose(exported, np.column_stack([chosen["count"], chosen["push"]]), atol=1e-5)


@pytest.mark.parametrize(("space", "value"), [(box(1), 0.5), (box(), [0.5]), (spaces.Discrete(3), np.array([2]))])
def test_a_bare_number_is_an_observation_of_one(space, value):
    env = type("Bare", (Plain,), {"observation_space": space, "look": lambda self: value})
    run = gambol.train(env=lambda: env(), steps=70, settings=QUICK)
    assert gambol.evaluate(gambol.load(run), lambda: env(), episodes=1).mean_return == 7


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize(
    "info",
    [{"success": np.array([True, False])}, {"is_success": "yes"}, {"success": {"a": 1}}, {"action_mask": "none"}],
)
def test_an_info_entry_that_nobody_asked_for_never_ends_a_run(info, vector, caplog):
    env = type("Chatty", (Plain,), {"info": lambda self: info})
    run = gambol.train(
        env=lambda: gymnasium.vector.SyncVectorEnv([env] * 3) if vector else env(), steps=70, settings=QUICK
    )
    assert run.finished and "Environment/Success Rate" not in metrics(run.path)[-1]
    assert caplog.text.count(f"info[{next(iter(info))!r}] is not used") == 1


def test_one_that_was_asked_for_does():
    env = type("Chatty", (Plain,), {"info": lambda self: {"success": "yes"}})
    with pytest.raises(gambol.GambolError, match=r"info\['success'\] must be one number"):
        gambol.train(env=lambda: env(), steps=70, settings={"env.info_keys": ["success"]})


class Tolled(Reach):
    """Each step also costs what its `info` says."""

    def compute_reward(self, achieved, desired, info):
        tolls = (
            [each["toll"].sum() + each["fee"] for each in info]
            if np.ndim(achieved) > 1
            else info["toll"].sum() + info["fee"]
        )
        return -np.abs(achieved - desired).sum(-1) - tolls

    def step(self, action):
        self.place = np.float32(np.clip(self.place + 0.2 * action, -1, 1))
        info, seen = {"toll": np.abs(action), "fee": 0.5, "note": "text"}, self.look()
        self.time += 1
        return seen, float(self.compute_reward(self.place, seen["desired_goal"], info)), False, self.time >= 8, info

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.time, (self.place, self.goal) = (
            0,
            self.np_random.uniform(-1, 1, (2, *self.action_space.shape)).astype("f4"),
        )
        return self.look(), {}

    def look(self):
        return {key: self.goal if key == "desired_goal" else self.place for key in self.observation_space}


@pytest.mark.parametrize("workers", [0, 1])
def test_hindsight_hands_compute_reward_the_info_of_the_step(workers, caplog):
    settings = {"learner.hindsight": True, "learner.batch_size": 16, "learner.warmup_steps": 40, "network.hidden": [8]}
    options = {"env": f"{__name__}:Tolled", "algo": "sac", "steps": 150, "seed": 1, "settings": settings}
    if workers:
        options["env"] = lambda: Tolled()
    whole = gambol.train(**options, workers=workers, run_id="whole").path
    assert metrics(whole)[-1]["Policy/Relabelled Share"] > 0.5
    assert "differ from the task's compute_reward" not in caplog.text  # As they would, with another step's info.
    if not workers:
        gambol.train(**options, run_id="cut", stop_at=90)
        assert_same_run(whole, gambol.train(run_id="cut", resume=True).path)


@pytest.mark.parametrize(
    "methods",
    [
        {"reset": lambda self: self.look()},
        {"reset": lambda self, seed=None: self.look()},
        {"step": lambda self, action: (self.look(), 1.0, True, {})},
        {"__module__": "gym.core"},
    ],
)
def test_a_task_for_the_old_gym_is_told_so(methods):
    env = type("Elder", (Plain,), methods)
    with pytest.raises(gambol.GambolError, match=r"gym\b.*return \(observation, info\)"):
        gambol.train(env=lambda: env(), steps=70)


def test_huge_observations_are_named_as_the_cause(cli):
    env = type("Far", (Plain,), {"look": lambda self: self.np_random.uniform(1e5, 9e5, 2).astype("f4")})
    settings = QUICK | {"network.activation": "swish", "network.init": "orthogonal"}
    with pytest.raises(gambol.GambolError, match=r"'observation' reaches [\d,]+, .* network.normalize") as raised:
        gambol.train(env=lambda: env(), steps=400, seed=1, settings=settings)
    assert "learning_rate" not in str(raised.value)


def test_a_board_whose_bounds_have_changed_is_refused_rather_than_scaled_otherwise():
    small, large = (showing(spaces.Box(0, high, (6, 6), np.int64)) for high in (4, 400))
    run = untrained(small)
    with pytest.raises(gambol.InputError, match=r"up to 4;.*up to 400"):
        gambol.evaluate(gambol.load(run), large, episodes=1)
    with pytest.raises(gambol.InputError, match=r"up to 4;.*up to 400"):
        gambol.train(env=large, run_id=run.path.name, resume=True)


@pytest.mark.parametrize(
    ("shape", "normalize", "advice"), [((8, 6, 7), False, "to channels_first or"), ((50, 40), True, "to vector")]
)
def test_a_guess_that_may_be_wrong_names_the_setting_that_overrules_it(shape, normalize, advice, capsys, caplog):
    untrained(showing(spaces.Box(0, 1, shape, np.float32)), **{"network.normalize": normalize})
    assert f"env.observations.observation {advice}" in caplog.text + capsys.readouterr().err
