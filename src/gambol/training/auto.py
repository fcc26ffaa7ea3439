"""Turning `algo: auto` into ordinary settings, once the world is open."""

import math
from pathlib import Path
from typing import NamedTuple

from gambol.algorithms.auto.choice import Choice, choose, for_unseen
from gambol.algorithms.auto.facts import Facts
from gambol.config.behavior import AUTO, CHOSEN_BY_AUTO, behavior_part
from gambol.config.fields import merged
from gambol.config.layers import Layer, dotted, flatten, origin_of
from gambol.config.resolve import Resolved
from gambol.config.schema import Config
from gambol.config.validation import validate
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.core.world import World
from gambol.envs.engine import Engine
from gambol.envs.opening import takes_any_copies
from gambol.storage.run_folder import source_config, stored_config
from gambol.training.probe import probe

_FEWEST_SUMMARIES = 10  # So that a short run shows its progress, and has a curve.


class Chosen(NamedTuple):
    """A config with no `auto` left in it, and what to tell the user of that."""

    config: Config
    explanation: str


def resolve_auto(resolved: Resolved, engine: Engine, world: World, seed: int) -> Chosen:
    config, data = resolved.config, resolved.config.to_data()
    facts, played = probe(world, config.longest_budget, seed)
    can_be_reopened = engine.can_be_reopened
    can_be_copied = can_be_reopened and takes_any_copies(world) and not (config.env.num_envs or config.env.workers)
    # Only Unity and a user's own world can bring in behaviours later.
    is_alone = len(facts) == 1 and not (config.behaviors or engine.external or config.env.engine)
    sections = {next(iter(facts)): data} if is_alone else _list_behaviors(data, facts)
    source, lines = source_config(config.run), [f"auto played {played:,} random steps to see the task."]
    for name, section in sections.items():
        if section["algo"] != AUTO:
            continue
        stated, known = section | {"env": data["env"]}, None
        if name in facts:
            lines.append(f"{name} has {facts[name]}.")
            known = facts[name]._replace(can_be_reopened=can_be_reopened, can_be_copied=can_be_copied)
        choice = _choose_for(name, known, stated, source)
        lines.append(_explanation(name, choice, stated, resolved.source))
        section.update(merged(choice.settings, section), algo=choice.settings["algo"])
        if not {("summary_every",), ("behaviors", name, "summary_every")} & resolved.source.origins.keys():
            section["summary_every"] = min(section["summary_every"], math.ceil(section["steps"] / _FEWEST_SUMMARIES))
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
        data["behaviors"] = {name: behavior_part(data) for name in facts} | data["behaviors"]
        data["other_behaviors"] = "defaults"
    sections: State = data["behaviors"]
    return sections


def _fill_env(env: State, chosen: State) -> None:
    env["num_envs"] = env["num_envs"] or chosen.get("num_envs")
    env["observations"] = chosen.get("observations", {}) | env["observations"]


def _choose_for(name: str, facts: Facts | None, stated: State, source: State) -> Choice:
    """`source` is the config of the run that the behaviour starts from, unless it has an `init_path`."""
    if stated["init_path"]:
        source = stored_config(Path(stated["init_path"]).expanduser()) or source
    if not source:
        return choose(facts, stated)
    config = Config.model_validate(source)
    behavior = next(iter(config.behaviors.values())) if len(config.behaviors) == 1 else config.behavior(name)
    if facts and not config.env.observations:  # Its weights expect the sensors as the task gives them.
        facts = facts._replace(can_be_reopened=False)
    return choose(facts, stated, behavior)


def _explanation(name: str, choice: Choice, stated: State, request: Layer) -> str:
    lines = [f"For {name} it chose:", *(f"  {reason}" for reason in choice.reasons)]
    given = {key: stated[key] for key in CHOSEN_BY_AUTO if stated.get(key, {}) != {}}
    paths = [path for path, value in flatten(given) if (path[-1], value) != ("extrinsic", {})]
    # Those without an origin came with the task, as Atari's stacking does.
    if own := [dotted(path) for path in paths if origin_of(request, ("behaviors", name, *path))]:
        lines.append(f"  Your own settings come first: {', '.join(own)}")
    return "\n".join(lines)
