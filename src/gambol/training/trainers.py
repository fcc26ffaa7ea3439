"""The behaviours of a run, each taken on when it first appears."""

import logging

from gambol.algorithms.bc.learner import Student
from gambol.algorithms.building import build_background, build_cloner, build_learner
from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import DqnConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import State
from gambol.core.world import World
from gambol.diagnosis.compatibility import report_observations, require_supported
from gambol.diagnosis.guard import Guard
from gambol.evaluation.fixed_behavior import FixedBehavior
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.evaluation.players import build_player
from gambol.exporters.model import export_policy
from gambol.importers.transfer import WeightSource
from gambol.networks.devices import choose_device
from gambol.policy.policy import Policy
from gambol.self_play.world import SelfPlay
from gambol.training.behavior_trainer import BehaviorTrainer

log = logging.getLogger(__name__)


class Trainers:
    def __init__(self, config: Config, seed: int, donor: WeightSource | None = None) -> None:
        self.trainers: dict[str, BehaviorTrainer] = {}
        self.performers: dict[str, FixedBehavior] = {}
        self._saved_performers: State = {}
        self._config, self._seed, self._donor = config, seed, donor
        self._met: set[str] = set()
        self.self_play = SelfPlay(seed)
        self.can_go_on = True  # With the episodes that were open at the checkpoint.

    @property
    def steps(self) -> int:
        return sum(trainer.steps for trainer in self.trainers.values())

    def meet(self, world: World) -> None:
        """Take on the world's new behaviours, and check those that are back from a checkpoint."""
        for name, spec in world.specs.items():
            if name in self._met:
                continue
            if source := self._config.behavior(name).player:
                slowness = self._config.env.action_repeat
                self.performers[name] = FixedBehavior(build_player(source, name, world, slowness=slowness))
                if name in self._saved_performers:
                    self.performers[name].restore(self._saved_performers.pop(name))
            elif name not in self.trainers:
                trainer = self._create(name, spec, self._settings(name, world), world)
                if self._donor:
                    self._donor.give(trainer, only_behavior=len(world.specs) == 1)
                if trainer.cloner:
                    trainer.cloner.pretrain()
                export_policy(trainer.policy)  # Better to fail now than after hours.
                self.trainers[name] = trainer
                self.self_play.enrol(trainer)
            elif not spec.fits(saved := self.trainers[name].policy.spec):
                raise InputError(
                    f"Behavior {name!r} was trained with {saved}, but now has {spec}. A resume cannot change "
                    f'that. Start a new run with --initialize-from "{self._config.run.id}" to keep what fits.'
                )
            if name in self.trainers:
                report_observations(self.trainers[name].policy, self._config.env.observations)
            self._met.add(name)
            self._introduce()

    def _introduce(self) -> None:
        for name, trainer in self.trainers.items():
            teacher = self.performers.get(trainer.learner.teacher) if isinstance(trainer.learner, Student) else None
            if teacher and not teacher.player.spec.fits(trainer.policy.spec):
                raise InputError(
                    f"Behavior {name!r} has {trainer.policy.spec}, but its teacher has "
                    f"{teacher.player.spec}. Give them the same."
                )

    def abandon_episodes(self) -> None:
        """The world is about to be reset."""
        for trainer in self.trainers.values():
            trainer.abandon_episodes()
        for performer in self.performers.values():
            performer.abandon_episodes()
        self.self_play.abandon_episodes()

    def act(self) -> dict[str, Actions]:
        actions = {name: trainer.act() for name, trainer in self.trainers.items() if len(trainer.waiting.rows)}
        return self.self_play.complete(actions) | self.answers()

    def answers(self) -> dict[str, Actions]:
        """The performers', each given once."""
        answers = {name: each.answer for name, each in self.performers.items() if each.answer is not None}
        for each in self.performers.values():
            each.answer = None
        return answers

    def students_of(self, teacher: str) -> list[Student]:
        learners = (each.learner for each in self.trainers.values() if not (each.finished or each.background))
        return [each for each in learners if isinstance(each, Student) and each.teacher == teacher]

    def close(self) -> None:
        for trainer in self.trainers.values():
            if trainer.background:
                trainer.background.close()
        for performer in self.performers.values():
            if isinstance(performer.player, KeyboardPlayer):
                performer.player.close()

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

    def _create(self, name: str, spec: BehaviorSpec, settings: BehaviorConfig, world: World) -> BehaviorTrainer:
        require_supported(name, spec, settings)
        signals = sum(bool(each) for _, each in settings.rewards) if isinstance(settings.learner, DqnConfig) else 1
        device = choose_device(self._config.device, name, spec, settings)
        config, policy = self._config, Policy(name, spec, settings.network, self._seed, device, signals)
        policy.trained_in = config.env.model_dump(mode="json")
        learner, guard = build_learner(policy, settings, world, self._seed), Guard(name, config.health.limit)
        trainer = BehaviorTrainer(policy, learner, settings, guard, seed=self._seed, window=config.evaluation.episodes)
        trainer.cloner = build_cloner(policy, settings, learner, self._seed)
        trainer.background = build_background(policy, settings, learner)
        return trainer

    def state(self) -> State:
        return {
            "behaviors": {name: trainer.state() for name, trainer in self.trainers.items()},
            "self_play": self.self_play.state(),
            "performers": self._saved_performers | {name: each.state() for name, each in self.performers.items()},
        }

    def restore(self, training: State, policies: State, world: World) -> None:
        """It takes the behaviours out of `training`, so that their buffers are not held twice."""
        state, self._saved_performers = training.pop("behaviors"), dict(training.get("performers", {}))
        for name, policy in policies.items():
            trainer = self._create(name, BehaviorSpec.from_state(policy["spec"]), self._config.behavior(name), world)
            trainer.policy.restore(policy)
            trainer.restore(state[name])
            self.trainers[name] = trainer
            self.self_play.enrol(trainer)
        self.can_go_on = self.self_play.restore(training.get("self_play", {}))
