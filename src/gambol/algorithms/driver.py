"""What the on-policy and off-policy drivers have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from gambol.algorithms import health_signals
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.exploration import GsdeNoise
from gambol.algorithms.learner import Learner, LearnerSetup
from gambol.algorithms.learning_rate import RateSchedule
from gambol.buffers.episodes import Turn
from gambol.config.fields import merged
from gambol.core.schedules import scheduled
from gambol.core.seeds import derive_seed, generator
from gambol.core.types import Array, State
from gambol.networks.optimizer import Optimizer
from gambol.networks.own_network import OwnNetwork
from gambol.plug_ins.attributes import Weights
from gambol.plug_ins.extensible import Extensible
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy
from gambol.rewards.signal_set import SignalSet


class Driver(Extensible, Learner):
    """It owns the buffer, the timing of updates, the reward signals and the state. A subclass supplies the objective.

    Attributes:
        settings: the `learner` section.
        spec: the behaviour's sensors and actions.
        actor: the policy's network, which is what is exported.
        optimizer: the one that trains it.
        signal_count: S, the number of reward signals.
        progress: the share of training that is done, from 0 to 1.
        rng: a generator for use in updates, which checkpoints keep.
    """

    optimizer: Optimizer
    _with_kernels: ClassVar[str] = ""  # The `module:Class` of a subclass that makes the same updates faster.
    # For `compile`: the methods that state its losses, and those that they call to draw noise or keep metrics.
    _losses: ClassVar[tuple[str, ...]] = ()
    _side_effects: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setup: LearnerSetup) -> None:
        policy, behavior, seed = setup.policy, setup.behavior, setup.seed
        super().__init__(f"The algorithm {behavior.algo}", derive_seed(seed, policy.name), threaded=behavior.threaded)
        settings: Any = behavior.learner
        self.settings, self.rate_schedule = settings, RateSchedule(settings)
        self.spec, self.actor = policy.spec, policy.actor
        self.rng = generator(seed, policy.name, "updates")
        self.progress = 0.0
        self._policy = policy
        self._signals = SignalSet(policy, behavior, seed)
        self.signal_count = len(self._signals)
        self._minibatch_rng = generator(seed, policy.name, "minibatches")
        self._network_rng = generator(seed, policy.name, "own networks")
        self._gsde = GsdeNoise(policy.actor, settings.gsde_redraw_every)
        self._logged: dict[str, list[Tensor | float]] = {}

    @classmethod
    def create(cls, setup: LearnerSetup) -> Self:
        learner = cls(setup)
        learner._run_build()
        for weights in learner._own_weights().values():
            learner._move_to_device(weights)
        learner._after_build()
        if setup.behavior.compile:
            Compiler(setup.policy.name, setup.policy.device).compile_methods(learner, cls._losses, cls._side_effects)
        return learner

    @abstractmethod
    def _after_build(self) -> None:
        """Make the optimisers, now that the subclass's own networks exist."""

    def new_network(self, outputs: int, extra_inputs: int = 0) -> OwnNetwork:
        """Make a network that takes the policy's observations, such as a critic. Call this in `build`.

        It has encoders and memory as the policy does, then the layers of `network.critic_hidden`, then a linear one.

        Args:
            outputs: the width of its output.
            extra_inputs: the total width of any further inputs, such as actions.

        Returns:
            A module. `network(batch.inputs, *extra)` gives [B, outputs], where each of `extra` is a [B, width] tensor.
        """
        policy = self._policy
        network = OwnNetwork(policy.view.sensors, outputs, extra_inputs, policy.config, self._network_rng)
        return network.to(policy.device)

    def scheduled(self, start: float, end: float | None) -> float:
        """Give the present value of a quantity that moves from `start` to `end` over training.

        Args:
            start: its value at step 0.
            end: its value at the last step. None keeps it at `start`.

        Returns:
            The value at `progress`, on the path that `learner.schedule` names.
        """
        return scheduled(start, end, self.progress, self.settings.schedule)

    @property
    def learning_rate(self) -> float:
        """The learning rate for now, as its schedule or a callback has set it."""
        return self.rate_schedule.at(self.progress)

    def log(self, name: str, value: Tensor | float) -> None:
        """Add a value to the run's metrics. Each summary shows the mean of what was logged since the one before.

        Args:
            name: the metric's name, such as `Losses/Baseline Loss`.
            value: a number, or a tensor of any shape, whose mean is taken.
        """
        self._logged.setdefault(name, []).append(value.detach().float().mean() if isinstance(value, Tensor) else value)

    def _take_logged(self) -> dict[str, float]:
        """Tensors are read only now, so that a device does not stall."""
        logged, self._logged = self._logged, {}
        return {name: float(np.mean(_as_floats(values))) for name, values in logged.items()}

    def _own_parameters(self) -> dict[str, Tensor]:
        """Those of the subclass's own attributes, by dotted name."""
        parameters: dict[str, Tensor] = {}
        for name, weights in self._own_weights().items():
            parameters |= parameters_of(weights, name)
        return parameters

    def _move_to_device(self, weights: Weights) -> None:
        if isinstance(weights, nn.Module):
            weights.to(self._policy.device)
        else:
            weights.data = weights.data.to(self._policy.device)

    def check_values(self, values: Tensor) -> None:
        """Show a critic's estimates to the health guard, which warns or stops the run if they run away.

        `OnPolicy` and `DQN` do this for their own critics, and `SAC` does so in its `critic_loss`.

        Args:
            values: [B, S] estimates, with a column for each reward signal.
        """
        self._check_values(values.numpy(force=True), self._signals.largest_reward)

    def _check_values(self, values: Array, largest_reward: float) -> None:
        self.log(health_signals.CRITIC, health_signals.critic_scale(values, largest_reward, self._signals.gammas))

    # Acting is split in two for `threaded`, which calls only `explore` during an update.

    @property
    @abstractmethod
    def due(self) -> bool:
        """Whether `learn` would make an update."""

    @property
    @abstractmethod
    def usual_lag(self) -> int:
        """The steps for which old weights act, if the config does not say."""

    @abstractmethod
    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision: ...

    @abstractmethod
    def record(self, turn: Turn, decision: Decision) -> None: ...

    def _sample(self, policy: Policy, turn: Turn, rng: np.random.Generator | None) -> Decision:
        return policy.decide(turn.rows.observations, turn.rows.mask, rng, self._gsde.of(turn, rng))

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        decision = self.explore(self._policy, turn, progress, rng)
        self.record(turn, decision)
        return decision

    def _small_state(self) -> State:
        """What an update changes, besides the buffer and what the driver's optimisers hold."""
        return {
            "signals": self._signals.state(),
            "rng": self._minibatch_rng.bit_generator.state,
            "update_rng": self.rng.bit_generator.state,
            "largest_reward": self._signals.largest_reward,
            "horizon": health_signals.horizon(self._signals.gammas),
            **self._own_state(),
        }

    def _restore_small_state(self, state: State) -> None:
        self._signals.restore(state["signals"])
        self._minibatch_rng.bit_generator.state = state["rng"]
        if state["update_rng"]:
            self.rng.bit_generator.state = state["update_rng"]
        gammas = self._signals.gammas
        self._signals.largest_reward = health_signals.carried_over(state["largest_reward"], state["horizon"], gammas)
        self._restore_own(state)

    def _algorithm_state(self) -> State:
        """The rest of the state. A subclass in Gambol adds to it."""
        return {"networks": {}, "optimizer": self.optimizer.state(), "gsde": self._gsde.state()}

    def state(self) -> State:
        state: State = merged(self._algorithm_state(), self._small_state())
        return state

    def restore(self, state: State) -> None:
        self.optimizer.restore(state["optimizer"])
        if state["gsde"]:
            self._gsde.restore(state["gsde"])
        self._restore_small_state(state)


def _as_floats(values: list[Tensor | float]) -> list[float]:
    on_device = [each for each in values if isinstance(each, Tensor) and not each.is_cpu]
    if len(on_device) == len(values):
        return torch.stack(on_device).tolist()
    return [float(each) for each in values]


def parameters_of(weights: Weights, prefix: str = "") -> dict[str, Tensor]:
    if isinstance(weights, nn.Module):
        return dict(weights.named_parameters(prefix))
    return {prefix: weights}


def without_repeats(parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each under the first of its names."""
    first: dict[int, str] = {}
    for name, parameter in parameters.items():
        first.setdefault(id(parameter), name)
    return {name: parameters[name] for name in first.values()}
