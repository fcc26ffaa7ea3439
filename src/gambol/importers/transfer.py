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
    """Where it starts from. Only a run that is taken over has got anywhere."""

    steps: int = 0
    rating: float | None = None


def _read(path: Path) -> dict[str, LoadedWeights]:
    """By behaviour, from a run, a checkpoint, a `.pt` file or an SB3 archive."""
    if path.suffix.lower() == ".zip":
        return {path.stem: read_archive(path)}
    if path.suffix == ".pt":
        return {path.parent.name: read_torch_file(path)}
    if not RunFolder(path).checkpoints.steps() and (files := torch_files(path)):
        return {name: read_torch_file(file) for name, file in files.items()}
    return read_weights(find_checkpoint(path))


class WeightSource:
    """Supplies each behaviour that has no checkpoint, which on resume is one that appears only now."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._run_id, self._folder = config.run.id, folder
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
    offer = offers.get(next(iter(offers)) if only_behavior and len(offers) == 1 else recipient.name)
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


def _inherit(recipient: Recipient, offer: LoadedWeights) -> tuple[int, list[str]]:
    """Copy every array whose name and shape match. Returns how many did, and what did not."""
    policy, learner = recipient.policy.state(), recipient.learner.state()
    loaded, skipped = 0, []
    for network, mine in {"actor": policy["actor"], **learner["networks"]}.items():
        theirs: State = offer.networks.get(network, mine if network == "temperature" else {})  # Often not saved.
        fits = {key: each.shape for key, each in mine.items()} == {key: each.shape for key, each in theirs.items()}
        if network == "critic" and not fits and ("targets" in learner or recipient.config.algo == "poca"):
            skipped.append("critic.* (its form differs)")  # Part of such a critic is worse than none.
            continue
        for key in mine | theirs:
            here, there = (list(side[key].shape) if key in side else "absent" for side in (mine, theirs))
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
