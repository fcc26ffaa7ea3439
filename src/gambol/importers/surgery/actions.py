"""Which old action each new one continues, and what a network's outputs for the new ones start as."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError
from gambol.core.spaces import Codec, leaves
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.types import Array
from gambol.importers.surgery.axes import NEW, Axis

_JUST_BELOW = 0.01  # So that a new choice never wins a tie.
_FIRST_CHOICE_ODDS = 3.0  # In a new branch, where the first choice is by custom to do nothing.


class ActionMatch(NamedTuple):
    old: ActionSpec
    new: ActionSpec
    continuous: Axis
    branches: Axis

    @property
    def choices(self) -> Axis:
        old = [(branch, choice) for branch, size in enumerate(self.old.branches) for choice in range(size)]
        sources = zip(self.branches.sources.tolist(), self.new.branches, strict=True)
        return Axis.of(old, [(source, choice) for source, size in sources for choice in range(size)])


def _keys(spec: BehaviorSpec) -> tuple[list[Hashable], list[Hashable]] | None:
    """A label for each continuous action and each branch, if the action space has names."""
    space = Codec.of(spec).action_space
    if not isinstance(space, spaces.Dict):
        return None
    continuous: list[Hashable] = []
    branches: list[Hashable] = []
    for path, part in leaves(space):
        labels = [(path, index) for index in range(math.prod(part.shape or ()))]
        (continuous if isinstance(part, spaces.Box) else branches).extend(labels)
    return continuous, branches


def _axis(old: Sequence[Hashable], new: Sequence[Hashable], added: Sequence[int], key: str) -> Axis:
    if not added:
        by_name = Axis.of(old, new)
        is_renamed = len(by_name.added) == len(new) or (len(old) == len(new) and by_name.added == by_name.removed != [])
        return Axis.grown(len(old), len(new)) if is_renamed else by_name
    if max(added) >= len(new) or len(old) + len(set(added)) != len(new):
        raise InputError(
            f"transfer.{key} names {list(added)}, but there were {len(old)} and now are {len(new)}. Name each new "
            "one, counting from 0."
        )
    return Axis.grown(len(old), len(new), added)


def match_actions(old: BehaviorSpec, new: BehaviorSpec, config: TransferConfig) -> ActionMatch:
    """By their names where both have them, and otherwise in order."""
    was, now = _keys(old), _keys(new)
    if not (was and now):
        was, now = (([*range(each.continuous)], [*range(len(each.branches))]) for each in (old.actions, new.actions))
    continuous = _axis(was[0], now[0], config.new_actions, "new_actions")
    return ActionMatch(old.actions, new.actions, continuous, _axis(was[1], now[1], config.new_branches, "new_branches"))


def start_new_choices(weight: Array, bias: Array, match: ActionMatch, *, are_values: bool) -> None:
    """Set the new rows of [choices, ..., features] and [choices, ...], in place.

    A new choice gets its branch's mean, less a little: it is explored like the others, and is never the best at first.
    """
    is_old = match.choices.sources != NEW
    for choices in match.new.branch_slices:
        own = np.arange(choices.start, choices.stop)
        new, old = own[~is_old[own]], own[is_old[own]]
        peers = old if len(old) or not are_values else np.flatnonzero(is_old)
        if len(peers):
            weight[new], bias[new] = weight[peers].mean(axis=0), bias[peers].mean(axis=0) - _JUST_BELOW
        elif is_old.any() or match.continuous.sources.max(initial=NEW) != NEW:
            weight[new], bias[new] = 0, 0
        if not len(old):
            bias[own[0]] += _JUST_BELOW if are_values else math.log(_FIRST_CHOICE_ODDS * max(len(own) - 1, 1))
