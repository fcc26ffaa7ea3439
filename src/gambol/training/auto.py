"""Turning `algo: auto` into ordinary settings, once the world is open."""

from typing import NamedTuple

from gambol.algorithms.auto.choice import Choice, choose, for_unseen
from gambol.algorithms.auto.facts import Facts
from gambol.config.behavior import AUTO, CHOSEN_BY_AUTO, BehaviorConfig
from gambol.config.fields import merged
from gambol.config.layers import Layer, dotted, flatten
from gambol.config.resolve import Resolved
from gambol.config.schema import Config
from gambol.config.validation import validate
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.core.world import World
from gambol.envs.engine import Engine
from gambol.envs.opening import takes_any_copies
from gambol.storage.run_folder import source_config
from gambol.training.probe import probe


class Chosen(NamedTuple):
    """A config with no `auto` left in it, and what to tell the user of that."""

    config: Config
    explanation: str


def resolve_auto(resolved: Resolved, engine: Engine, world: World, seed: int) -> Chosen:
    config, data = resolved.config, resolved.config.to_data()
    facts, played = probe(world, max(each.steps for each in config.behaviors.values() or [config]), seed)
    can_be_reopened = engine.can_be_reopened
    can_be_copied = can_be_reopened and takes_any_copies(world) and not (config.env.num_envs or config.env.workers)
    # Only Unity and a user's own world can bring in behaviours later.
    is_alone = len(facts) == 1 and not (config.behaviors or engine.external or config.env.engine)
    sections = {next(iter(facts)): data} if is_alone else _list_behaviors(data, facts)
    source, lines = source_config(config.run), [f"auto played {played:,} random steps to see the task."]
    for name, stated in sections.items():
        if stated["algo"] != AUTO:
            continue
        choice = for_unseen(stated["steps"])
        if name in facts:
            lines.append(f"{name} has {facts[name]}.")
            choice = choose(facts[name]._replace(can_be_reopened=can_be_reopened, can_be_copied=can_be_copied), stated)
        if source:
            choice = _as_in(Config.model_validate(source), name, choice)
        lines.append(_explanation(name, choice, stated))
        stated |= merged(choice.settings, stated) | {"algo": choice.settings["algo"]}
        _fill_env(data["env"], choice.env)
    if data["algo"] == AUTO:  # It is left for those that appear later. Any `learner` keys may be another's.
        data |= merged(for_unseen(config.steps).settings, {"rewards": data["rewards"]})
    explanation = "\n".join(lines)
    try:
        chosen = validate(Config, Layer(data, resolved.source.origins))
    except InputError as error:
        raise InputError(f"{explanation}\nA setting of yours does not suit that choice. {error}") from None
    return Chosen(chosen.model_copy(update={"run": config.run}), explanation)


def _list_behaviors(data: State, facts: dict[str, Facts]) -> State:
    """Give each behaviour that the top level stands for a section of its own."""
    if data["algo"] == AUTO and (not data["behaviors"] or data["other_behaviors"] == "defaults"):
        shared = {key: value for key, value in data.items() if key in BehaviorConfig.model_fields}
        data["behaviors"] = {name: dict(shared) for name in facts} | data["behaviors"]
        data["other_behaviors"] = "defaults"
    sections: State = data["behaviors"]
    return sections


def _fill_env(env: State, chosen: State) -> None:
    env["num_envs"] = env["num_envs"] or chosen.get("num_envs")
    env["observations"] = chosen.get("observations", {}) | env["observations"]


def _as_in(source: Config, name: str, fresh: Choice) -> Choice:
    """With that run's networks, so that its weights fit."""
    behavior = next(iter(source.behaviors.values())) if len(source.behaviors) == 1 else source.behavior(name)
    settings, env = behavior.model_dump(mode="json", include={"algo", *CHOSEN_BY_AUTO}), fresh.env
    if not source.env.observations:
        env = {key: value for key, value in env.items() if key != "observations"}
    fresh_network = Config.model_validate(fresh.settings).network
    if (behavior.algo, behavior.network) == (fresh.settings["algo"], fresh_network):
        return fresh._replace(env=env)
    return Choice(settings, env, {f"{behavior.algo} and its settings, as in the run that it starts from": ()})


def _explanation(name: str, choice: Choice, stated: State) -> str:
    lines = [f"For {name} it chose:", *(f"  {reason}" for reason in choice.reasons)]
    own = {key: stated[key] for key in CHOSEN_BY_AUTO if stated.get(key, {}) != {}}
    if keys := [dotted(path) for path, value in flatten(own) if (path[-1], value) != ("extrinsic", {})]:
        lines.append(f"  Your own settings come first: {', '.join(keys)}")
    return "\n".join(lines)
