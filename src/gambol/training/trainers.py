"""All of a run's behaviours: a trainer for each that learns, and a player for each that does not."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, ValuesView
from typing import Self

from gambol.algorithms.bc.learner import Student
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.on_policy.device_table import against_tensors
from gambol.buffers.episodes import Episodes, Tracked
from gambol.config.behavior import BehaviorConfig
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.types import State
from gambol.core.world import Batched, UnityGame, World
from gambol.diagnosis.compatibility import report_observations, require_supported
from gambol.diagnosis.health_guard import Guard
from gambol.evaluation.fixed_behavior import FixedBehavior, actions_of
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.evaluation.player_sources import build_player
from gambol.exporters.model import export_policy
from gambol.exporters.unity_check import require_unity_can_run
from gambol.importers.inheritance import Recipient
from gambol.importers.transfer import WeightSource
from gambol.networks.devices import choose_device
from gambol.policy.policy import Policy
from gambol.training.behavior_trainer import BehaviorTrainer

log = logging.getLogger(__name__)


def _say_where_observations_are(setup: LearnerSetup, trainer: BehaviorTrainer) -> None:
    world = setup.world
    if not isinstance(world, Batched) or world.device == "cpu":
        return
    if trainer.learner.takes_tensors:
        log.info(f"The observations, actions and rollout of {trainer.name} stay on {world.device}.")
    else:
        reason = against_tensors(setup) or f"{setup.behavior.algo} keeps its experience there"
        log.warning(f"Each observation of {trainer.name} is copied from {world.device} to the CPU, because {reason}.")


class Trainers(Mapping[str, BehaviorTrainer]):
    """By behaviour. Each is added when the world first shows it.

    Attributes:
        fixed: the behaviours that have a `player`.
    """

    def __init__(self, config: Config, seed: int, world: World, weights: WeightSource, threads: int) -> None:
        self._config, self._seed, self._world, self._weights = config, seed, world, weights
        self._threads = threads
        self._trainers: dict[str, BehaviorTrainer] = {}
        self.fixed: dict[str, FixedBehavior] = {}
        self._saved_fixed: State = {}  # Of those that have yet to appear again.
        self._met: set[str] = set()
        self._taught: dict[str, Tracked] = {}

    def __getitem__(self, name: str) -> BehaviorTrainer:
        return self._trainers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._trainers)

    def __len__(self) -> int:
        return len(self._trainers)

    def values(self) -> ValuesView[BehaviorTrainer]:
        return self._trainers.values()  # Faster than Mapping's, and it is called several times a tick.

    @property
    def steps(self) -> int:
        steps = 0
        for trainer in self._trainers.values():  # Hooks ask on every tick, and a generator takes far longer.
            steps += trainer.steps
        return steps

    @property
    def finished(self) -> bool:
        for trainer in self._trainers.values():
            if not trainer.finished:
                return False
        return bool(self._trainers)

    @property
    def fewest_steps_left(self) -> int:
        """No further behaviour can be finished until the run has taken this many more."""
        return min((each.fewest_steps_left for each in self._trainers.values() if not each.finished), default=0)

    @property
    def policies(self) -> dict[str, Policy]:
        return {name: trainer.policy for name, trainer in self._trainers.items()}

    def act(self) -> dict[str, Actions]:
        actions = {}
        for name, trainer in self._trainers.items():
            if len(trainer.waiting.slots):
                actions[name] = trainer.act()
        return actions | actions_of(self.fixed) if self.fixed else actions

    def check(self, tick: Tick) -> None:
        """Do all that may fail before `observe` changes any trainer. A person at the keyboard may leave here."""
        self.meet()
        for name, steps in tick.items():
            if name in self.fixed:
                self._taught[name] = self.fixed[name].observe(steps)
                self.fixed[name].decide()
            else:
                self._trainers[name].check(steps)

    def observe(self, tick: Tick) -> dict[str, Episodes]:
        """Returns the episodes that ended."""
        ended = {}
        for name, steps in tick.items():
            if name in self.fixed:
                self._show_students(name, self._taught.pop(name))
            elif episodes := self._trainers[name].observe(steps):
                ended[name] = episodes
        return ended

    def _show_students(self, teacher: str, tick: Tracked) -> None:
        for trainer in self._trainers.values():
            if trainer.finished or trainer.background:
                continue
            if isinstance(trainer.learner, Student) and trainer.learner.teacher == teacher:
                trainer.learner.watch(tick, self.fixed[teacher].decide())

    def learn(self) -> None:
        """Make the updates that are due."""
        for trainer in self._trainers.values():
            trainer.learn()

    def abandon_episodes(self) -> None:
        """The world is about to be reset."""
        for trainer in self._trainers.values():
            trainer.abandon_episodes()
        for behavior in self.fixed.values():
            behavior.abandon_episodes()

    def meet(self) -> Self:
        """Add the world's new behaviours, and check those that are back from a checkpoint."""
        for name, spec in self._world.specs.items():
            if name in self._met:
                continue
            if source := self._config.behavior(name).player:
                self._add_fixed(name, source)
            elif name in self._trainers:
                self._require_same_spec(name, spec)
            else:
                self._add_trainer(name, spec)
            if name in self._trainers:
                report_observations(self._trainers[name].policy, self._config.env.observations)
            self._met.add(name)
            self._require_fitting_teachers()
        return self

    def _add_fixed(self, name: str, source: str) -> None:
        player = build_player(source, name, self._world, slowness=self._config.env.action_repeat)
        self.fixed[name] = FixedBehavior(name, player)
        if name in self._saved_fixed:
            self.fixed[name].restore(self._saved_fixed.pop(name))

    def _add_trainer(self, name: str, spec: BehaviorSpec) -> None:
        trainer = self._create(name, spec, self._settings(name))
        if isinstance(self._world, UnityGame) and self._config.unity.check_model and not self._config.run.inference:
            require_unity_can_run(trainer.policy, self._world.unity_package())
        recipient = Recipient(name, trainer.policy, trainer.learner, trainer.config)
        trainer.start_at(self._weights.give(recipient, self._world.specs))
        if trainer.cloner:
            trainer.cloner.pretrain()
        export_policy(trainer.policy)  # Better to fail now than after hours.
        self._trainers[name] = trainer

    def _require_same_spec(self, name: str, spec: BehaviorSpec) -> None:
        saved = self._trainers[name].policy.spec
        if not spec.fits(saved):
            raise InputError(
                f"Behavior {name!r} was trained with {saved}, but now has {spec.beside(saved)}. A resume cannot change "
                f'that. Start a new run with --initialize-from "{self._config.run.id}" to keep what fits, and give it '
                f"the same config file or else --algo {self._trainers[name].config.algo}."
            )

    def _require_fitting_teachers(self) -> None:
        for name, trainer in self._trainers.items():
            if not isinstance(trainer.learner, Student) or trainer.learner.teacher not in self.fixed:
                continue
            own, teachers = trainer.policy.spec, self.fixed[trainer.learner.teacher].player.spec
            if not teachers.fits(own):
                raise InputError(f"Behavior {name!r} has {own}, but its teacher has {teachers}. Give them the same.")

    def _settings(self, name: str) -> BehaviorConfig:
        listed = self._config.behaviors
        if listed and name not in listed:
            mismatch = f"The environment has a behavior {name!r}, but the config lists {sorted(listed)}."
            if self._config.other_behaviors == "refuse":
                raise InputError(
                    f"{mismatch} Add {name!r} to the config, or rename one; in Unity the name is under Behavior "
                    "Parameters. To give unlisted behaviors the defaults, add --set other_behaviors=defaults."
                )
            if listed.keys() - self._world.specs.keys():
                log.warning(f"{mismatch} It gets the default settings.")
        return self._config.behavior(name)

    def _create(self, name: str, spec: BehaviorSpec, settings: BehaviorConfig) -> BehaviorTrainer:
        config = self._config
        require_supported(name, spec, settings)
        if config.device == "auto" and isinstance(self._world, Batched) and self._world.device != "cpu":
            device = self._world.device
        else:
            device = choose_device(config.device, name, spec, settings)
        policy = Policy(name, spec, settings.network, self._seed, device, settings.value_sets)
        policy.trained_in = config.env.model_dump(mode="json")
        setup = LearnerSetup(policy, settings, self._world, self._seed, self._threads)
        trainer = BehaviorTrainer(setup, Guard(name, config.health.limit), window=config.evaluation.episodes)
        if not config.run.inference:
            log.info(trainer.backend)
            _say_where_observations_are(setup, trainer)
        return trainer

    @contextlib.contextmanager
    def with_tensors(self) -> Iterator[None]:
        """While it lasts, a batched world leaves its observations on its device, if the learner can take them there."""
        if not isinstance(self._world, Batched):
            yield
            return
        self._world.hands_over_tensors = any(trainer.learner.takes_tensors for trainer in self._trainers.values())
        try:
            yield
        finally:
            self._world.hands_over_tensors = False

    def close(self) -> None:
        for trainer in self._trainers.values():
            if trainer.background:
                trainer.background.close()
        for behavior in self.fixed.values():
            if isinstance(behavior.player, KeyboardPlayer):
                behavior.player.close()

    def clear(self) -> None:
        """Let go of the buffers."""
        self._trainers.clear()

    def state(self) -> State:
        return {
            "behaviors": {name: trainer.state() for name, trainer in self._trainers.items()},
            "fixed_behaviors": self._saved_fixed | {name: each.state() for name, each in self.fixed.items()},
        }

    def restore(self, training: State, policies: State) -> None:
        """It takes the behaviours out of `training`, so that their buffers are not held twice."""
        states, self._saved_fixed = training.pop("behaviors"), dict(training["fixed_behaviors"])
        for name, policy in policies.items():
            trainer = self._create(name, BehaviorSpec.from_state(policy["spec"]), self._config.behavior(name))
            trainer.policy.restore(policy)
            trainer.restore(states[name])
            self._trainers[name] = trainer
