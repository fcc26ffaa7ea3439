"""Starting a behaviour from another run's weights, ours, ML-Agents' or Stable-Baselines3's."""

import logging
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError, suggest
from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array, State
from gambol.importers.inheritance import Recipient, copy_matching, operate, take_over
from gambol.importers.mlagents_run import read_status, read_torch_file, torch_files
from gambol.importers.sb3.model import Sb3Model
from gambol.importers.sb3.takeover import take_over_model
from gambol.importers.surgery.sensors import sensors_of
from gambol.storage.loading import LoadedWeights, read_weights
from gambol.storage.run_folder import RunFolder, find_checkpoint, initial_weights_path

log = logging.getLogger(__name__)


class Start(NamedTuple):
    """What a behaviour begins with, besides its weights.

    Attributes:
        steps, rating: they are set only when an ML-Agents run is resumed.
        new_slots: by sensor, those that its normaliser has yet to measure.
        statistics: for `Evidence.carried`.
    """

    steps: int = 0
    rating: float | None = None
    new_slots: Mapping[int, Array] = {}
    statistics: Mapping[str, State] = {}


Offer: TypeAlias = LoadedWeights | Sb3Model


def _read(path: Path, vec_normalize: str | None) -> Mapping[str, Offer]:
    """By behaviour, from a run, a checkpoint, a `.pt` file or an SB3 archive."""
    if path.suffix.lower() == ".zip":
        return {path.stem: Sb3Model(path, vec_normalize)}
    if path.suffix == ".pt":
        return {path.parent.name: read_torch_file(path)}
    if not RunFolder(path).checkpoints.steps():
        files = torch_files(path)
        if files:
            return {name: read_torch_file(file) for name, file in files.items()}
    return read_weights(find_checkpoint(path))


class WeightSource:
    """Loads initial weights for behaviours that have no checkpoint. On resume, those are the newly appeared ones.

    Attributes:
        transfers: by behaviour, where a trial has found out more than the config's `transfer` says.
    """

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._config = config
        self._folder = folder
        self._takeovers = torch_files(folder.path) if config.run.resume else {}
        self._source: Path | None = None
        self._offers: Mapping[str, Offer] = {}
        self._read = partial(_read, vec_normalize=config.run.vec_normalize)
        self.transfers: dict[str, TransferConfig] = {}
        if config.run.initialize_from is not None:
            self._source = initial_weights_path(config.run)
            if not config.run.resume:  # At once, since `--force` may be about to move it.
                self._offers = self._read(self._source)
        for old_name in config.transfer.behaviors.values():
            if self._offers and old_name not in self._offers:
                hint = suggest(old_name, self._offers)
                raise InputError(f"transfer.behaviors: {self._source} has no behavior {old_name!r}. {hint}")

    def give(self, recipient: Recipient, present: Mapping[str, BehaviorSpec]) -> Start:
        """`present` holds all the behaviours that the world has shown."""
        name = recipient.name
        if name in self._takeovers:
            taken = read_torch_file(self._takeovers[name])
            take_over(recipient, taken, self._config.run.id)
            ratings = read_status(self._folder.path, "elo") or {}
            return Start(taken.steps, ratings.get(name))
        if self._takeovers and not recipient.config.init_path:
            log.warning(f"The ML-Agents run has {list(self._takeovers)} but no {name!r}, which starts afresh.")
            return Start()
        offer = self.offer_for(name, recipient.config, present)
        if offer is None:
            if self._source:
                log.warning(
                    f"The run to start from has {list(self._offers)} but no {name!r}, which starts afresh. If it was "
                    "renamed, say so in transfer.behaviors."
                )
            return Start()
        transfer = self.transfers.get(name, self._config.transfer)
        if offer.spec is None:
            if transfer != TransferConfig():
                cure = "Remove it, or import the model as it is with --stop-at 0, and start from that run"
                raise InputError(f"`transfer` cannot apply to {offer.label}. {cure}.")
            if isinstance(offer, Sb3Model):
                take_over_model(recipient, offer)
            else:
                copy_matching(recipient, offer)
            return Start()
        assert isinstance(offer, LoadedWeights)
        self._require_known_names(present)
        surgery = operate(recipient, offer, transfer)
        return Start(new_slots=surgery.unmeasured_slots(), statistics=surgery.statistics())

    def offer_for(self, name: str, settings: BehaviorConfig, present: Mapping[str, BehaviorSpec]) -> Offer | None:
        old_name = self._config.transfer.behaviors.get(name, name)
        if settings.init_path:
            path = Path(settings.init_path).expanduser()
            if self._source and len(path.parts) == 1:
                path = self._source / old_name / path
            offers = self._read(path)
            if len(offers) > 1 and old_name not in offers:
                raise InputError(f"{path} has {list(offers)} but no {old_name!r}. Name one in transfer.behaviors.")
            return offers.get(old_name) or next(iter(offers.values()))
        if not self._source:
            return None
        self._offers = self._offers or self._read(self._source)
        if old_name in self._offers:
            return self._offers[old_name]
        return self._renamed(name, present)

    def _renamed(self, name: str, present: Mapping[str, BehaviorSpec]) -> Offer | None:
        """The old behaviour that has no successor, if there is no doubt which that is."""
        renamed = self._config.transfer.behaviors
        trained = [each for each in present if not self._config.behavior(each).player]
        claimed: Collection[str] = {*present, *self._config.behaviors, *renamed.values()}
        if len(present) == len(self._offers) == 1:
            claimed = ()
        spare = [offer for old_name, offer in self._offers.items() if old_name not in claimed]
        newcomers = [each for each in trained if each not in self._offers and each not in renamed]
        if len(spare) == len(newcomers) == 1:
            return spare[0]
        alike = [offer for offer in spare if offer.spec and offer.spec.fits(present[name])]
        return alike[0] if len(alike) == 1 else None

    def _require_known_names(self, present: Mapping[str, BehaviorSpec]) -> None:
        """Unless a behaviour that the config lists has yet to appear."""
        config, transfer = self._config, self._config.transfer
        if config.behaviors.keys() - present.keys():
            return
        for name in transfer.behaviors.keys() - present.keys():
            log.warning(f"transfer.behaviors names {name!r}, which has not appeared. {suggest(name, present)}")
        sensors = [each for name, spec in present.items() for each in sensors_of(spec, config.behavior(name).network)]
        for key in ("sensors", "new_slots", "removed_slots"):
            for name in getattr(transfer, key):
                if not any(sensor.is_called(name) for sensor in sensors):
                    hint = suggest(name, [sensor.name for sensor in sensors])
                    raise InputError(f"transfer.{key} names a sensor {name!r}, and there is none. {hint}")
