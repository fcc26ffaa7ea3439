"""From the facts about a behaviour to its settings, with the reason for each. These are pure functions."""

import math
from typing import Any, NamedTuple

from gambol.algorithms.auto import recipes
from gambol.algorithms.auto.facts import Facts
from gambol.algorithms.auto.settings import CANDIDATES
from gambol.algorithms.ppo.fitting import fitted_settings
from gambol.config.algorithms import family_of
from gambol.config.fields import merged
from gambol.config.precedence import by_key, giving_way
from gambol.core.specs import SensorSpec
from gambol.core.types import State
from gambol.layers.images import design_for

_MANY_AGENTS = 8
_AMPLE_STEPS = 300_000
_ENOUGH_FOR_NOVELTY = 100_000  # Steps. With fewer, the probe was too short to show that nothing pays.
_HORIZONS_IN_AN_EPISODE = 5
_SHORTEST_HORIZON, _LONGEST_HORIZON = 20, 100


class Choice(NamedTuple):
    """`settings` are a behaviour's, and `env` those of the run.

    Each reason completes "It chose", and has the dotted keys of the settings that it speaks of.
    """

    settings: State
    env: State
    reasons: dict[str, tuple[str, ...]]


def choose(facts: Facts, stated: State) -> Choice:
    """`stated` holds the behaviour's settings as the user gave them. They bear on the choice, and are not in it."""
    steps = stated["steps"]
    algo, why = _algorithm(facts, stated)
    recipe = {"sac": recipes.actor_critic, "dqn": recipes.q_learning}.get(algo, recipes.policy_gradient)(facts, steps)
    choice = Choice({"algo": algo, **recipe.settings}, {}, {f"{algo}, because {why}": (), **recipe.summary})
    if facts.can_be_copied and recipe.agents > facts.agents:
        copies = math.ceil(recipe.agents / facts.agents)
        choice = _with(choice, f"{copies} copies of the task, which share the cost of a tick", env={"num_envs": copies})
    choice = _with_discount(choice, facts)
    choice = _with_inputs(choice, facts)
    if algo in ("ppo", "poca") and any(map(_is_picture, facts.spec.sensors)):
        choice = _with_pictures(choice)
    choice = _with_extras(choice, facts, stated)
    settings = giving_way(_following(choice.settings, stated["learner"]), stated | {"algo": algo})
    return Choice(settings, choice.env, _reasons_that_hold(choice, merged(settings, stated)))


def _following(settings: State, own: State) -> State:
    """With the `learner` settings adjusted that were chosen to go with one of the user's `own`."""
    learner = dict(settings["learner"])
    if isinstance(own.get("learning_rate"), float):
        learner["learning_rate_end"] *= own["learning_rate"] / learner["learning_rate"]
    if "epochs" in learner and own.keys() & {"buffer_size", "batch_size"}:
        del learner["buffer_size"], learner["batch_size"]
    return settings | {"learner": learner}


def _reasons_that_hold(choice: Choice, final: State) -> dict[str, tuple[str, ...]]:
    """Those whose settings are still as chosen."""
    chosen, kept = by_key(choice.settings), by_key(final)
    return {text: keys for text, keys in choice.reasons.items() if all(kept.get(key) == chosen[key] for key in keys)}


def for_unseen(steps: int) -> Choice:
    """For a behaviour that did not appear in the probe."""
    settings = {"algo": "ppo", **fitted_settings(steps)}
    return Choice(settings, {}, {"ppo, because it takes any observations and actions": ()})


def _with(choice: Choice, reason: str, env: State | None = None, **settings: Any) -> Choice:
    keys = tuple(key for key, value in by_key(settings).items() if value != {})
    return Choice(merged(choice.settings, settings), choice.env | (env or {}), choice.reasons | {reason: keys})


def _algorithm(facts: Facts, stated: State) -> tuple[str, str]:
    """The best for the task, unless only another has the `learner` keys that are stated."""
    best, why = _best_algorithm(facts, stated)
    keys = stated["learner"].keys()
    if foreign := sorted(keys - family_of(best).model_fields.keys()):
        for algo in CANDIDATES:
            if keys <= family_of(algo).model_fields.keys() and not (algo == "dqn" and facts.spec.actions.continuous):
                return algo, f"learner.{foreign[0]} is set"
    return best, why


def _best_algorithm(facts: Facts, stated: State) -> tuple[str, str]:
    if facts.has_groups:
        return "poca", "agents share their group's reward"
    actions = facts.spec.actions
    with_replay = "sac" if actions.continuous else "dqn"
    if why := _against_replay(facts, stated):
        return "ppo", why
    kind = "continuous" if actions.continuous else "discrete"
    return with_replay, f"a replay makes the most of {stated['steps']:,} steps, and the actions are {kind}"


