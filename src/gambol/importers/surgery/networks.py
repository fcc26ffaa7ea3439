"""Carrying the weights of an actor, and of each form of critic, into networks of a new shape."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.types import Array, State
from gambol.importers.surgery.actions import ActionMatch, start_new_choices
from gambol.importers.surgery.axes import NEW, Axis, carried, same
from gambol.importers.surgery.encoders import EncoderChange, Inputs, Source, grown_like
from gambol.importers.surgery.memory import pass_through

_HEADS = ("head.weight", "value.weight")  # The second is a shared critic's.
_STATE = -2  # Among the choices: the output in which a dueling network keeps the state's worth.
_GATES, _HALVES = same(4), same(2)  # Of an LSTM's weights, and of its state.


class Change(NamedTuple):
    inputs: Inputs
    actions: ActionMatch
    old_config: NetworkConfig
    new_config: NetworkConfig


class Carried(NamedTuple):
    """A new network's weights, and the names of those that continue no old ones."""

    weights: State
    fresh: list[str]


def within(weights: State, prefix: str) -> State:
    return {name.removeprefix(prefix): values for name, values in weights.items() if name.startswith(prefix)}


def _carry(old: State, new: State, sources: Mapping[str, Source]) -> Carried:
    weights, fresh = dict(new), []
    for name, values in new.items():
        was, rows, columns = sources.get(name, Source(name))
        is_opaque = name.startswith("encoder.module") and name in old and old[name].shape != values.shape
        result = carried(old[was], values, rows, columns) if was in old and not is_opaque else None
        if result is not None:
            weights[name] = result
        elif values.size:
            fresh.append(name)
    return Carried(weights, fresh)


def _with_rows(sources: dict[str, Source], layer: str, rows: Axis) -> None:
    for name in (f"{layer}.weight", f"{layer}.bias"):
        sources[name] = sources.get(name, Source(name))._replace(rows=rows)


def _tile_normalized_layers(sources: dict[str, Source], old: State, new: State) -> None:
    for name in new.keys() & old.keys():
        layer = re.fullmatch(r"norm\.(\d+)\.bias", name)
        if layer and f"norm.{layer[1]}.mean" not in new:
            for each in ("norm", "hidden"):
                _with_rows(sources, f"{each}.{layer[1]}", Axis.tiled(len(old[name]), len(new[name])))


def _body_sources(old: State, new: State, change: Change) -> tuple[dict[str, Source], Axis | None]:
    """With the axis of the body's features, or None if they grew at their end."""
    encoder = EncoderChange(change.inputs, old, new)
    sources, axis = encoder.sources(), encoder.output
    remembers_first = change.new_config.remembers_first and "lstm.bias_hh" in new
    if remembers_first:
        axis = _add_lstm_sources(sources, old, new, axis)
    depth = sum(bool(re.fullmatch(r"hidden\.\d+\.bias", name)) for name in new)
    for index in range(depth):
        sources[f"hidden.{index}.weight"] = Source(f"hidden.{index}.weight", columns=axis)
        axis = grown_like(old, new, f"hidden.{index}.bias")
    _tile_normalized_layers(sources, old, new)
    if "hyper.bias" in new and "hyper.bias" in old and axis:
        units = grown_like(old, new, "hyper.bias")
        sources["hyper.hidden.0.weight"] = Source("hyper.hidden.0.weight", columns=encoder.goals)
        _with_rows(sources, "hyper.hidden.1", Axis.tiled(units.old_size, len(units.sources)))
        _with_rows(sources, "hyper.generator", axis.of_blocks(units))
        for name in ("hyper.generator.weight", "hyper.generator.bias"):  # These rows make the weights of new inputs.
            new[name].reshape(len(axis.sources), -1)[axis.added] = 0
        axis = units
    if "lstm.bias_hh" in new and not remembers_first:
        axis = _add_lstm_sources(sources, old, new, axis)
    return sources, axis


def _add_lstm_sources(sources: dict[str, Source], old: State, new: State, inputs: Axis | None) -> Axis:
    """Returns the axis of its output."""
    units = grown_like(old, new, "lstm.bias_hh", blocks=4)
    for part in ("weight_hh", "bias_ih", "bias_hh", "weight_ih"):
        columns = inputs if part == "weight_ih" else None
        sources[f"lstm.{part}"] = Source(f"lstm.{part}", _GATES.of_blocks(units), columns)
    state = _HALVES.of_blocks(units)
    sources["translator.weight"] = Source("translator.weight", state, state)
    sources["translator.bias"] = Source("translator.bias", state)
    return units


