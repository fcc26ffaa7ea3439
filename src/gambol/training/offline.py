"""Training with no simulator."""

import contextlib
from collections.abc import Mapping

from gambol.buffers.demonstrations import reading
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.types import State
from gambol.core.world import World
from gambol.envs.engine import Engine


def is_offline(config: Config) -> bool:
    learners = [each.learner for each in config.behavior_settings]
    offline = [each.offline_recording is not None for each in learners]
    if any(offline) and not all(offline):
        raise InputError(
            "Cloning a recording needs no simulator, so it cannot share a run with other learners. Train it alone."
        )
    return all(offline)


class NoWorld:
    """A world with behaviours and no agents, whose ticks only keep the loop's time."""

    def __init__(self, specs: Mapping[str, BehaviorSpec]) -> None:
        self.specs = specs

    def reset(self, seed: int) -> Tick:
        return {}

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> bool:
        return True

    def close(self) -> None:
        """There is nothing to release."""


def open_for_training(engine: Engine, parameters: Mapping[str, Sampler]) -> World:
    """Offline, an environment only lends the policy its spaces, and not even that if it would be slow to start."""
    config = engine.config
    if not is_offline(config):
        return engine.open(parameters)
    if not engine.external:
        with contextlib.closing(engine.open(parameters, 1)) as world:
            return NoWorld(
                {name: spec for name, spec in world.specs.items() if name in config.behaviors} or world.specs
            )
    specs = {}
    for name, settings in config.behaviors.items() or [(engine.options.behavior, config)]:
        recording = reading.read(str(settings.learner.offline_recording))
        specs[name or recording.name] = recording.spec
    return NoWorld(specs)
