"""Format 3 named a weight by where it lay among its network's modules. Format 4 names it by its role."""

import re
from collections.abc import Collection
from typing import Any

from gambol.core.types import State

# Each rewrites the end of a name, whose start may be any network's place in a learner, such as `critic.q0.`.
_PART = r"(?P<part>weight|bias)"
_TRUNK = r"(?:body\.|(?P<front>front\.))"
_ENCODER = rf"{_TRUNK}?encoder\."
_RULES = [
    (rf"{_TRUNK}encoder\.module\.(?P<rest>.+)", "{front}encoder.module.{rest}"),
    (rf"{_ENCODER}image(?P<sensor>\d+)\.dense\.{_PART}0", "{front}encoder.image.{sensor}.dense.{part}"),
    (rf"{_ENCODER}image(?P<sensor>\d+)\.{_PART}(?P<n>\d+)", "{front}encoder.image.{sensor}.conv.{n}.{part}"),
    (rf"{_ENCODER}attention\.embedding(?P<n>\d+)\.{_PART}0", "{front}encoder.attention.embedding.{n}.{part}"),
    (rf"{_ENCODER}attention\.(?P<role>\w+)\.{_PART}0", "{front}encoder.attention.{role}.{part}"),
    (rf"{_TRUNK}dense\.{_PART}(?P<n>\d+)", "{front}hidden.{n}.{part}"),
    (rf"{_TRUNK}hyper\.inner\.{_PART}(?P<n>\d+)", "{front}hyper.hidden.{n}.{part}"),
    (rf"{_TRUNK}hyper\.maker\.{_PART}0", "{front}hyper.generator.{part}"),
    (rf"{_TRUNK}hyper\.bias", "{front}hyper.bias"),
    (rf"{_TRUNK}lstm\.layer\.{_PART}_(?P<source>ih|hh)_l0", "{front}lstm.{part}_{source}"),
    (rf"body\.{_PART}(?P<n>\d+)", "hidden.{n}.{part}"),
    (
        rf"(?P<role>head|translator|observed|acted|query|key|value|output|counted)\.{_PART}0",
        "{role}.{part}",
    ),
]
_PATTERNS = [(re.compile(rf"(?P<start>(?:.*?\.)??){old}"), "{start}" + new) for old, new in _RULES]
_USERS = re.compile(r"(?:^|\.)encoder\.module\.")
_NORMALIZED = re.compile(r"(?P<member>(?:.*\.)?q\d+)\.body\.(?P<kind>linears|norms)\.(?P<n>\d+)\.(?P<part>[a-z]+)0?")
_PREDICTOR = re.compile(rf"(?P<network>ahead|inverse)\.(?P<n>[01])\.{_PART}0")


def _renamed(name: str) -> str:
    # Past `encoder.module`, a name is the user's, and only the first rule may change what leads to it.
    for pattern, new in _PATTERNS[:1] if _USERS.search(name) else _PATTERNS:
        match = pattern.fullmatch(name)
        if match:
            return new.format_map(match.groupdict(""))
    return name


def _normalized_critic_name(match: re.Match[str], names: Collection[str]) -> str:
    """Its layers were only numbered. Each form has its own count of norms for a count of linear layers."""
    member, index = match["member"], int(match["n"])
    linears, norms = (
        sum(name.startswith(f"{member}.body.{kind}.") and ".bias" in name[-6:] for name in names)
        for kind in ("linears", "norms")
    )
    residual = 0 < norms < linears
    if match["kind"] == "linears" and residual:
        block, second = divmod(index - 1, 2)
        role = f"block.{block}.{'narrow' if second else 'widen'}" if index else "embedding"
    elif match["kind"] == "linears":
        role = f"hidden.{index}"
    elif residual and index == norms - 1:
        role = "output_norm"
    elif norms > linears:  # Batch renorm, which starts with the inputs.
        role = f"norm.{index - 1}" if index else "input_norm"
    else:
        role = f"norm.{index}"
    return f"{member}.{role}.{match['part']}"


def new_names(names: Collection[str]) -> list[str]:
    """For all of an actor's, a critic's or an optimiser's. Those of a user's own modules stay as they are."""
    result = []
    for name in names:
        match = _NORMALIZED.fullmatch(name)
        result.append(_normalized_critic_name(match, names) if match else _renamed(name))
    return result


def renamed_weights(weights: State) -> State:
    return dict(zip(new_names(weights), weights.values(), strict=True))


def _signal_name(name: str) -> str:
    network, _, rest = name.partition(".")
    predictor = _PREDICTOR.fullmatch(name)
    if predictor:
        return f"{network}.{'head' if predictor['n'] == '1' else 'hidden.0'}.{predictor['part']}"
    if network in ("body", "target"):  # These were bodies by themselves.
        return f"{network}.{_renamed(f'body.{rest}')}"
    return name.removesuffix("0")


def renamed_signal_weights(weights: State) -> State:
    """Those of curiosity, RND or GAIL."""
    return {_signal_name(name): values for name, values in weights.items()}


def _is_old_head(key: Any) -> bool:
    return isinstance(key, str) and f".{key}".endswith(".head.weight0")


def renamed_attribute(captured: Any) -> Any:
    """A plug-in's attribute as it was captured, with new names in any network or target that it holds."""
    if isinstance(captured, list):
        return [renamed_attribute(each) for each in captured]
    if not isinstance(captured, dict):
        return captured
    if any(map(_is_old_head, captured)):  # A module.
        return renamed_weights(captured)
    pairs = captured.get("dict")
    if isinstance(pairs, list) and any(_is_old_head(key) for key, _ in pairs):  # A target's state.
        return {"dict": [list(pair) for pair in renamed_weights(dict(pairs)).items()]}
    return {key: renamed_attribute(each) for key, each in captured.items()}
