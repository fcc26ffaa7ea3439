"""The behaviours of a run, each taken on when it first appears."""

import logging

from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State
from gambol.core.world import World
from gambol.networks.policy import Policy
from gambol.storage.export import export_policy
from gambol.training.health import Guard
from gambol.training.learners import build_learner
from gambol.training.readiness import require_supported
from gambol.training.trainee import Trainee
from gambol.training.transfer import Donor

log = logging.getLogger(__name__)


class Cast:
    def __init__(self, config: Config, seed: int, device: str, donor: Donor | None = None) -> None:
        self.trainees: dict[str, Trainee] = {}
        self._config, self._seed, self._device, self._donor = config, seed, device, donor
        self._met: set[str] = set()

    @property
    def steps(self) -> int:
        return sum(trainee.steps for trainee in self.trainees.values())

    def meet(self, world: World) -> None:
        """Take on the world's new behaviours, and check those that are back from a checkpoint."""
        for name, spec in world.specs.items():
            if name in self._met:
                continue
            if name not in self.trainees:
                trainee = self._create(name, spec, self._settings(name, world), world)
                if self._donor:
                    self._donor.give(trainee, only_behavior=len(world.specs) == 1)
                export_policy(trainee.policy)  # Better to fail now than after hours.
                self.trainees[name] = trainee
            elif not spec.fits(saved := self.trainees[name].policy.spec):
                raise InputError(
                    f"Behavior {name!r} was trained with {saved}, but now has {spec}. A resume cannot change "
                    f"that. Start a new run with --initialize-from {self._config.run.id} to keep what fits."
                )
            self._met.add(name)

    def _settings(self, name: str, world: World) -> BehaviorConfig:
        listed = self._config.behaviors
        if listed and name not in listed:
            unused = listed.keys() - world.specs.keys()
            mismatch = f"The environment has a behavior {name!r}, but the config lists {sorted(listed)}."
            if self._config.other_behaviors == "refuse":
                raise InputError(
                    f"{mismatch} Add {name!r} to the config, or rename one; in Unity the name is under Behavior "
                    "Parameters. To give unlisted behaviors the defaults, add --set other_behaviors=defaults."
                )
            if unused:
                log.warning(f"{mismatch} It gets the default settings.")
        return self._config.behavior(name)

    def _create(self, name: str, spec: BehaviorSpec, settings: BehaviorConfig, world: World) -> Trainee:
        require_supported(name, spec, settings)
        config, policy = self._config, Policy(name, spec, settings.network, self._seed, self._device)
        policy.trained_in = config.env.model_dump(mode="json")
        learner, guard = build_learner(policy, settings, world, self._seed), Guard(name, config.health.limit)
        return Trainee(policy, learner, settings, guard, seed=self._seed, window=config.evaluation.episodes)

    def state(self) -> State:
        return {name: trainee.state() for name, trainee in self.trainees.items()}

    def restore(self, state: State, policies: State, world: World) -> None:
        for name, policy in policies.items():
            trainee = self._create(name, BehaviorSpec.from_state(policy["spec"]), self._config.behavior(name), world)
            trainee.policy.restore(policy)
            trainee.restore(state[name])
            self.trainees[name] = trainee