def _against_replay(facts: Facts, stated: State) -> str | None:
    if not facts.spec.actions.is_bounded:
        return "the actions have no bounds"
    if facts.teams > 1 or stated.get("self_play") is not None:
        return "opponents change, so old experience misleads"
    if facts.has_other_teams:
        return "another team's behaviour changes too, so old experience misleads"
    if stated["network"].get("memory") is not None:
        return "a memory goes stale in a replay"
    if stated["cloning"] or any(each is not None for name, each in stated["rewards"].items() if name != "extrinsic"):
        return "it learns from demonstrations or from a signal of its own"
    if facts.has_goals:
        return None
    if any(map(_needs_encoder, facts.spec.sensors)):
        return "images and entities are costly to go over many times"
    if len(facts.spec.actions.branches) > 1:
        return "it suits several discrete branches best"
    if _wants_novelty(facts, stated["steps"]):
        return "a novelty bonus goes stale in a replay"
    if facts.agents >= _MANY_AGENTS and stated["steps"] >= _AMPLE_STEPS:
        return f"{facts.agents} agents gather {stated['steps']:,} steps quickly, and it learns soonest from plenty"
    return None


def _needs_encoder(sensor: SensorSpec) -> bool:
    return sensor.kind == "entities" or _is_picture(sensor)


def _is_picture(sensor: SensorSpec) -> bool:
    return len(sensor.shape) == 3 and design_for(sensor, "auto") != "flatten"


def _wants_novelty(facts: Facts, steps: int) -> bool:
    return not facts.has_paid and not facts.has_goals and steps >= _ENOUGH_FOR_NOVELTY


def discount_for(time_limit: int | None) -> float:
    """It looks a fifth of an episode ahead (Hansen et al. 2024), within bounds."""
    horizon = (time_limit or math.inf) / _HORIZONS_IN_AN_EPISODE
    return round(1 - 1 / min(max(horizon, _SHORTEST_HORIZON), _LONGEST_HORIZON), 4)


def _with_discount(choice: Choice, facts: Facts) -> Choice:
    gamma = discount_for(facts.time_limit)
    why = f"episodes last up to {facts.time_limit:,} steps" if facts.time_limit else "no time limit was seen"
    return _with(choice, f"a discount of {gamma}, because {why}", rewards={"extrinsic": {"gamma": gamma}})


def _with_inputs(choice: Choice, facts: Facts) -> Choice:
    """Bytes that are too few to be a picture are usually codes, which dividing by 255 would make tiny."""
    spec = facts.spec
    codes = [each.name for each in spec.sensors if each.kind == "image" and not _needs_encoder(each) and spec.spaces]
    if codes and facts.can_be_reopened:
        env = {"observations": dict.fromkeys(codes, "vector")}
        choice = _with(choice, f"to take {', '.join(codes)} for numbers, being too small for a picture", env=env)
    elif not any(each.kind == "vector" for each in spec.sensors):
        return choice
    network = {"normalize": True, "normalize_limit": 5}
    return _with(choice, "standardised observations and scaled rewards, so that no units matter", network=network)


def _with_pictures(choice: Choice) -> Choice:
    choice = _with(choice, "relu, which learns from pictures sooner than tanh", network={"activation": "relu"})
    if choice.settings["algo"] == "poca":
        return choice
    return _with(choice, "one encoder for the actor and the critic, since it is costly", **recipes.SHARED_ENCODER)


def _with_extras(choice: Choice, facts: Facts, stated: State) -> Choice:
    steps, is_on_policy = stated["steps"], choice.settings["algo"] in ("ppo", "poca")
    if facts.has_goals and not is_on_policy and stated["network"].get("stack", 1) == 1:
        choice = _with(choice, "hindsight, because the task can judge other goals", learner={"hindsight": {}})
    elif facts.is_sparse and choice.settings["algo"] == "sac" and "sigma" not in stated["network"]:
        reason = "a long warm-up and noise that persists, because rewards are far apart"
        choice = _with(choice, reason, learner=recipes.far_ranging(steps))
    if _wants_novelty(facts, steps) and is_on_policy:
        choice = _with(choice, "a novelty bonus, because nothing has paid", rewards={"rnd": recipes.NOVELTY})
    if facts.teams > 1:
        choice = _with(choice, "self-play, because there are teams", self_play=recipes.self_play(steps))
    return choice
