"""No learner setting is accepted and then ignored, and those that count steps count them rightly."""

import numpy as np
import pytest
import torch

from gambol.config.algorithms import family_of
from gambol.networks.optimizer import Optimizer

from support.learners import build, spec_of, train_on_noise

ON_POLICY = {"learner.buffer_size": 24, "learner.batch_size": 12, "learner.epochs": 2, "learner.clip_range": 0.05}
OFF_POLICY = {"learner.buffer_size": 200, "learner.batch_size": 8, "learner.warmup_steps": 18}
OFF_POLICY |= {"learner.steps_per_update": 6}
COMMON = {"network.hidden": [8], "learner.learning_rate": 0.02, "learner.learning_rate_end": 0.01}
BASES = {
    "ppo": (spec_of(2, (3,)), ON_POLICY | {"learner.entropy_weight": 0.1, "network.sigma": "gsde"}),
    "poca": (spec_of(2), ON_POLICY),
    "trpo": (spec_of(2), {"learner.buffer_size": 24, "learner.batch_size": 12, "learner.epochs": 2}),
    "sac": (
        spec_of(2, (3,)),
        OFF_POLICY | {"network.sigma": "gsde", "learner.action_noise": "gaussian", "learner.target_noise": 0.3},
    ),
    "tqc": (spec_of(2), OFF_POLICY | {"network.quantiles": 4, "network.layer_norm": True}),
    "dqn": (spec_of(0, (3,)), OFF_POLICY | {"learner.target_every": 3, "learner.epsilon_share": 0.9}),
    "ars": (spec_of(2), {"learner.directions": 2}),
}
CHANGES = {
    "ppo": {
        "learning_rate": 0.01, "learning_rate_end": 0, "schedule": "cosine", "buffer_size": 30, "batch_size": 8,
        "epochs": 1, "gae_lambda": 0.5, "time_horizon": 3, "max_gradient_norm": None, "normalize_advantages": "none",
        "gsde_redraw_every": 2, "optimizer": {"name": "rmsprop"}, "clip_range": 0.3, "clip_range_end": 0,
        "entropy_weight": 0, "entropy_weight_end": 0, "value_weight": 2, "value_clip_range": 0.01, "target_kl": 1e-6,
        "ratio": "separate", "entropy": "mean",
    },
    "trpo": {"max_kl": 0.1, "conjugate_steps": 1, "damping": 5, "subsample": 2},
    "poca": {"baseline_weight": 2, "clip_baseline": True, "share_rewards": False},
    "sac": {
        "learning_rate_end": 0, "buffer_size": 40, "batch_size": 6, "warmup_steps": 30, "warmup_actions": "policy",
        "steps_per_update": 3, "train_every": 18, "n_steps": 3, "max_gradient_norm": 0.01, "optimizer": {"epsilon": 1},
        "critic_learning_rate": 0.001, "tau": 0.5, "target_every": 4, "policy_delay": 2, "actor_value": "mean",
        "initial_temperature": 0.1, "learn_temperature": False, "target_entropy": 5, "discrete_entropy": 1,
        "output_penalty": 1, "action_noise": "ou", "action_noise_std": 0.5, "action_noise_std_end": 0,
        "target_noise": 0.1, "target_noise_limit": 0.01, "gsde_redraw_every": 3,
    },
    "tqc": {"dropped_quantiles": 1, "sample_noise": "pink", "longest_repeat": 5, "unit_weights": True},
    "dqn": {
        "learning_rate_end": 0, "max_gradient_norm": 0.01, "tau": 0.1, "target_every": 1, "double": False,
        "epsilon": 0.1, "epsilon_end": 1, "epsilon_share": 0.1, "longest_repeat": 5, "prioritized": True,
    },
    "ars": {
        "learning_rate_end": 0, "directions": 3, "top_directions": 1, "episodes": 2, "alive_bonus_offset": -1,
    },
}  # fmt: skip
# They need a recording, goals, a reward signal, a checkpoint, or rewards that depend on the actions.
ELSEWHERE = {"demo_path", "hindsight", "reward_steps_per_update", "save_replay_buffer", "noise_std", "noise_std_end"}
# One takes the place of the schedule that all of these have, and the others need a step that overshoots.
ELSEWHERE |= {"adaptive_kl", "backtracks", "backtrack_factor"}


def trained(algo, ticks=30, **changes):
    spec, settings = BASES[algo]
    policy, learner = build(algo, spec, COMMON | settings | {f"learner.{key}": each for key, each in changes.items()})
    train_on_noise(policy, learner, ticks)
    return policy, learner


def weights(policy):
    return torch.nn.utils.parameters_to_vector(policy.actor.parameters())


@pytest.mark.parametrize("algo", CHANGES)
def test_each_setting_changes_what_is_learned(algo):
    usual = weights(trained(algo)[0])
    assert usual.equal(weights(trained(algo)[0]))
    assert [key for key, value in CHANGES[algo].items() if usual.equal(weights(trained(algo, **{key: value})[0]))] == []


def test_every_setting_is_covered():
    covered = ELSEWHERE.union(*CHANGES.values())
    assert {key for algo in BASES for key in family_of(algo).model_fields} == covered


def test_the_actor_and_the_temperature_step_once_for_each_policy_delay_critic_steps():
    state = trained("sac", ticks=16, policy_delay=3)[
        1
    ].state()  # Three ticks warm up, and the last is not learned from.
    counts = [
        each["steps"]
        for each in (state["optimizers"]["critic"], state["optimizer"], state["optimizers"]["temperature"])
    ]
    assert counts == [12, 4, 4]


def test_an_update_ends_at_the_first_minibatch_that_is_past_target_kl():
    # Two updates of four minibatches. The first of each still has the old policy.
    assert [trained("ppo", ticks=9, target_kl=kl)[1].state()["optimizer"]["steps"] for kl in (1e9, 1e-9)] == [8, 2]


def test_the_critics_own_rate_follows_the_actors_schedule(monkeypatch):
    rates, step = {}, Optimizer.step

    def noting(self, rate, *others, **options):
        rates.setdefault(self, []).append(rate)
        step(self, rate, *others, **options)

    monkeypatch.setattr(Optimizer, "step", noting)
    spec, settings = BASES["sac"]
    settings = COMMON | settings | {"learner.critic_learning_rate": 0.004, "backend": "torch"}
    train_on_noise(*build("sac", spec, settings), 10)
    critic, actor, temperature = rates.values()
    np.testing.assert_allclose(
        actor, [0.016, 0.015, 0.014, 0.013, 0.012, 0.011]
    )  # From 0.02 to 0.01, from the fifth tick.
    np.testing.assert_allclose(critic, np.array(actor) / 5)
    assert temperature == actor


def test_the_clip_range_and_the_entropy_weight_follow_their_schedules():
    spec, settings = BASES["ppo"]
    settings = COMMON | settings | {"learner.clip_range_end": 0.01, "learner.entropy_weight_end": 0}
    first, second = train_on_noise(*build("ppo", spec, settings), ticks=10)  # At 40% and at 80%.
    assert [each["Policy/Epsilon"] for each in (first, second)] == pytest.approx([0.034, 0.018])
    assert [each["Policy/Beta"] for each in (first, second)] == pytest.approx([0.06, 0.02])
