"""From the facts about a behaviour to its settings, with the reason for each. These are pure functions."""

import math
from typing import Any, NamedTuple

from gambol.algorithms.auto import recipes
from gambol.algorithms.auto.facts import Facts
from gambol.algorithms.auto.settings import CANDIDATES
from gambol.algorithms.ppo.fitting import MANY_COPIES, fitted_settings
from gambol.config.algorithms import family_of
from gambol.config.behavior import CHOSEN_BY_AUTO, BehaviorConfig
from gambol.config.fields import merged
from gambol.config.precedence import by_key, giving_way
from gambol.core.specs import ActionSpec, SensorSpec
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


def choose(facts: Facts | None, stated: State, source: BehaviorConfig | None = None) -> Choice:
    """`stated` holds the behaviour's settings as the user gave them. They bear on the choice, and are not in it.

    There are no `facts` for a behaviour that the probe did not meet. `source` is the one whose weights it starts from.
    """
    choice = _for_task(facts, stated, source.algo if source else None) if facts else for_unseen(stated["steps"])
    if source:
        choice = _with_weights_of(choice, source)
    settings = giving_way(choice.settings, stated | {"algo": choice.settings["algo"]})
    return Choice(settings, choice.env, _reasons_that_hold(choice, merged(settings, stated)))


def _for_task(facts: Facts, stated: State, inherited: str | None) -> Choice:
    algo, why = _algorithm(facts, stated)
    if inherited and inherited != algo and inherited in CANDIDATES:
        algo, why = inherited, "that trained the weights that it starts from"
    recipe = recipes.BY_ALGORITHM[algo](facts, stated["steps"])
    choice = Choice({"algo": algo, **recipe.settings}, {}, {f"{algo}, because {why}": (), **recipe.summary})
    if facts.can_be_copied and recipe.agents > facts.agents:
        copies = math.ceil(recipe.agents / facts.agents)
        choice = _with(choice, f"{copies} copies of the task, which share the cost of a tick", env={"num_envs": copies})
    choice = _with_discount(choice, facts)
    choice = _with_inputs(choice, facts, stated)
    if algo in ("ppo", "poca") and any(map(_is_picture, facts.spec.sensors)):
        choice = _with_pictures(choice, stated)
    return _with_extras(choice, facts, stated)


def _with_weights_of(choice: Choice, source: BehaviorConfig) -> Choice:
    """Weights need the networks that they were trained with, and a critic needs its rewards on the same scale."""
    stored = source.model_dump(mode="json", include={"algo", *CHOSEN_BY_AUTO})
    if source.algo != choice.settings["algo"]:  # There is no recipe for it.
        return Choice(stored, choice.env, {f"{source.algo} and its settings, as in the run that it starts from": ()})
    extrinsic = stored["rewards"]["extrinsic"] or {}
    scaling = {key: extrinsic[key] for key in ("normalize", "return_limit") if key in extrinsic}
    settings = merged(choice.settings, {"network": stored["network"], "rewards": {"extrinsic": scaling}})
    reasons = _reasons_that_hold(choice, settings) | {"the networks of the run that it starts from": ()}
    return Choice(settings, choice.env, reasons)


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
        for algo in _able_to_train(facts.spec.actions):
            if keys <= family_of(algo).model_fields.keys():
                return algo, f"learner.{foreign[0]} is set"
    return best, why


def _able_to_train(actions: ActionSpec) -> tuple[str, ...]:
    """The best first."""
    if not actions.continuous:
        return "dqn", "sac", "ppo", "poca"
    return ("sac", "ppo", "poca") if actions.is_bounded else ("ppo", "poca")


