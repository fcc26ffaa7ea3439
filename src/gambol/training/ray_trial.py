"""A ray sensor's sizes do not say how it grew, so the old policy plays with each reading, and the best is taken."""

import logging
from collections.abc import Mapping
from itertools import islice

from gambol.config.schema import Config
from gambol.config.transfer import TransferConfig
from gambol.core.ranges import as_ranges
from gambol.core.seeds import derive_seed, generator
from gambol.core.world import Reporting, World
from gambol.evaluation.play import play
from gambol.evaluation.player_sources import build_player
from gambol.importers.surgery.operation import Surgery
from gambol.importers.surgery.rays import layouts
from gambol.importers.transfer import WeightSource
from gambol.policy.players import Player, PolicyPlayer, RandomPlayer
from gambol.policy.policy import Policy
from gambol.storage.loading import LoadedWeights

log = logging.getLogger(__name__)

_STEPS, _FEWEST_TICKS = 10_000, 300  # For each reading.


def try_ray_layouts(world: World, weights: WeightSource, config: Config, seed: int) -> None:
    """It fills `weights.transfers`, and leaves the world to be reset."""
    if not config.starts_from_weights or config.run.resume:
        return
    if not world.specs:
        world.reset(derive_seed(seed, "rays"))  # Unity names its behaviours only once it has begun.
    for name in list(world.specs):
        settings = config.behavior(name)
        offer = None if settings.player else weights.offer_for(name, settings, world.specs)
        if offer and offer.spec and not settings.network.encoder:
            weights.transfers[name] = _Trial(name, world, offer, config, seed).best_transfer()


class _Trial:
    def __init__(self, name: str, world: World, offer: LoadedWeights, config: Config, seed: int) -> None:
        self._name, self._world, self._offer, self._config, self._seed = name, world, offer, config, seed
        settings = config.behavior(name)
        self._policy = Policy(name, world.specs[name], settings.network, seed, signals=settings.value_sets)
        self._fresh = self._policy.state()

    def best_transfer(self) -> TransferConfig:
        transfer = self._config.transfer
        for match in Surgery(self._offer, self._policy, transfer).matches.values():
            readings, sensor = dict(layouts(match)), match.new
            if not readings or any(map(sensor.is_called, [*transfer.new_slots, *transfer.removed_slots])):
                continue
            readings = {"new slots at the end": tuple(match.slots.added), **readings}
            candidates = {
                reading: transfer.model_copy(update={"new_slots": transfer.new_slots | {sensor.name: slots}})
                for reading, slots in readings.items()
            }
            scores = {reading: self._mean_reward(each) for reading, each in candidates.items()}
            best = max(scores, key=scores.__getitem__)
            transfer = candidates[best]
            tried = "; ".join(f"{reading}: {score:.3g}" for reading, score in scores.items())
            log.info(
                f"Sensor {sensor.name!r} may have grown in several ways, so {self._name} played with each. Reward for "
                f"each step: {tried}.\nIt takes the best. To choose yourself, set transfer.new_slots, as in "
                f"{{{sensor.name!r}: [{', '.join(as_ranges(readings[best]))}]}}."
            )
        return transfer

    def _player(self, name: str, players: Mapping[str, Player]) -> Player:
        if name in players:
            return players[name]
        if source := self._config.behavior(name).player:
            return build_player(source, name, self._world)
        return RandomPlayer(name, self._world.specs[name], generator(self._seed, name, "rays"))

    def _mean_reward(self, transfer: TransferConfig) -> float:
        surgery = Surgery(self._offer, self._policy, transfer)
        actor = surgery.networks(self._fresh["actor"], {})[0].weights
        self._policy.restore({"actor": actor, "normalizers": surgery.normalizers(self._fresh["normalizers"])})
        players = {self._name: PolicyPlayer(self._policy)}
        ticks = play(self._world, lambda name: self._player(name, players), derive_seed(self._seed, "rays"))
        earned, steps = 0.0, 0
        for count, tick in enumerate(islice(ticks, _STEPS)):
            for rows in tick[self._name].steps[:2] if self._name in tick else ():
                earned += sum(float(each.sum()) for each in (rows.reward, rows.group_reward) if each is not None)
                steps += len(rows)
            if steps >= _STEPS and count >= _FEWEST_TICKS:
                break
        if isinstance(self._world, Reporting):
            self._world.news()  # Those of a trial are no part of the run.
        return earned / max(steps, 1)
