"""Starting a behaviour from another run's weights."""

import logging

from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.storage.checkpoints import Checkpoint
from gambol.training.trainee import Trainee

log = logging.getLogger(__name__)


class Donor:
    """Another run's weights, read at once, since `--force` may be about to move that run."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._label = str(checkpoint.path)
        self._policies = checkpoint.read("policies")
        self._training = checkpoint.read("training")["behaviors"]

    def give(self, trainee: Trainee, *, only_behavior: bool) -> None:
        """Copy every array whose name and shape match, and list the rest."""
        name = next(iter(self._policies)) if only_behavior and len(self._policies) == 1 else trainee.name
        if name not in self._policies:
            log.warning(f"{self._label} has {list(self._policies)} but no {name!r}, which starts afresh.")
            return
        policy, learner = trainee.policy.state(), trainee.learner.state()
        theirs = self._policies[name]
        loaded: list[str] = []
        skipped: list[str] = []
        networks = {"actor": policy["actor"], **learner["networks"]}
        offered = {"actor": theirs["actor"], **self._training[name]["learner"]["networks"]}
        for network, weights in networks.items():
            _copy_matching(network, weights, offered.get(network, {}), loaded, skipped)
        if not loaded:
            raise InputError(f"Nothing in {self._label} fits behavior {trainee.name!r}: {'; '.join(skipped)}.")
        for sensor in sorted(policy["normalizers"].keys() | theirs["normalizers"].keys()):
            mine, other = policy["normalizers"].get(sensor), theirs["normalizers"].get(sensor)
            if mine and other and mine["mean"].shape == other["mean"].shape:
                mine.update(other)
            else:
                skipped.append(f"the normaliser of sensor {sensor}")
        trainee.policy.restore(policy)
        trainee.learner.restore(learner)
        log.info(f"{trainee.name} starts from {len(loaded)} weight arrays of {self._label}.")
        if skipped:
            log.warning(f"{trainee.name} did not load: {'; '.join(skipped)}.")
        for key in ("activation", "action_range"):
            if theirs["network"][key] != policy["network"][key]:
                log.warning(f"Those weights had network.{key} {theirs['network'][key]}, so they act differently here.")


def _copy_matching(network: str, mine: State, theirs: State, loaded: list[str], skipped: list[str]) -> None:
    for key in mine | theirs:
        here, there = (list(side[key].shape) if key in side else "absent" for side in (mine, theirs))
        if here != there:
            skipped.append(f"{network}.{key} ({there} there, {here} here)")
        elif mine[key].size:
            mine[key] = theirs[key]
            loaded.append(key)