def carry_body(old: State, new: State, change: Change, head_rows: Axis | None = None) -> Carried:
    """A body with a head, such as a state-value critic."""
    if "lstm.bias_hh" in new and "lstm.bias_hh" not in old:
        return _switch_memory_on(old, new, change, head_rows)
    new = {name: values.copy() for name, values in new.items()}
    sources, features = _body_sources(old, new, change)
    for name in _HEADS:
        has_lost_memory = "lstm.bias_hh" in old and "lstm.bias_hh" not in new
        sources[name] = Source(None if has_lost_memory else name, columns=features)
    if head_rows:
        _with_rows(sources, "head", head_rows)
    return _carry(old, new, sources)


def _switch_memory_on(old: State, new: State, change: Change, head_rows: Axis | None) -> Carried:
    lstm = {name: values for name, values in new.items() if name.startswith("lstm.")}
    heads = [name for name in _HEADS if name in new]
    plain = {name: values for name, values in new.items() if name not in lstm}
    plain |= {name: np.zeros((len(new[name]), lstm["lstm.weight_ih"].shape[1]), np.float32) for name in heads}
    weights, fresh = carry_body(old, plain, change, head_rows)
    if "head.weight" in fresh:
        return Carried(weights | lstm | {name: new[name] for name in heads}, fresh)
    lstm, joined = pass_through(lstm, np.concatenate([weights[name] for name in heads]))
    parts = np.split(joined, [len(weights["head.weight"])])
    return Carried(weights | lstm | dict(zip(heads, parts, strict=False)), fresh)


def _actor_rows(old: State, new: State, change: Change) -> tuple[Axis, int]:
    """The head's rows, and how many of them each choice has."""
    actions = change.actions
    labels, values = [], 1
    for weights, spec, config in ((old, actions.old, change.old_config), (new, actions.new, change.new_config)):
        is_old, rows = weights is old, len(weights["head.bias"])
        continuous = range(spec.continuous) if is_old else actions.continuous.sources.tolist()
        choices = [*range(spec.choices)] if is_old else actions.choices.sources.tolist()
        spreads = continuous if rows == 2 * spec.continuous + spec.choices else ()
        choices += [_STATE] * config.dueling
        values = 1 if spec.continuous else rows // len(choices)
        own: list[tuple[object, ...]] = [("mean", index) for index in continuous]
        own += [("spread", index) for index in spreads]
        labels.append(own + [(choice, place, values) for choice in choices for place in range(values)])
    return Axis.of(*labels), values


def carry_actor(old: State, new: State, change: Change) -> Carried:
    """A shared critic's head comes along as `value`."""
    actions, (rows, values) = change.actions, _actor_rows(old, new, change)
    weights, fresh = carry_body(old, new, change, rows)
    fresh = [name for name in fresh if name != "log_std"]
    weights["log_std"] = _carry_spreads(old, new, change)
    if "head.weight" in fresh or len(rows.added) == len(rows.sources):
        return Carried(weights | {"head.bias": new["head.bias"]}, sorted({*fresh, "head.weight", "head.bias"}))
    weight, bias = weights["head.weight"], weights["head.bias"]
    weight[actions.continuous.added] = 0  # So that it starts in the middle of its range.
    start = len(bias) - (actions.new.choices + change.new_config.dueling) * values
    choices = slice(start, start + actions.new.choices * values)
    by_choice = weight[choices].reshape(-1, values, weight.shape[1]), bias[choices].reshape(-1, values)
    start_new_choices(*by_choice, actions, are_values=change.new_config.sigma == "none")
    return Carried(weights, fresh)


