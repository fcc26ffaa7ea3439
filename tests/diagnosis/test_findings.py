"""Each rule, on a scripted player's steps: it names the planted mistake, and leaves the sound task alone."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from gambol.buffers.episodes import EpisodeTracker
from gambol.config.network import NetworkConfig
from gambol.config.schema import Config, FindingCode
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.world import Statistic
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.finding import Case, Setup
from gambol.diagnosis.history import History, Totals
from gambol.diagnosis.recorder import Recorder
from gambol.diagnosis.rules import RULES, findings_of
from gambol.diagnosis.rules.observations import closest_alignment
from gambol.diagnosis.window import block_means
from gambol.policy.policy import Decision, Policy

AGENTS = 40
SPEC = BehaviorSpec((SensorSpec("Body", (4,)),), ActionSpec.unit(2, (3,)))


def setup(**changes):
    return Setup.of(Config(steps=10_000).to_data(), "A", engine=None, lessons_remain=False)._replace(**changes)


def codes(evidence, *, is_over=True, **changes):
    found = findings_of(Case("A", setup(**changes), evidence, is_over))
    return {each.code: each for each in found}


def mistakes(evidence, **changes):
    return {code: each for code, each in codes(evidence, **changes).items() if each.is_mistake}


def move(state, actions, rng):
    return 0.8 * state + np.column_stack([actions.continuous, actions.discrete, rng.standard_normal(AGENTS)])


def record(*, move=move, pay=lambda state, ages: state[:, 0], limit=25, ticks=150, see=lambda state: state, stick=0.0):
    """Random actions, which `stick` makes persist, in a world whose episodes all meet a time limit."""
    rng, tracker = np.random.default_rng(0), EpisodeTracker()
    recorder = Recorder(Policy("A", SPEC, NetworkConfig(hidden=())))
    state, ages, noise = rng.standard_normal((AGENTS, 4)), np.zeros(AGENTS), np.zeros((AGENTS, 2))

    def rows():
        seen, paid = (see(state).astype(np.float32),), np.asarray(pay(state, ages), np.float32) * np.ones(AGENTS, "f")
        return Rows(np.arange(AGENTS), seen, paid, np.ones(AGENTS, bool))

    for _ in range(ticks):
        ended = Rows.empty(SPEC)
        if ages[0] == limit:
            ended, state, ages = rows(), rng.standard_normal((AGENTS, 4)), np.zeros(AGENTS)
        tick = tracker.observe(Steps(ended, rows()))
        if tick.ended:
            recorder.observe(tick.ended)
        noise = stick * noise + np.sqrt(1 - stick**2) * rng.standard_normal((AGENTS, 2))
        continuous = np.tanh(noise + 0.5 * np.tanh(state[:, 2:])).astype(np.float32)  # It follows the state too.
        actions = Actions(continuous, rng.integers(3, size=(AGENTS, 1)))
        recorder.record(tick.turn, Decision(actions), None)
        state, ages = move(state, actions, rng), ages + 1
    return recorder.evidence_so_far(int(ages[0]), None)


def test_a_sound_task_draws_no_mistake():
    assert not mistakes(record())


@pytest.mark.parametrize(
    ("planted", "settings", "code", "evidence"),
    [
        ({"pay": lambda *_: 0}, {}, "no-reward", {"episode_return": 0}),
        ({"pay": lambda *_: -1}, {}, "no-reward", {"episode_return": -25}),
        ({"see": lambda state: np.insert(state[:, :3], 1, 7, 1)}, {}, "constant-observation", {"slots": [1], "values": [7]}),
        ({"see": lambda state: state + np.array([0, 0, 0, 4000])}, {}, "unscaled-observation", {"sensor": "Body", "slots": [3]}),
        ({"limit": None, "ticks": 260}, {}, "episodes-never-end", {"oldest_episode": 260}),
        ({"limit": 1}, {}, "one-step-episodes", {"share": 1}),
        ({"pay": lambda state, _: 1000 * np.sign(state[:, 0])}, {}, "huge-reward", {"largest_reward": 1000}),
        ({"pay": lambda state, ages: (ages == 25) * state[:, 0]}, {"gamma": 0.5}, "short-horizon", {"delay": 25}),
    ],
)  # fmt: skip
def test_a_planted_mistake_is_named_with_its_numbers(planted, settings, code, evidence):
    found = mistakes(record(**planted), **settings)
    assert list(found) == [code]
    assert {key: found[code].evidence[key] for key in evidence} == evidence
    assert not mistakes(record(**planted), **settings, ignored=[code])


def test_what_the_settings_make_harmless_is_no_mistake():
    evidence = record(see=lambda state: 1000 * state, pay=lambda state, _: 1000 * state[:, 0])
    assert list(mistakes(evidence)) == ["unscaled-observation", "huge-reward"]
    assert not mistakes(evidence, normalizes=True, values_are_raw=False)
    assert not mistakes(record(pay=lambda *_: 1), began_trained=True)  # It may simply be perfect.


def test_a_slot_beside_others_that_seldom_change_may_only_be_rarer():
    def contacts(state):
        return np.column_stack([state[:, :2], state[:, 2] + 2 * (state[:, 3] > 4), 0 * state[:, 3]])

    def rare(state):
        return np.column_stack([state[:, 0] + state[:, 2], state[:, 1], state[:, 3] > 4, 0 * state[:, 3]])

    assert list(mistakes(record(see=contacts))) == ["constant-observation"]
    assert not mistakes(record(see=rare))


def test_a_height_on_level_ground_is_excused_in_a_run_that_learns():
    def level(state):
        return np.column_stack([state[:, 3], np.full(AGENTS, 0.5), state[::-1, 3], state[:, :3].sum(axis=1)])

    evidence = record(see=level)
    assert list(mistakes(evidence)) == ["constant-observation"]
    evidence.history = curve([0, 1]).history
    assert not mistakes(evidence)


def test_a_run_that_goes_on_is_given_time():
    evidence = record(pay=lambda *_: 0)
    assert not mistakes(evidence, is_over=False)


@pytest.mark.parametrize("stick", [0.0, 0.9])
def test_an_action_that_nothing_reads_is_named_though_it_follows_the_state(stick):
    def ignoring(state, actions, rng):
        return move(state, Actions(actions.continuous * [1, 0] + rng.random((AGENTS, 2)), actions.discrete), rng)

    (finding,) = mistakes(record(move=ignoring, stick=stick, ticks=400)).values()
    assert (finding.evidence["continuous_actions"], finding.evidence["branches"]) == ([1], [])
    assert "continuous action 1" in finding.advice


def _late(state, actions, rng):
    """The branch reaches slot 2 only through slot 3, which is hidden."""
    return np.column_stack([actions.continuous, 0.5 * state[:, 2] + state[:, 3], actions.discrete])


def _by_cue(state, actions, rng):
    """The branch is a right or a wrong answer to the sign of slot 2, and only the reward tells."""
    answer = (actions.discrete[:, 0] - 1) * np.sign(state[:, 2])
    return np.column_stack([actions.continuous, rng.standard_normal(AGENTS), answer])


def _seldom(state, actions, rng):
    hit = (actions.discrete[:, 0] == 2) & (rng.random(AGENTS) < 0.05)
    return np.column_stack([actions.continuous, rng.standard_normal(AGENTS), hit])


@pytest.mark.parametrize("world", [_late, _by_cue, _seldom])
def test_an_effect_that_is_late_or_conditional_or_rare_is_still_an_effect(world):
    pay = (lambda state, _: state[:, 0]) if world is _late else (lambda state, _: state[:, 3])
    assert record(move=world, pay=pay, see=lambda state: state[:, [0, 1, 2, 2]]).effects.proven.all()


def curve(returns, lengths=50.0, std=0.1, **per_episode):
    """Forty periods of 50 episodes. A value is a constant, or the points that a line passes through."""
    evidence = Evidence.blank(SPEC)
    evidence.rewards.lowest_return, evidence.rewards.highest_return, evidence.rewards.largest = -1, 1, 1
    for place in np.linspace(0, 1, 40):
        columns = {"returns": returns, "lengths": lengths, **per_episode}
        means = {
            name: np.interp(place, np.linspace(0, 1, np.size(each)), np.ravel(each)) for name, each in columns.items()
        }
        means["squared_returns"] = means["returns"] ** 2 + std**2
        evidence.history.add(
            Totals(steps=1000, ended=50, episodes=50, **{name: 50 * each for name, each in means.items()})
        )
    return evidence


def test_a_plateau_at_nearly_full_success_is_called_done():
    assert "succeeds in 98% of episodes" in codes(curve(3, judged=1, successes=0.98))["plateau"].advice


FALLING = {"returns": [-50, -10, -10, -10], "lengths": [50, 10, 10, 10]}
CURVES = {
    "learned": (curve([0, 1, 1, 1]), ["plateau"]),
    "cut off": (curve([0, 1]), ["still-improving"]),
    "forgot": (curve([0, 1, 1, 1, 1, 0.1, 0.1]), ["return-collapsed"]),
    "forgot a game of wins and losses": (curve([0.7, 1.5, 1.5, 0, 0], std=1), ["return-collapsed"]),
    "cut off, through noise": (curve([0, 0.3], std=1), ["still-improving"]),
    "gaining a trifle": (curve([100, 101], std=0.01), []),
    "dying": (curve(**FALLING, terminations=1, last_rewards=-1), ["rewarded-for-dying", "plateau"]),
    "racing, which chance seldom wins": (curve(**FALLING, terminations=[0, 1, 1], last_rewards=[0, -1, -1]), ["plateau"]),
    "racing, to an end that is free and far": (curve([-400, -90, -90, -90], [400, 90, 90, 90], terminations=1), ["plateau"]),
    "racing, with success": (curve(**FALLING, terminations=1, judged=1, successes=[0.5, 1, 1]), ["plateau"]),
    "farming": (curve([0, 5, 5, 5], judged=1, successes=0.1), ["reward-without-success", "plateau"]),
    "farming, unreported": (curve([0, 5, 5, 5], bonus_ends=[0.3, 0, 0]), ["reward-without-success", "plateau"]),
    "shaping that works": (curve([0, 5, 5, 5], judged=1, successes=[0, 0, 0.9]), ["plateau"]),
    "wrong sign": (
        curve(0, std=1, judged=1, successes=0.3, successful_episodes=0.3, successful_returns=-0.3),
        ["success-pays-less", "plateau"],
    ),
    "stuck": (curve(0, measured=1, randomness=[1, 0, 0, 0]), ["entropy-collapsed", "plateau"]),
    "sure and right": (curve([0, 1, 1, 1], measured=1, randomness=[1, 0, 0, 0]), ["plateau"]),
}  # fmt: skip


@pytest.mark.parametrize("name", CURVES)
def test_curves(name):
    evidence, expected = CURVES[name]
    assert list(codes(evidence)) == expected


def test_equal_returns_are_no_mistake_if_the_agent_lives_longer():
    surviving, stuck = curve(-1, [16, 800], std=0), curve(-1, 16, std=0)
    for each in (surviving, stuck):
        each.rewards.lowest_return = each.rewards.highest_return = -1
    assert (list(codes(surviving)), list(codes(stuck))) == ([], ["no-reward", "plateau"])


def test_self_play_goes_by_the_rating_and_a_new_lesson_starts_the_comparison_again():
    assert list(codes(curve(0, rated=1, ratings=[1200, 1600]), self_play=True)) == ["still-improving"]
    evidence = curve([0, 1, 1, 1, 1, 0.1, 0.1])
    evidence.task_began = 33
    assert not mistakes(evidence)


def test_a_stall_needs_enough_steps_and_enough_episodes():
    history = curve([0, 1, 1, 1]).history
    assert [history.has_stalled(steps) for steps in (10_000, 26_000, 40_000)] == [True, False, False]
    assert not History(np.array([Totals(steps=1000)] * 40)).has_stalled(4000)


def test_advice_is_in_the_users_own_words():
    evidence = record(see=lambda state: 1000 * state)
    assert "`network.normalize`" in mistakes(evidence)["unscaled-observation"].advice
    advice = mistakes(evidence, mlagents_file=True, engine="unity")["unscaled-observation"].advice
    assert "`network_settings.normalize`" in advice
    assert "localPosition" in advice


def test_a_games_own_statistic_of_success_counts():
    recorder = Recorder(Policy("A", SPEC, NetworkConfig(hidden=())))
    for name, value in (("Goal/Success", 1), ("Win", 0), ("Swing", 1), ("Success Time", 12)):
        recorder.add_statistic(Statistic(name, value, "mean"))
    assert recorder.state()["episodes"]["reported"] == [2, 1]


def test_pooling_and_alignment_by_hand():
    means = block_means(np.arange(32, dtype=np.uint8).reshape(1, 1, 2, 16))
    assert means[0, 0, :, :2].tolist() == [[0.5, 2.5], [16.5, 18.5]]
    columns, cost = closest_alignment(np.array([[5.0, 1, 0, 9], [9, 0, 9, 2]]))
    assert (columns.tolist(), cost) == ([2, 3], 2)


def test_every_code_has_a_rule_and_a_section_of_the_manual():
    known = sorted(get_args(FindingCode))
    assert sorted(rule.__name__.replace("_", "-") for rule in RULES) == known
    manual = (Path(__file__).parents[2] / "docs/not-learning.md").read_text("utf-8")
    assert sorted(re.findall(r"^### `?([a-z-]+)`?$", manual, re.MULTILINE)) == known
