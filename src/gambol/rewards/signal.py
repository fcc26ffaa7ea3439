"""The base class of reward signals, and the transitions that they rate."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from torch import Tensor

from gambol.buffers.episodes import Tracked
from gambol.buffers.table import Selection
from gambol.config.rewards import SignalConfig
from gambol.core.errors import InputError
from gambol.core.imports import blaming_users_code
from gambol.core.seeds import derive_seed, generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.optimizer import with_autograd
from gambol.plug_ins.extensible import Extensible
from gambol.policy.policy import Policy


@dataclass(frozen=True)
class Transitions:
    """B transitions, as a `RewardSignal` is given them. Its arrays are NumPy's, and `len(batch)` is B.

    Observations are copied only when `observations` or `next_observations` is called, since images are large.

    Attributes:
        actions: `continuous` [B, n], between -1 and 1, and `discrete` [B, branches].
        terminated: [B] bool, True where the task ended. A time limit is no such end.
        rewards: [B] the task's own, with any group's, before scaling.
    """

    # One array for each sensor, whose rows `rows` and `next_rows` are the observations.
    before: Sequence[Array | Selection]
    after: Sequence[Array | Selection]
    rows: Array
    next_rows: Array
    actions: Actions
    terminated: Array
    rewards: Array

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, index: Array | slice) -> "Transitions":
        """Take the transitions at these indexes, or in this slice."""
        return replace(
            self,
            rows=self.rows[index],
            next_rows=self.next_rows[index],
            actions=Actions(self.actions.continuous[index], self.actions.discrete[index]),
            terminated=self.terminated[index],
            rewards=self.rewards[index],
        )

    def observations(self) -> list[Array]:
        """Give the observations that the actions answered.

        Returns:
            A [B, *shape] array for each sensor, not normalised, and stacked under `network.stack`. Any previous action
                and memory follow them.
        """
        return [each[self.rows] for each in self.before]

    def next_observations(self) -> list[Array]:
        """Give the observations that the actions led to, before any reset.

        Returns:
            Arrays in the same form as those of `observations`.
        """
        return [each[self.next_rows] for each in self.after]


class SignalSetup(NamedTuple):
    """What a reward signal is made from. `name` is its key under `rewards`."""

    name: str
    settings: Any
    policy: Policy
    seed: int
    threaded: bool = False


class RewardSignal(Extensible):
    """The base class of reward signals, such as a bonus for novelty. Subclass it, and write `reward`.

    A signal has a discount (`gamma`), a weight (`strength`) and a value head of its own, and works with every algorithm
    that has a critic. Name it under `rewards` as `module:Name`.

    Attributes:
        Settings: the class of its section under `rewards`. Nest a subclass of it in yours to add settings.
        endless: a class attribute. If True, its return runs on past the end of an episode, so ending costs nothing.
        settings: its section, as configured.
        spec: the behaviour's sensors and actions.
        observation_size: the width of what `flatten` gives.
        rng: a NumPy generator, which checkpoints keep.
    """

    Settings: TypeAlias = SignalConfig
    overridable = ("build", "reward", "observe", "learn", "endless")
    endless = False

    def __init__(self, setup: SignalSetup) -> None:
        name, self.settings, self._policy, seed, threaded = setup
        super().__init__(f"The reward signal {name}", derive_seed(seed, self._policy.name, name), threaded=threaded)
        self.spec = self._policy.spec
        self.observation_size = sum(sensor.size for sensor in self._policy.view.sensors[: len(self.spec.sensors)])
        self.rng = generator(seed, self._policy.name, name)

    @classmethod
    def create(cls, setup: SignalSetup) -> Self:
        signal = cls(setup)
        signal._run_build()
        return signal

    @abstractmethod
    def reward(self, batch: Transitions) -> Array | Tensor:
        """Compute the reward for each of some transitions.

        A replay asks about the same transition many times, so count visits in `observe`, and not here.

        Args:
            batch: B transitions.

        Returns:
            [B] finite numbers, as an array or a tensor. Gambol multiplies them by `strength`.
        """

    def observe(self, observations: Sequence[Array]) -> None:
        """Take note of what agents see in training. Each observation is passed once. By default, it does nothing.

        Args:
            observations: a [B, *shape] array for each sensor, as `Transitions.observations` gives them.
        """

    def learn(self, batch: Transitions) -> Mapping[str, float] | None:
        """Train the signal's own networks, with an optimiser of yours. By default, it does nothing.

        It is called once for each gradient step of the learner or, with a replay, as `learner.reward_steps_per_update`
        says.

        Args:
            batch: a minibatch of transitions.

        Returns:
            Metrics by name, or None.
        """
        return None

    def flatten(self, observations: Sequence[Array]) -> Array:
        """Lay the sensors side by side, as one row for each observation.

        Args:
            observations: what `observe` is given, or a batch's `observations()` or `next_observations()`.

        Returns:
            [B, observation_size] float32, not normalised, with pixels between 0 and 1.
        """
        parts = []
        for values in observations[: len(self.spec.sensors)]:
            scale = np.float32(255 if values.dtype == np.uint8 else 1)
            parts.append(values.reshape(len(values), -1) / scale)
        return np.concatenate(parts, axis=1)

    # What follows serves the drivers, and is not part of the public interface.

    def paid(self, batch: Transitions) -> Array:
        """[B] what the agents earn from it."""
        with self._own_code():
            rewards = self.reward(batch)
        rewards = np.asarray(rewards.numpy(force=True) if isinstance(rewards, Tensor) else rewards)
        if self._is_plug_in:
            rewards = self._checked(rewards, len(batch))
        return self._scaled(rewards)

    def _checked(self, rewards: Array, count: int) -> Array:
        if rewards.shape != (count,) or rewards.dtype.kind not in "biuf":
            raise InputError(
                f"{self._label} must give a number for each of {count} transitions, but gave {rewards.dtype} of the "
                f"shape {list(rewards.shape)}."
            )
        if not np.isfinite(rewards).all():
            raise InputError(f"{self._label} gave a reward that is NaN or infinite.")
        return rewards.astype(np.float32)

    def _scaled(self, rewards: Array) -> Array:
        scaled: Array = rewards * self.settings.strength
        return scaled

    def watch(self, tick: Tracked) -> None:
        with blaming_users_code(self._label):
            if tick.ended:
                self.observe(tick.ended.rows.observations)
            if len(tick.deciding):
                self.observe(tick.deciding.observations)

    def train(self, batch: Transitions) -> dict[str, float]:
        with self._own_code(), with_autograd():
            return {name: float(value) for name, value in (self.learn(batch) or {}).items()}

    def state(self) -> State:
        return {"rng": self.rng.bit_generator.state, **self._own_state()}

    def restore(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        self._restore_own(state)
