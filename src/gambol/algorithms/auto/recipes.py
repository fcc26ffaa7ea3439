"""The settings that `auto` gives each learner, sized to a step budget. docs/auto.md says what each part earns."""

from typing import NamedTuple

from gambol.algorithms.auto.facts import Facts
from gambol.algorithms.ppo.fitting import MANY_COPIES, batch_settings, fitted_settings
from gambol.core.types import State

NOVELTY = {
    "strength": 0.01,
    "normalize": True,
    "learning_rate": 1e-3,
    "linear_output": True,
    "network": {"hidden": [64, 32], "normalize": True},
}
# Returns within 1 keep the value's loss from crowding the policy's out of the layers that they share.
SHARED_ENCODER: State = {
    "network": {"shared_critic": True},
    "learner": {"epochs": 3},
    "rewards": {"extrinsic": {"return_limit": 1}},
}

_PACE: tuple[str, ...] = ("learner.steps_per_update",)
_LARGEST_REPLAY = 1_000_000  # Rows.
_REPLAY_VALUES = 250_000_000  # A gigabyte of observations.


class Recipe(NamedTuple):
    """`agents` is how many it would have play at once. `summary` says what some `section.key` settings amount to."""

    settings: State
    agents: int
    summary: dict[str, tuple[str, ...]]


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _inputs(facts: Facts) -> int:
    return sum(sensor.size for sensor in facts.spec.sensors)


def _replay_size(facts: Facts) -> int:
    return min(_LARGEST_REPLAY, _REPLAY_VALUES // max(_inputs(facts), 1))


def _pace(steps_per_update: float) -> str:
    if steps_per_update == 1:
        return "an update at each step"
    if steps_per_update < 1:
        return f"{1 / steps_per_update:.3g} updates at each step"
    return f"an update every {steps_per_update:g} steps"


def soft_actor_critic(facts: Facts, steps: int) -> Recipe:
    """After XQC (Palenicek et al. 2025), with networks that a CPU can afford."""
    actions = facts.spec.actions
    steps_per_update = round(_within(steps / 100_000, 0.5, 8), 1)
    network = {
        "hidden": [128, 128],
        "layer_norm": True,
        "critic_form": "batch_norm",
        "bins": 51 if len(actions.branches) <= 1 else 1,
    }
    learner = {
        "buffer_size": _replay_size(facts),
        "batch_size": 128,
        "steps_per_update": steps_per_update,
        "train_every": max(round(4 * steps_per_update), 1),
        "warmup_steps": int(_within(steps / 20, 1, 5000)),
        "learning_rate": 1e-3,
        "learning_rate_end": 2e-4,
        "tau": 0.01,
        "policy_delay": 2,
        "unit_weights": True,
        "initial_temperature": 0.01,
        "target_entropy": -actions.continuous / 2,
    }
    settings = {
        "network": network,
        "learner": learner,
        "rewards": {"extrinsic": {"normalize": True, "return_limit": 5}},
    }
    critics = "normalised categorical critics" if network["bins"] != 1 else "normalised critics"
    summary = {critics: ("network.critic_form", "network.bins"), _pace(steps_per_update): _PACE}
    # With returns of one step and few updates, a body that can fall settles for standing still.
    if facts.has_ends and steps_per_update > 1 and not facts.has_goals:
        learner["n_steps"] = 3
        summary["returns of three steps, because episodes can end and updates are few"] = ("learner.n_steps",)
    return Recipe(settings, 1, summary)


def far_ranging(steps: int) -> State:
    """SAC's `learner` settings for sparse rewards. Where they are dense, these lead to bad habits."""
    return {"warmup_steps": int(_within(steps / 4, 1, 50_000)), "longest_repeat": 100, "sample_noise": "pink"}


def q_learning(facts: Facts, steps: int) -> Recipe:
    """Double DQN with PQN's normalised layers (Gallici et al. 2025) and its many copies of the task."""
    steps_per_update = round(_within(steps / 75_000, 1, 16))
    agents = int(_within(2 * steps_per_update, 4, 32))
    network = {"hidden": [128, 128], "layer_norm": True, "dueling": True}
    learner = {
        "buffer_size": _replay_size(facts),
        "batch_size": 128,
        "steps_per_update": steps_per_update,
        "train_every": 8 * steps_per_update,
        "warmup_steps": int(_within(steps / 50, 1, 5000)),
        "n_steps": 3,
        "learning_rate": 1e-3,
        "learning_rate_end": 0,
        "tau": 1.0,
        "target_every": 100,
        "longest_repeat": 100,
        "epsilon_share": 0.2,
        "epsilon_end": 0.01,
    }
    settings = {
        "network": network,
        "learner": learner,
        "rewards": {"extrinsic": {"normalize": True, "return_limit": 5}},
    }
    summary = {
        "normalised layers": ("network.layer_norm",),
        "random actions that last": ("learner.longest_repeat",),
        _pace(steps_per_update): _PACE,
    }
    return Recipe(settings, agents, summary)


def policy_gradient(facts: Facts, steps: int) -> Recipe:
    """For PPO and POCA."""
    if facts.agents >= MANY_COPIES and not facts.has_groups:
        settings = batch_settings(facts.agents)
        pace = f"an update every {settings['learner']['buffer_size']:,} steps"
        return Recipe(
            settings, 1, {pace: ("learner.buffer_size",), "a rate that follows the KL": ("learner.adaptive_kl",)}
        )
    settings = fitted_settings(steps)
    learner = settings["learner"]
    learner |= {"epochs": 6, "learning_rate": 1.5e-3}
    network: State = {"hidden": [64, 64] if _inputs(facts) <= 32 else [128, 64]}
    if facts.spec.actions.continuous:
        network["log_std_init"] = -0.5
    if facts.spec.actions.branches:
        learner |= {"entropy_weight": 0.01, "entropy_weight_end": 0}
    summary: dict[str, tuple[str, ...]] = {
        f"an update every {learner['buffer_size']:,} steps": ("learner.buffer_size",),
        "a learning rate that falls to 0": ("learner.learning_rate_end",),
    }
    return Recipe(settings | {"network": network}, int(_within(learner["buffer_size"] / 128, 8, 32)), summary)


BY_ALGORITHM = {"sac": soft_actor_critic, "dqn": q_learning, "ppo": policy_gradient, "poca": policy_gradient}


def self_play(steps: int) -> State:
    """Twenty snapshots in all."""
    between = max(steps // 20, 1)
    return {"save_steps": between, "team_change": 2 * between, "swap_steps": max(between // 5, 1)}
