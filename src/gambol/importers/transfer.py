"""Starting a behaviour from another run's weights, ours, ML-Agents' or Stable-Baselines3's."""

import logging
from pathlib import Path
from typing import NamedTuple

from gambol.algorithms.learner import Learner
from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.spaces import reinterpret
from gambol.core.types import State
from gambol.importers.mlagents_run import read_status, read_torch_file, torch_files
from gambol.importers.sb3_archive import read_archive
from gambol.policy.policy import Policy
from gambol.storage.loading import LoadedWeights, read_weights
from gambol.storage.run_folder import RunFolder, find_checkpoint, initial_weights_path

log = logging.getLogger(__name__)


class Recipient(NamedTuple):
    """A behaviour that is about to start."""

    name: str
    policy: Policy
    learner: Learner
    config: BehaviorConfig


class Start(NamedTuple):
    """A behaviour's initial step count and rating. They are set only when an ML-Agents run is resumed."""

    steps: int = 0
    rating: float | None = None


def _read(path: Path) -> dict[str, LoadedWeights]:
    """By behaviour, from a run, a checkpoint, a `.pt` file or an SB3 archive."""
    if path.suffix.lower() == ".zip":
        return {path.stem: read_archive(path)}
    if path.suffix == ".pt":
        return {path.parent.name: read_torch_file(path)}
    if not RunFolder(path).checkpoints.steps():
        files = torch_files(path)
        if files:
            return {name: read_torch_file(file) for name, file in files.items()}
    return read_weights(find_checkpoint(path))


class WeightSource:
    """Loads initial weights for behaviours that have no checkpoint. On resume, those are the newly appeared ones."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._run_id = config.run.id
        self._folder = folder
        self._takeovers = torch_files(folder.path) if config.run.resume else {}
        self._source: Path | None = None
        self._offers: dict[str, LoadedWeights] = {}
        if config.run.initialize_from is not None:
            self._source = initial_weights_path(config.run)
            if not config.run.resume:  # At once, since `--force` may be about to move it.
                self._offers = _read(self._source)

    def give(self, recipient: Recipient, *, only_behavior: bool) -> Start:
        name = recipient.name
        if name in self._takeovers:
            offer = read_torch_file(self._takeovers[name])
            _take_over(recipient, offer, self._run_id)
            ratings = read_status(self._folder.path, "elo") or {}
            return Start(offer.steps, ratings.get(name))
        if recipient.config.init_path:
            path = Path(recipient.config.init_path).expanduser()
            if self._source and len(path.parts) == 1:
                path = self._source / name / path
            _initialize(recipient, _read(path), only_behavior=True)
        elif self._takeovers:
            log.warning(f"The ML-Agents run has {list(self._takeovers)} but no {name!r}, which starts afresh.")
        elif self._source:
            _initialize(recipient, self._offers or _read(self._source), only_behavior=only_behavior)
        return Start()


def _initialize(recipient: Recipient, offers: dict[str, LoadedWeights], *, only_behavior: bool) -> None:
    name = recipient.name
    if only_behavior and len(offers) == 1:
        name = next(iter(offers))
    offer = offers.get(name)
    if offer is None:
        log.warning(f"The run to start from has {list(offers)} but no {recipient.name!r}, which starts afresh.")
        return
    loaded, skipped = _inherit(recipient, offer)
    if not loaded:
        raise InputError(f"Nothing in {offer.label} fits behavior {recipient.name!r}: {'; '.join(skipped)}.")
    log.info(f"{recipient.name} starts from {loaded} weight arrays of {offer.label}.")
    if skipped:
        log.warning(f"{recipient.name} did not load: {'; '.join(skipped)}.")


def _take_over(recipient: Recipient, offer: LoadedWeights, run_id: str) -> None:
    skipped = _inherit(recipient, offer)[1]
    if offer.settings["squash"] and not recipient.policy.plain:  # Only our SAC critics share encoders.
        skipped = [each for each in skipped if not each.startswith("critic.")]
        log.warning(f"The critics of {recipient.name} start afresh, so its actor waits while they catch up.")
    elif recipient.config.algo == "poca":
        skipped = [each for each in skipped if not each.startswith("critic.")]
        log.warning(f"The critic of {recipient.name} starts afresh, since POCA's has another form here.")
    if skipped:
        raise InputError(
            f"{offer.label} does not fit behavior {recipient.name!r} as configured: {'; '.join(skipped)}. Use the "
            f"config that it was trained with, or start a new run with --initialize-from {run_id}."
        )
    optimizer = "with its optimiser" if offer.optimizer else "with a fresh optimiser"
    log.info(f"{recipient.name} goes on from step {offer.steps:,} of {offer.label}, {optimizer}.")


def _shapes(weights: State) -> State:
    return {key: each.shape for key, each in weights.items()}


def _inherit(recipient: Recipient, offer: LoadedWeights) -> tuple[int, list[str]]:
    """Copy every array whose name and shape match. Returns how many did, and what did not."""
    policy = recipient.policy.state()
    learner = recipient.learner.state()
    loaded = 0
    skipped = []
    for network, mine in {"actor": policy["actor"], **learner["networks"]}.items():
        default = mine if network == "temperature" else {}  # The temperature is often not saved.
        theirs: State = offer.networks.get(network, default)
        fits = _shapes(mine) == _shapes(theirs)
        if network == "critic" and not fits and ("targets" in learner or recipient.config.algo == "poca"):
            skipped.append("critic.* (its form differs)")  # Part of such a critic is worse than none.
            continue
        for key in mine | theirs:
            here = list(mine[key].shape) if key in mine else "absent"
            there = list(theirs[key].shape) if key in theirs else "absent"
            if here != there:
                skipped.append(f"{network}.{key} ({there} there, {here} here)")
            elif mine[key].size and theirs is not mine:
                mine[key] = theirs[key]
                loaded += 1
    if offer.optimizer and not skipped:
        learner["optimizer"] = offer.optimizer
    for sensor in sorted(policy["normalizers"].keys() | offer.normalizers.keys()):
        own, other = policy["normalizers"].get(sensor), offer.normalizers.get(sensor)
        if own and other and own["mean"].shape == other["mean"].shape:
            own.update(other)
        else:
            skipped.append(f"the normaliser of sensor {sensor}")
    recipient.policy.restore(policy)
    recipient.learner.restore(learner)
    recipient.learner.inherited()
    spec = recipient.policy.spec
    if (
        offer.spec
        and offer.spec.actions == spec.actions
        and not offer.spec.fits(spec)
        and reinterpret(offer.spec, spec)
    ):
        log.warning(
            f"Those weights had {offer.spec}, so they act differently here. Give this run that one's env.pictures and "
            "env.observations."
        )
    for key in ("activation", "action_range", "squash", "mean_limit", "normalize_limit"):
        if offer.settings.get(key, policy["network"][key]) != policy["network"][key]:
            log.warning(f"Those weights had network.{key} {offer.settings[key]}, so they act differently here.")
    return loaded, skipped