def _best_algorithm(facts: Facts, stated: State) -> tuple[str, str]:
    if facts.has_groups:
        return "poca", "agents share their group's reward"
    actions = facts.spec.actions
    with_replay = "sac" if actions.continuous or stated["network"].get("critic_only") else "dqn"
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
    if facts.agents >= MANY_COPIES:
        return f"{facts.agents:,} agents gather steps faster than a replay can use them"
    if any(map(_needs_encoder, facts.spec.sensors)):
        return "images and entities are costly to go over many times"
    if len(facts.spec.actions.branches) > 1:
        return "it suits several discrete branches best"
    if _wants_novelty(facts, stated):
        return "a novelty bonus goes stale in a replay"
    if facts.agents >= _MANY_AGENTS and stated["steps"] >= _AMPLE_STEPS:
        return f"{facts.agents} agents gather {stated['steps']:,} steps quickly, and it learns soonest from plenty"
    return None


def _needs_encoder(sensor: SensorSpec) -> bool:
    return sensor.kind == "entities" or _is_picture(sensor)


def _is_picture(sensor: SensorSpec) -> bool:
    return len(sensor.shape) == 3 and design_for(sensor, "auto") != "flatten"


def _wants_novelty(facts: Facts, stated: State) -> bool:
    is_refused = stated["rewards"].get("rnd", {}) is None
    return not (facts.has_paid or facts.has_goals or is_refused) and stated["steps"] >= _ENOUGH_FOR_NOVELTY


def discount_for(time_limit: int | None) -> float:
    """It looks a fifth of an episode ahead (Hansen et al. 2024), within bounds."""
    horizon = (time_limit or math.inf) / _HORIZONS_IN_AN_EPISODE
    return round(1 - 1 / min(max(horizon, _SHORTEST_HORIZON), _LONGEST_HORIZON), 4)


def _with_discount(choice: Choice, facts: Facts) -> Choice:
    gamma = discount_for(facts.time_limit)
    why = f"episodes last up to {facts.time_limit:,} steps" if facts.time_limit else "no time limit was seen"
    return _with(choice, f"a discount of {gamma}, because {why}", rewards={"extrinsic": {"gamma": gamma}})


def _with_inputs(choice: Choice, facts: Facts, stated: State) -> Choice:
    """Bytes that are too few to be a picture are usually codes, which dividing by 255 would make tiny."""
    spec = facts.spec
    small = [each.name for each in spec.sensors if each.kind == "image" and not _is_picture(each)]
    codes = [name for name in small if name not in stated["env"]["observations"]]
    if codes and spec.spaces and facts.can_be_reopened:
        env = {"observations": dict.fromkeys(codes, "vector")}
        choice = _with(choice, f"to take {', '.join(codes)} for numbers, being too small for a picture", env=env)
    elif not any(each.kind == "vector" for each in spec.sensors):
        return choice
    reason = "standardised observations and scaled rewards, so that no units matter"
    network, rewards = {"normalize": True, "normalize_limit": 5}, {"extrinsic": {"normalize": True}}
    return _with(choice, reason, network=network, rewards=rewards)


def _with_pictures(choice: Choice, stated: State) -> Choice:
    choice = _with(choice, "relu, which learns from pictures sooner than tanh", network={"activation": "relu"})
    network = stated["network"]
    has_own_critic = network.get("shared_critic") is False or network.get("critic_hidden") or network.get("critic_only")
    if choice.settings["algo"] == "poca" or has_own_critic:
        return choice
    return _with(choice, "one encoder for the actor and the critic, since it is costly", **recipes.SHARED_ENCODER)


def _with_extras(choice: Choice, facts: Facts, stated: State) -> Choice:
    steps, is_on_policy = stated["steps"], choice.settings["algo"] in ("ppo", "poca")
    if facts.has_goals and not is_on_policy and stated["network"].get("stack", 1) == 1:
        choice = _with(choice, "hindsight, because the task can judge other goals", learner={"hindsight": {}})
    elif facts.is_sparse and choice.settings["algo"] == "sac" and "sigma" not in stated["network"]:
        reason = "a long warm-up and noise that persists, because rewards are far apart"
        choice = _with(choice, reason, learner=recipes.far_ranging(steps))
    if _wants_novelty(facts, stated) and is_on_policy:
        choice = _with(choice, "a novelty bonus, because nothing has paid", rewards={"rnd": recipes.NOVELTY})
    if facts.teams > 1:
        choice = _with(choice, "self-play, because there are teams", self_play=recipes.self_play(steps))
    return choice
