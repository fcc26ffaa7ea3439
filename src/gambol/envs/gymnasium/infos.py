"""Reading `info`. An unusable entry is an error if the user asked for it, and otherwise gives one warning."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gambol.core.spaces import Codec, SpaceError
from gambol.core.steps import SUCCESS
from gambol.core.types import Array

log = logging.getLogger(__name__)

_MASK_KEYS = ("action_mask", "action_masks")


def as_numbers(value: Any) -> Array | None:
    try:
        values = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # Ragged, or a tensor that NumPy cannot see.
        return None
    return values if values.dtype.kind in "biuf" else None


def as_number(value: Any, what: str) -> float:
    values = as_numbers(value)
    if values is None or values.size != 1:
        raise SpaceError(f"{what} must be one number, but is {value!r:.60}")
    return float(values.item())


def spelling(info: Mapping[str, Any], key: str) -> str:
    """`success` is a common spelling of `is_success`."""
    if key == SUCCESS and key not in info:
        return "success"
    return key


def mask_key(info: Any) -> str | None:
    if isinstance(info, Mapping):
        for key in _MASK_KEYS:
            if info.get(key) is not None:
                return key
    return None


class InfoReader:
    """Reads numbers and action masks from `info`.

    A mask entry that is invalid by the end of the first step is assumed not to be a mask, and is ignored. One that
    becomes invalid later is an error.
    """

    def __init__(self, asked_for: Collection[str]) -> None:
        self._asked_for = asked_for
        self._warned: set[str] = set()
        self.has_stepped = False

    def number(self, info: Any, key: str) -> float:
        """NaN if there is none."""
        if not isinstance(info, Mapping):
            return np.nan
        name = spelling(info, key)
        value = info.get(name)
        if value is None:
            return np.nan
        if type(value) in (bool, float):
            return float(value)
        try:
            return as_number(value, f"info[{name!r}]")
        except SpaceError as error:
            if key in self._asked_for:
                raise
            self._ignore(name, error)
            return np.nan

    def mask(self, info: Any, codec: Codec) -> Array | None:
        """[choices] bool."""
        key = mask_key(info)
        if key is None:
            return None
        try:
            return codec.encode_mask(info[key])
        except SpaceError as error:
            self.ignore_mask(key, error)
            return None

    def ignore_mask(self, key: str, reason: SpaceError) -> None:
        if self.has_stepped and key not in self._warned:
            raise reason
        self._ignore(key, reason)

    def _ignore(self, key: str, reason: SpaceError) -> None:
        if key not in self._warned:
            self._warned.add(key)
            log.warning(f"The environment's info[{key!r}] is not used: {reason}.")
