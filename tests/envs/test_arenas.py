import json
import math
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

import gambol
from gambol.arenas import (
    ActionSpec,
    BehaviorSpec,
    Boxes,
    Canvas,
    Discs,
    Outcome,
    Parameter,
    Rays,
    SensorSpec,
    Task,
    bodies,
)
from gambol.buffers.episodes import EpisodeTracker
from gambol.config.presets import presets
from gambol.core.samplers import Sampler
from gambol.core.steps import Actions, Rows, Steps
from gambol.envs.action_repeat import ActionRepeat
from gambol.envs.arenas import ARENAS, make_arena
from gambol.envs.arenas.arena import Arena
from gambol.envs.arenas.kit.task import choosing
from gambol.envs.arenas.wall_jump import WallJump
from gambol.envs.unity.player import play_for_trainer
from gambol.evaluation.scores import evaluate_players
from gambol.policy.players import RandomPlayer, ScriptedPlayer
from gambol.storage.trees import pack, unpack

from support.crowd import SPEC, Crowd
from support.players import editor
from support.runs import QUICK, assert_same_run, metrics

CONTESTS = ["arena/Soccer", "arena/Tennis"]
VARIANTS = [*((name, {}) for name in ARENAS), ("arena/FoodCollector", {"sensor": "camera"})]


def at_random(world, seed=0):
    return {name: RandomPlayer(name, spec, np.random.default_rng(seed)) for name, spec in world.specs.items()}


def play(world, tick, ticks):
    players, trackers, history = at_random(world), {}, []
    for _ in range(ticks):
        turns = {name: trackers.setdefault(name, EpisodeTracker()).observe(steps).turn for name, steps in tick.items()}
        tick = world.step({name: players[name].act(turn) for name, turn in turns.items() if len(turn.rows)})
        history.append({name: [steps.ended.to_state(), steps.deciding.to_state()] for name, steps in tick.items()})
    return tick, history


@pytest.mark.parametrize("name", sorted(ARENAS.keys() - {"arena/Crawler", *CONTESTS}))
def test_the_scripted_player_does_far_better_than_chance(name):
    world = make_arena(name, 50)
    scripted = evaluate_players(
        world, {each: ScriptedPlayer(each, spec, world) for each, spec in world.specs.items()}, episodes=50, seed=0
    )
    chance = evaluate_players(world, at_random(world), episodes=50, seed=0)
    for behavior, result in scripted.items():
        assert result.success_rate is None or result.success_rate >= (0.75 if "Cooperative" in name else 0.85)
        assert result.total_return > chance[behavior].total_return + max(chance[behavior].std_return, 0.3)


@pytest.mark.parametrize("name", CONTESTS)
def test_the_scripted_player_beats_chance_from_either_side(name, cli):
    match = json.loads(cli("eval", name, "--against", "random", "--episodes", 40, "--json").out)["match"]
    assert match["games"] == 40 and [each["win_rate"] >= 0.9 for each in match["seats"].values()] == [True, True]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_each_has_saved_state_parameters_a_picture_and_a_preset(name, settings):
    world, other = make_arena(name, 5, settings), make_arena(name, 5, settings)
    world.task.limit = other.task.limit = 20
    tick, _ = play(world, world.reset(0), 33)
    assert other.restore(unpack(pack(world.state()))) and not make_arena(name, 4, settings).restore(world.state())
    np.testing.assert_equal(play(world, tick, 30)[1], play(other, tick, 30)[1])
    image, seconds = world.picture()
    assert image.shape == (320, 480, 3) and len(np.unique(image.reshape(-1, 3), axis=0)) > 20 and seconds > 0
    assert name in {env for env, _ in presets()} and world.task.parameters


@pytest.mark.parametrize("name", ARENAS)
def test_every_parameter_has_an_effect(name):
    def course(parameters):
        world = make_arena(name, 24)
        world.set_parameters(parameters)
        return pack({"ticks": play(world, world.reset(0), 60)[1]})

    usual = course({})
    for key, (default, low, high) in make_arena(name, 1).task.parameters.items():
        other = high if default * 2 <= high < 99 else default + 1 if default == low else (default + low) / 2 - 0.01
        other = low if key == "most_pushers" else other  # Chance never brings two together.
        assert course({key: Sampler("constant", (other,))}) != usual, key


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_each_trains_through_the_wire_as_it_would_directly(name, settings, cli):
    Path("c.yaml").write_text(
        "default_settings: {trainer_type: ppo, max_steps: 150, time_horizon: 8, summary_freq: 100,"
        " hyperparameters: {batch_size: 16, buffer_size: 32, num_epoch: 1}, network_settings: {hidden_units: 8}}"
    )
    world = make_arena(name, 2 if "Food" in name or make_arena(name, 1).task.teams else 8, settings)
    with editor(lambda port: play_for_trainer(lambda _: world, port, patience=60)) as port:
        cli("train", "c.yaml", "--editor-port", port, "--seed", 1)
    for behavior, spec in world.specs.items():
        received = gambol.load("results/ppo", behavior=behavior).spec
        assert (received.sensors, received.actions) == (spec.sensors, spec.actions)
    assert any("Losses/Value Loss" in row for row in metrics("results/ppo"))


