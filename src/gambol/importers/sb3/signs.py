"""Whether a model was trained behind `VecNormalize`. SB3 does not record it, but leaves traces."""

import enum
from typing import Any

import numpy as np
from gymnasium import spaces

from gambol.core.types import Array
from gambol.importers.sb3.archive import LONE_KEY, Archive
from gambol.importers.sb3.pickles import Inert, PickleError, array_of, fields_of

# The sizes that standardised inputs seem to have, by `_input_sizes`. Raw ones usually differ far more.
# They are rules of thumb: a standardised input has size 1, which Adam's averages give only roughly.
_SURELY_ONE, _PERHAPS_ONE, _LARGEST_ONE, _MOST_UNEQUAL = 0.7, 0.35, 2.8, 3.2
_CONSTANT, _USUAL = 1e-3, 4.0


class Sign(enum.Enum):
    UNTRAINED = enum.auto()
    ABSENT = enum.auto()
    UNSEEN = enum.auto()  # There is no trace, but there need not be one.
    FAINT = enum.auto()
    PRESENT = enum.auto()


def by_key(value: Any) -> dict[str, Any]:
    """The parts of an observation, or of its statistics."""
    is_mapping = isinstance(value, dict) or (isinstance(value, Inert) and value.short_name == "OrderedDict")
    return {str(key): each for key, each in fields_of(value).items()} if is_mapping else {LONE_KEY: value}


def observations_in(value: Any) -> dict[str, Array]:
    """Empty if there is none."""
    try:
        return {key: array_of(each) for key, each in by_key(value).items()}
    except PickleError:
        return {}


def sign_of_normalizing(archive: Archive) -> Sign:
    seen, raw = (observations_in(archive.value(key)) for key in ("_last_obs", "_last_original_obs"))
    if not (seen or raw):
        return Sign.UNTRAINED
    if not raw:
        return Sign.ABSENT
    if not archive.has_replay:  # Only those with a replay keep a raw observation without VecNormalize too.
        return Sign.PRESENT
    for key in seen.keys() & raw.keys() & archive.observations.keys():
        space = archive.observations[key]
        if seen[key].dtype != raw[key].dtype or (_is_within(raw[key], space) and not _is_within(seen[key], space)):
            return Sign.PRESENT
    sizes = _input_sizes(archive)
    varying = sizes > _CONSTANT
    if varying.any() and seen.keys() == raw.keys() == archive.observations.keys():
        of_seen, of_raw = (_side_by_side(archive, each) for each in (seen, raw))
        if of_seen.shape[1:] == of_raw.shape[1:] == sizes.shape:
            usual, unusual = (np.median(np.abs(each[:, varying]) / sizes[varying]) for each in (of_seen, of_raw))
            if usual < _USUAL and unusual > 2 * _USUAL:  # The network never saw the like of the raw observation.
                return Sign.PRESENT
    sizes = sizes[varying]
    if not len(sizes) or sizes.min() < _PERHAPS_ONE or sizes.max() > min(_LARGEST_ONE, _MOST_UNEQUAL * sizes.min()):
        return Sign.UNSEEN
    return Sign.PRESENT if sizes.min() > _SURELY_ONE else Sign.FAINT


def _side_by_side(archive: Archive, observations: dict[str, Array]) -> Array:
    """[environments, inputs], or nothing if they are not a batch of vectors."""
    parts = [observations[key] for key in archive.observations]
    is_batch = all(each.ndim == 2 and len(each) == len(parts[0]) for each in parts)
    return np.concatenate(parts, axis=1) if is_batch else np.zeros(0)


def _is_within(values: Array, space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or values.shape[1:] != space.shape:
        return True
    return bool(((values >= space.low) & (values <= space.high)).all())


def _input_sizes(archive: Archive) -> Array:
    """The root mean square of each input in training, roughly. Empty if it cannot be told.

    A first weight's gradient is its input times its bias's gradient, and Adam keeps the mean square of both.
    """
    vectors = [each for each in archive.observations.values() if isinstance(each, spaces.Box) and len(each.shape) == 1]
    squares = archive.squared_gradients("critic.optimizer.pth") or archive.squared_gradients("policy.optimizer.pth")
    if len(vectors) == len(archive.observations) and len(squares) > 1 and squares[0].ndim == 2 and squares[1].sum() > 0:
        sizes: Array = np.sqrt(squares[0].sum(0) / squares[1].sum())
        return sizes[: sum(each.shape[0] for each in vectors)]
    return np.zeros(0)