def _carry_spreads(old: State, new: State, change: Change) -> Array:
    was, spreads, continuous = old["log_std"], new["log_std"].copy(), change.actions.continuous
    is_by_feature = [config.sigma == "gsde" for config in (change.old_config, change.new_config)]
    has_other_features = any(is_by_feature) and ("lstm.bias_hh" in old) != ("lstm.bias_hh" in new)
    if not (was.size and spreads.size) or len(set(is_by_feature)) > 1 or has_other_features:
        return np.asarray(spreads)
    if (was.shape[1], spreads.shape[1]) != (continuous.old_size, len(continuous.sources)):
        continuous = Axis.grown(was.shape[1], spreads.shape[1])  # gSDE's one spread for all actions.
    rows, kept = min(len(was), len(spreads)), continuous.sources != NEW
    spreads[:rows, kept] = was[:rows, continuous.sources[kept]]
    return np.asarray(spreads)


def carry_group_critic(old: State, new: State, change: Change) -> Carried:
    encoder = EncoderChange(change.inputs, old, new)
    sources = encoder.sources()
    was, now = (config.memory.size // 2 if config.memory else 0 for config in (change.old_config, change.new_config))
    seen = encoder.output and encoder.output.then(_HALVES.of_blocks(Axis.grown(was, now)))
    acted = change.actions.continuous.then(change.actions.choices)
    sources["observed.weight"] = Source("observed.weight", columns=seen)
    sources["acted.weight"] = Source("acted.weight", columns=acted)
    embedding = Axis.tiled(len(old["observed.bias"]), len(new["observed.bias"]))
    for layer in ("observed", "acted", "output"):
        _with_rows(sources, layer, embedding)
    weights, fresh = _carry(old, new, sources)
    if len(old["value.bias"]) != len(new["value.bias"]):  # The attention's heads are cut elsewhere now.
        weights["output.weight"] = np.zeros_like(new["output.weight"])
    return Carried(weights, fresh)


def carry_ensemble(old: State, new: State, change: Change) -> Carried:
    old_front, new_front = within(old, "front."), {name: each.copy() for name, each in within(new, "front.").items()}
    sources, features = _body_sources(old_front, new_front, change)
    parts = {"front": _carry(old_front, new_front, sources)}
    inputs = features and features.then(change.actions.continuous)
    for member in sorted({name.partition(".")[0] for name in new} - {"front"}):
        parts[member] = _carry_q_network(within(old, f"{member}."), within(new, f"{member}."), inputs, change)
    weights = {f"{prefix}.{name}": each for prefix, part in parts.items() for name, each in part.weights.items()}
    return Carried(weights, [f"{prefix}.{name}" for prefix, part in parts.items() for name in part.fresh])


def _carry_q_network(old: State, new: State, inputs: Axis | None, change: Change) -> Carried:
    first = next(name for name in ("embedding.weight", "hidden.0.weight", "head.weight") if name in new)
    sources: dict[str, Source] = {first: Source(first, columns=inputs)}
    sources |= {f"input_norm.{part}": Source(f"input_norm.{part}", inputs) for part in within(new, "input_norm.")}
    if "embedding.bias" not in new:
        _tile_normalized_layers(sources, old, new)
    actions, atoms = change.actions, max(change.new_config.quantiles, change.new_config.bins)
    choices = actions.choices if actions.old.choices else Axis.tiled(1, max(actions.new.choices, 1))
    outputs = choices.of_blocks(same(atoms))
    signals = len(old["head.bias"]) // outputs.old_size, len(new["head.bias"]) // max(len(outputs.sources), 1)
    _with_rows(sources, "head", Axis.grown(*signals).of_blocks(outputs))
    weights, fresh = _carry(old, new, sources)
    if actions.old.choices and actions.new.choices and not fresh:
        shape = (-1, actions.new.choices, atoms)
        weight = weights["head.weight"].reshape(*shape, weights["head.weight"].shape[1])
        start_new_choices(
            weight.swapaxes(0, 1), weights["head.bias"].reshape(shape).swapaxes(0, 1), actions, are_values=True
        )
    return Carried(weights, fresh)


def carry_critic(old: State, new: State, change: Change) -> Carried | None:
    """None if it is of another form, since part of such a critic is worse than none."""
    if _form(old) != _form(new):
        return None
    if "q0.head.bias" in new:
        result = carry_ensemble(old, new, change)
    elif "observed.bias" in new:
        result = carry_group_critic(old, new, change)
    else:
        result = carry_body(old, new, change)
    return None if any("encoder." not in name for name in result.fresh) else result


def _form(weights: State) -> set[str]:
    """The names of the layers that surgery can neither add nor remove."""
    return {name for name in weights if "encoder." not in name and not name.startswith("lstm.")}