def test_rays_have_unitys_layout():
    # Ahead: a disc whose near side is 2 away. Right: nothing within 10. Left: a wall 4 away.
    things = [
        Discs(np.array([[[3.0, 0], [0, 0], [6, 0]]]), 1.0, np.array([0, 1, 1])),
        Boxes(np.array([[0.0, -10]]), np.array([20, 14]), 2),
    ]
    seen = Rays(1, 90, 10, tags=3).cast(np.zeros((1, 2)), np.array([math.pi / 2]), things)
    np.testing.assert_allclose(seen.reshape(3, 5), [[1, 0, 0, 0, 0.2], [0, 0, 0, 1, 1], [0, 0, 1, 0, 0.4]], atol=1e-5)


def test_a_fan_may_be_a_single_ray():
    seen = Rays(0, 90, 10, tags=1).cast(np.zeros((1, 2)), np.zeros(1), [Discs(np.array([[[0, 3.0]]]), 1.0, 0)])
    np.testing.assert_allclose(seen, [[1, 0, 0.2]], atol=1e-5)


def test_a_picture_from_straight_above_has_x_to_the_right_and_z_up():
    canvas = Canvas(eye=(0, 20, 0), target=(0, 0, 0))
    canvas.patch((2, 2), (1, 1), (255, 0, 0))
    rows, columns = np.nonzero(canvas.finish()[..., 1] == 0)
    # A unit is 1.5 * 320 / 20 = 24 pixels, and the middle is at row 160 and column 240.
    assert (rows.mean(), columns.mean()) == pytest.approx((160 - 48, 240 + 48), abs=1)


def test_a_block_is_pushed_until_the_wall_stops_it_and_then_stops_the_pusher():
    places, blocks = bodies.shove(
        np.array([[0, -1.0], [0, 3]]), 0.5, np.array([[0.2, 0], [0.2, 3.9]]), np.ones(2), np.full(2, 5.0)
    )
    np.testing.assert_allclose([places, blocks], [[[0, -1], [0, 2.5]], [[0.2, 0.5], [0.2, 4]]])
    np.testing.assert_allclose(
        bodies.apart(np.array([[0, 0], [0.6, 0], [9, 9]]), 0.5), [[-0.2, 0], [0.2, 0], [0, 0]], atol=1e-6
    )


def test_bouncers_decide_at_different_times():
    world = make_arena("arena/Bouncer", 16)
    counts = {len(tick["Bouncer"][1]["ids"]) for tick in play(world, world.reset(0), 50)[1]}
    assert len(counts) > 2 and max(counts) < 16


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_one_with_a_single_agent_is_a_gymnasium_environment():
    check_env(gymnasium.make("arena/Ball").unwrapped, skip_render_check=True)
    env = gymnasium.make("arena/Ball", gravity=4, render_mode="rgb_array")
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.zeros(2, np.float32))
    assert (observation[3], observation[6], reward) == pytest.approx((4 - 4 * 0.1**2 / 2, -0.4, 0.1))
    assert env.render().shape == (320, 480, 3)


def test_repeated_actions_keep_every_reward_and_ask_once_in_so_many():
    crowd, tracker, rng, returns, lengths = Crowd(), EpisodeTracker(), np.random.default_rng(0), [], 0
    world = ActionRepeat(crowd, 3)
    tick = world.reset(0)
    for _ in range(200):
        ended, deciding, *_ = tracker.observe(tick.get("a", Steps(Rows.empty(SPEC), Rows.empty(SPEC))))
        returns += ended.returns.tolist() if ended else []
        lengths += len(deciding)
        last = list(crowd.returns["a"])
        actions = Actions(rng.random((len(deciding), 1), np.float32), np.zeros((len(deciding), 1), np.int64))
        tick = world.step({"a": actions} if len(deciding) else {})
    assert returns == last
    uses = np.unique([action for _, action, *_ in crowd.truth["a"]], return_counts=True)[1]
    assert uses.max() == 3 and uses.mean() > 2 and len(uses) <= lengths


