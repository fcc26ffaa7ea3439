"""`VecNormalize`'s running statistics, which SB3 keeps outside the archive: finding them, and reading them."""

import contextlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.importers.sb3.archive import Archive
from gambol.importers.sb3.pickles import Inert, Pickle, PickleError, array_of, fields_of, number_of
from gambol.importers.sb3.signs import Sign, by_key, observations_in, sign_of_normalizing
from gambol.importers.sb3.zoo_folder import ZooFolder

_LARGEST = 256 << 20
_MOST_COUNT = 2**53
_MARK = re.compile(r"(?i)[-_ .]*vec[-_ ]?norm(ali[sz](e|ation))?")
_CLASS_WITHIN = 200  # Bytes. A pickle starts with the name of its class.
_CURE = "Give the file that VecNormalize.save writes with --set run.vec_normalize=PATH"


class Running(NamedTuple):
    """`variance` has `VecNormalize`'s epsilon in it."""

    mean: Array
    variance: Array
    samples: float

    def as_moments(self) -> State:
        count = min(max(round(self.samples), 1), _MOST_COUNT)
        return {"count": count, "mean": self.mean.ravel(), "squares": self.variance.ravel() * count}


class Statistics(NamedTuple):
    """Attributes:
    observations: by key, for those that are normalised.
    returns: None unless rewards are.
    latest: the last observations that it was shown, by key.
    """

    path: Path
    observations: dict[str, Running]
    observation_limit: float
    epsilon: float
    returns: Running | None
    reward_limit: float
    latest: dict[str, Array]


def statistics_for(archive: Archive, zoo: ZooFolder | None, stated: str | None) -> tuple[Statistics | None, str | None]:
    """With a warning, if there is doubt. `stated` is `run.vec_normalize`."""
    if stated is not None:
        return None if stated.lower() == "none" else read_statistics(Path(stated).expanduser()), None
    if zoo:
        sign = Sign.PRESENT if zoo.hyperparameters.get("normalize") else Sign.ABSENT
    else:
        sign = sign_of_normalizing(archive)
    found, doubt = (None, None) if sign is Sign.ABSENT else _find(archive, zoo, sign)
    if found is None and sign is Sign.PRESENT:
        raise InputError(
            f"{archive.path} shows signs of VecNormalize, and would act wrongly without its statistics, which are not "
            f"beside it. {_CURE}. If its observations were not normalised, set that to none."
        )
    if found is None and sign is Sign.FAINT:
        return None, f"If {archive.path} was trained with VecNormalize, it acts wrongly here. {_CURE}, or else none."
    return found, doubt


def _files_in(folder: Path, pattern: str) -> list[Path]:
    """Without the ._FILE in which macOS keeps a file's attributes, on other systems' disks and in zips."""
    return [each for each in folder.glob(pattern) if not each.name.startswith("._")]


def _may_hold_statistics(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        if b"VecNormalize" in stream.read(_CLASS_WITHIN):
            return True
    return bool(_MARK.search(file.stem))


def _find(archive: Archive, zoo: ZooFolder | None, sign: Sign) -> tuple[Statistics | None, str | None]:
    path = archive.path
    files = sorted(filter(_may_hold_statistics, _files_in(path.parent, "*.pkl")))
    own = [each for each in files if _model_of(each) == path.stem]
    if zoo and not own:
        own = [each for each in _files_in(zoo.path, "*.pkl") if _MARK.fullmatch(each.stem)]
    if own:
        return read_statistics(own[0]), None
    models = {each.stem for each in _files_in(path.parent, "*.zip")}
    candidates = [read_statistics(each) for each in files if _model_of(each) not in models]
    for each in candidates:
        if _were_saved_together(archive, each):
            return each, None
    if len(candidates) == len(models) == 1 and sign is not Sign.UNSEEN:
        return candidates[0], (
            f"{candidates[0].path.name} was not saved at the same step as {path.name}. If it is from another "
            f"training, the model acts wrongly with it. {_CURE}."
        )
    if candidates:
        names = ", ".join(each.path.name for each in candidates)
        raise InputError(
            f"Nothing shows that {path.name} belongs with {names}, beside it. {_CURE}, or set that to none if the "
            "model had no VecNormalize."
        )
    return None, None


def _model_of(file: Path) -> str:
    """`CheckpointCallback` puts `rl_model_vecnormalize_100_steps.pkl` beside `rl_model_100_steps.zip`."""
    return _MARK.sub("", file.stem).strip("-_ .")


def _were_saved_together(archive: Archive, statistics: Statistics) -> bool:
    """Each keeps the last observation: the model after normalising, and the statistics before."""
    seen = observations_in(archive.value("_last_obs"))
    for key, raw in statistics.latest.items():
        running, limit = statistics.observations.get(key), statistics.observation_limit
        if running and raw.shape[1:] == running.mean.shape:
            raw = ((raw - running.mean) / np.sqrt(running.variance)).clip(-limit, limit)
        if key not in seen or seen[key].shape != raw.shape or not np.allclose(seen[key], raw, atol=1e-4):
            return False
    return bool(statistics.latest)


def read_statistics(path: Path) -> Statistics:
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{path} is larger than the limit of {_LARGEST >> 20} MiB.")
        return _statistics(path, Pickle(path.read_bytes()).value)
    except OSError as error:
        raise InputError(f"The VecNormalize statistics {path} cannot be read: {error.strerror}.") from None
    except (PickleError, KeyError) as error:
        cause = error if isinstance(error, PickleError) else f"it lacks {error}"
        raise InputError(f"{path} is not what VecNormalize.save writes: {cause}. Save it again.") from None


def _statistics(path: Path, value: Any) -> Statistics:
    if not isinstance(value, Inert) or value.short_name != "VecNormalize":
        raise PickleError("it holds something else, or a subclass that may work differently")
    fields = fields_of(value)
    epsilon, limit, reward_limit = (number_of(fields[key]) for key in ("epsilon", "clip_obs", "clip_reward"))
    if not (0 <= epsilon < np.inf and limit > 0 and reward_limit > 0):
        raise PickleError("its epsilon or its limits are out of range")
    observations = {}
    if number_of(fields["norm_obs"]):
        observations = {key: _running(each, epsilon) for key, each in by_key(fields["obs_rms"]).items()}
    returns = _running(fields["ret_rms"], epsilon) if number_of(fields["norm_reward"]) else None
    if returns and returns.mean.size != 1:
        raise PickleError("its returns have more than one mean")
    return Statistics(path, observations, limit, epsilon, returns, reward_limit, observations_in(fields.get("old_obs")))


def _running(value: Any, epsilon: float) -> Running:
    fields = fields_of(value)
    mean, variance = (array_of(fields[key]).astype(np.float64) for key in ("mean", "var"))
    count = number_of(fields["count"])
    is_finite = np.isfinite(mean).all() and np.isfinite(variance).all() and np.isfinite(count)
    if mean.shape != variance.shape or not is_finite or (variance < 0).any():
        raise PickleError("its means and variances are damaged")
    return Running(mean, variance + epsilon, count)