def test_an_action_that_becomes_forbidden_is_not_repeated():
    assert gambol.train({}, env="support.envs:Masked", steps=300, settings={"env.action_repeat": 4}).steps == 300


@pytest.mark.parametrize("subject", ["arena/WallJump", "results/r"])
def test_eval_films_and_shows_scripted_players_and_gymnasium_runs(subject, cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    gambol.train(env="CartPole-v1", run_id="r", stop_at=0)
    result = cli("eval", subject, "--episodes", 2, "--video", "out.gif", "--seconds", 1, "--watch", "--json")
    assert all(each["episodes"] == 2 for each in json.loads(result.out)["behaviors"].values())
    with Image.open("out.gif") as film:
        assert (
            sum(film.seek(frame) or film.info["duration"] for frame in range(film.n_frames)) == 1000
            and film.n_frames > 5
        )
    cli("eval", subject, "--episodes", 1, "--video", "out.mp4", "--seconds", 1)
    assert Path("out.mp4").read_bytes()[4:8] == b"ftyp"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["arena/Ball", "--video", "out.avi"], ".gif or an .mp4"),
        (["arena/Ball", "--video", "out.gif", "--seconds", 9999], "up to 300 seconds"),
        (["arena/Crawler"], "no scripted player"),
        (["arena/Ball", "--set", "env.kwargs.gravty=2"], "Did you mean 'gravity'?"),
        (["arena/Ball", "--set", "env.kwargs.gravity=-2"], "must be a number from"),
        (["support.envs:Steady", "--random", "--video", "out.gif"], "render_mode"),
    ],
)
def test_eval_refuses_what_it_cannot_do(arguments, message, cli):
    assert message in cli("eval", *arguments, code=2).err


class Careless(Task):
    """It has a view, a plain counter and an array that comes late, and it hands out its own buffer."""

    behaviors: ClassVar = {"C": BehaviorSpec((SensorSpec("x", (2,)),), ActionSpec.unit(1))}
    limit = 7

    def __init__(self, areas, fault=None):
        self.body, self.time, self.fault = np.zeros((areas, 2)), 0, fault
        self.speed = self.body[:, 1]

    def begin(self, areas, rng):
        self.late = rng.random(3)

    def advance(self, actions, rng):
        self.time += 1
        self.speed += actions.continuous[:, 0] * self.time + self.late[0]
        ready = np.zeros(len(self.body), bool) if self.fault == "wait" else None
        return Outcome(self.speed / 100, False, ready=ready, statistics={"speed": self.speed})

    def observe(self, areas):
        return (self.body[areas],) if self.fault != "raise" else self.missing


def test_a_users_own_arena_resumes_exactly_and_reports_statistics():
    options = {"env": Careless, "num_envs": 2, "steps": 200, "seed": 0, "settings": QUICK}
    whole = gambol.train(run_id="whole", **options)
    gambol.train(run_id="cut", stop_at=90, **options)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True, **options).path)
    assert "Info/speed/final" in metrics(whole.path)[-1]


@pytest.mark.parametrize(("fault", "message"), [("raise", "raised AttributeError"), ("wait", "was `ready`")])
def test_its_faults_are_named(fault, message):
    with pytest.raises(gambol.GambolError, match=message):
        gambol.train(env=Careless, num_envs=1, settings={"env.kwargs.fault": fault})


def test_a_parameter_may_be_set_to_a_negative_bound_and_no_further():
    class Windy(Careless):
        parameters: ClassVar = {"wind": Parameter(-2, low=-3, high=-1)}

    for bound in (-3, -1):
        world = Arena("Windy", Windy, 1, {"wind": bound})
        world.reset(0)
        assert world.task.values["wind"].tolist() == [bound]
    for outside in (-3.001, -0.999, -math.inf, math.nan):
        with pytest.raises(gambol.InputError, match="from -3 to -1"):
            Arena("Windy", Windy, 1, {"wind": outside})


def test_no_run_up_gets_through_the_tall_wall():
    task, rng, areas = WallJump(64), np.random.default_rng(0), np.arange(64)
    task.values = dict.fromkeys(task.parameters, np.full(64, 8.0))
    task.begin(areas, rng)
    for _ in range(60):
        assert not task.advance(choosing(areas * 0 + 1, areas * 0, areas % 3, areas * 0), rng).success.any()
