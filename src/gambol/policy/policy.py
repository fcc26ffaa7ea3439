"""The policy, which maps observations to actions, in training and after it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.checks import find_stuck
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.seeds import generator
from gambol.core.spaces import MASK_KEY, Codec, Space, SpaceError, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.action_distribution import ActionDistribution
from gambol.networks.actor import Actor, Heads, Outputs
from gambol.networks.body import Trunk
from gambol.networks.distributions import FORBIDDEN, ActionScale, choose, squashed_moments
from gambol.networks.weights import load_weights, to_tensor, weights_of
from gambol.policy.agent_memory import AgentMemory, View
from gambol.policy.preprocessing import Preprocessor


class Decision(NamedTuple):
    """Actions for B agents, and the network outputs that a learner stores with them.

    Attributes:
        actions: what the world receives.
        record: `samples` [B, n] before scaling, `chosen` [B, branches], and the heads that they came from.
        memory: [B, size] the LSTM's next state, if there is one.
    """

    actions: Actions
    record: Mapping[str, Array] = {}
    memory: Array | None = None


@dataclass(frozen=True)
class Distribution:
    """What a policy would do. Arrays have a leading batch axis if the observation had one.

    Attributes:
        mean: [n] centre of each continuous action, in the task's units, before any clipping to its bounds.
        std: [n] its standard deviation, likewise.
        probabilities: one [choices] array for each discrete branch.
        entropy: of the whole distribution, in nats.
    """

    mean: Array
    std: Array
    probabilities: tuple[Array, ...]
    entropy: Array


class Policy:
    """A behaviour's trained network, with its preprocessing and action scaling. Get one from `gambol.load`."""

    def __init__(
        self, name: str, spec: BehaviorSpec, config: NetworkConfig, seed: int = 0, device: str = "cpu", signals: int = 1
    ) -> None:
        """`signals` counts the sets of values that DQN keeps."""
        self.name = name
        self.spec = spec
        self.config = config
        self.device = torch.device(device)
        if not sum(sensor.size for sensor in spec.sensors) or not (spec.actions.continuous or spec.actions.branches):
            raise InputError(f"Behavior {name!r} has {spec}. It needs at least one of each to learn.")
        if config.squash and not (np.abs([spec.actions.low, spec.actions.high]) < 1e30).all():
            raise InputError(
                f"Behavior {name!r} has continuous actions without bounds, so tanh cannot span them. Give the action "
                "space finite bounds, or use ppo."
            )
        self.view = View(spec, config)
        self.actor = Actor(self.view.sensors, spec.actions, config, generator(seed, name, "actor"), signals).to(device)
        self.scale = ActionScale.of(spec.actions, config.action_range)
        self._rng = generator(seed, name, "act")
        self.plain = not isinstance(self.actor.body, Trunk)
        preprocessor = Preprocessor(self.view.sensors, len(spec.sensors), config, self.device, plain=self.plain)
        self._preprocessor = preprocessor
        self.normalizers = preprocessor.normalizers
        self.update_normalizers = preprocessor.update
        self.flat = preprocessor.flat
        self.inputs = preprocessor.inputs
        self._agent_memory = AgentMemory(self.view)
        self._slots: dict[Hashable, int] = {}
        # Set by `load`: the environment's settings and parameters in training, and whether the caller trusts them.
        self.trained_in: State = {}
        self.parameters: dict[str, Sampler] = {}
        self.trusted = False

    @property
    def observation_space(self) -> Space:
        return self.codec.observation_space

    @property
    def action_space(self) -> Space:
        return self.codec.action_space

    def act(self, observation: Any, *, mask: Any = None, deterministic: bool = True, agent: Any = None) -> Any:
        """The action for one observation, or for a batch, in the environment's own spaces.

        A policy with memory, stacking or a previous action keeps them for you. Call `reset` when an episode ends.

        Args:
            observation: as the environment returns it.
            mask: True for each allowed discrete choice. An `action_mask` in the observation applies too.
            deterministic: False samples as in training.
            agent: whose memory to use: any hashable name, or a list of them for a batch. By default, the row's number.
        """
        observations, allowed, batched = self._encode(observation, mask)
        names = self._names(agent, len(observations[0]), batched=batched)
        seen = self._see(observations, names)
        decision = self.decide(seen, allowed, None if deterministic else self._rng)
        if self.view.carried:
            self._agent_memory.remember(self._admit(names), seen, decision.actions, decision.memory)
        actions = self.codec.decode(decision.actions)
        return actions if batched else row_of(actions, 0)

    def reset(self, agent: Any = None) -> None:
        """Forget an episode: every agent's, one's, a list's, or those of the rows where an array of bools is True."""
        several = isinstance(agent, list | tuple) or np.ndim(agent) > 0
        names = list(agent) if several else [agent]
        flags = [isinstance(each, bool | np.bool_) for each in names]
        if agent is None:
            names = list(self._slots)
        elif not several and flags == [True]:  # `reset(done)` for a single environment.
            names = list(self._slots) if agent else []
        elif names and all(flags):
            if not all(isinstance(name, int | np.integer) for name in self._slots):
                raise InputError("These agents have names, so `reset` needs those, and not an array of bools.")
            names = np.flatnonzero(names).tolist()
        for name in names:
            self._slots.pop(name, None)

    def distribution(self, observation: Any, *, mask: Any = None, agent: Any = None) -> Distribution:
        """The probabilities, or mean and spread, behind the next `act`. It leaves the memory as it is."""
        observations, allowed, batched = self._encode(observation, mask)
        seen = self._see(observations, self._names(agent, len(observations[0]), batched=batched))
        decision = self.decide(seen, allowed, None)
        actions = self.spec.actions
        mean = decision.record["mean"]
        scale = self.scale.scale
        logits = decision.record["logits"]
        if allowed is not None:
            logits = np.where(allowed, logits, FORBIDDEN)
        if self.config.sigma == "none":
            std = np.zeros_like(mean)
            entropy = np.zeros(len(mean))
            probabilities = [
                np.eye(size)[each] for size, each in zip(actions.branches, decision.actions.discrete.T, strict=True)
            ]
        else:
            heads = Heads(*map(torch.tensor, (mean, decision.record["log_std"], logits)))
            entropy = ActionDistribution(actions, heads, torch.tensor(True)).entropy().numpy()
            entropy = entropy + np.log(scale[scale > 0]).sum()
            probabilities = [heads.logits[:, part].softmax(1).numpy() for part in actions.branch_slices]
            std = heads.log_std.exp().expand_as(heads.mean).numpy()
            if self.config.squash:
                std, added = squashed_moments(mean, std)
                entropy = entropy + added.sum(1)
        parts = (self.squashed(mean) * scale + self.scale.offset, std * scale, tuple(probabilities), entropy)
        if not batched:
            parts = row_of(parts, 0)
        return Distribution(*parts)

    def __repr__(self) -> str:
        return f"<Policy {self.name!r}: {self.spec}>"

    # What follows serves Gambol's own packages, and is not part of the public interface.

    @cached_property
    def codec(self) -> Codec:
        return Codec.of(self.spec)

    def _encode(self, observation: Any, mask: Any) -> tuple[list[Array], Array | None, bool]:
        if mask is None and isinstance(observation, Mapping) and self.spec.actions.choices:
            is_sensor = any(sensor.path[:1] == (MASK_KEY,) for sensor in self.codec.sensors)
            if not is_sensor:
                mask = observation.get(MASK_KEY)
        try:
            first = self.codec.sensors[0]
            shape = first.pick(observation, None).shape
            batch = shape[:1] if len(shape) == len(first.shape) + 1 else ()
            count = batch[0] if batch else 1
            observations = [
                sensor.encode(sensor.pick(observation, batch).reshape(count, *sensor.shape))
                for sensor in self.codec.sensors
            ]
            for sensor, values in zip(self.spec.sensors, observations, strict=True):
                if not np.isfinite(values).all():
                    raise SpaceError(f"observation {sensor.name!r} holds NaN or infinity")
            given = None if mask is None else self.codec.encode_mask(mask, batch).reshape(count, -1)
            allowed = self.codec.observed_mask(observations, given)
            if allowed is not None:
                stuck = find_stuck(self.spec.actions, allowed)
                if stuck:
                    raise SpaceError(f"the mask allows nothing in branch {stuck[1]}; True means allowed")
        except SpaceError as error:
            raise InputError(f"Policy {self.name!r} cannot act: {error}.") from None
        return observations, allowed, bool(batch)

    def _names(self, agent: Any, count: int, *, batched: bool) -> list[Hashable]:
        names: list[Hashable]
        if agent is None:
            names = list(range(count))
        elif batched and np.iterable(agent):
            names = list(agent)
        else:
            names = [agent]
        if len(names) != count or not all(isinstance(name, Hashable) for name in names) or len(set(names)) != count:
            raise InputError(
                f"Policy {self.name!r} got {count} observations, so `agent` must be {count} different names."
            )
        return names

    def _see(self, observations: Sequence[Array], names: list[Hashable]) -> tuple[Array, ...]:
        slots = np.array([self._slots.get(name, -1) for name in names], np.int64)
        return self._agent_memory.see(observations, np.maximum(slots, 0), slots >= 0)

    def _admit(self, names: list[Hashable]) -> Array:
        """These agents' memory slots. New agents get the lowest free ones."""
        if new := [name for name in names if name not in self._slots]:
            free = sorted(set(range(len(self._slots) + len(new))) - set(self._slots.values()))
            self._slots.update(zip(new, free, strict=False))
        return np.array([self._slots[name] for name in names], np.int64)

    def tensor(self, values: Array) -> Tensor:
        return to_tensor(values, self.device)

    def outputs(self, observations: Sequence[Array]) -> Outputs:
        actor = self.actor
        if actor.suits_numpy(len(observations[0])):
            return actor.on_arrays(self.flat(observations), observations[-1] if self.config.memory else None)
        return actor.on_tensors(self.inputs(observations))

    def decide(
        self,
        observations: Sequence[Array],
        mask: Array | None,
        rng: np.random.Generator | None,
        noise: Array | None = None,
    ) -> Decision:
        """Act for a batch of agents: deterministically, or by sampling with `rng`. `observations` are the view's.

        `noise` holds each agent's [features, n] standard normal draws for gSDE. Without it each step's are new.
        """
        features, mean, log_std, logits, memory = self.outputs(observations)
        if self.config.sigma == "none":
            rng = None
        samples = mean
        if rng is not None and noise is not None:
            samples = mean + np.einsum("bf,bfn->bn", features, noise * self.actor.noise_spreads().numpy(force=True))
        elif rng is not None and mean.size:
            samples = mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32)
        masked = logits if mask is None else np.where(mask, logits, FORBIDDEN)
        chosen = choose(self.spec.actions, masked, rng if logits.size else None)
        record = {"samples": samples, "chosen": chosen, "mean": mean, "log_std": log_std, "logits": logits}
        continuous = self.scale.apply(self.squashed(samples)) if mean.size else samples
        return Decision(Actions(continuous, chosen), record, memory)

    def squashed(self, samples: Array) -> Array:
        return np.tanh(samples) if self.config.squash else samples

    def blank_record(self) -> dict[str, Array]:
        """One row of zeros in the form of `Decision.record`."""
        actions = self.spec.actions
        continuous = {name: np.zeros(actions.continuous, np.float32) for name in ("samples", "mean", "log_std")}
        chosen = np.zeros(len(actions.branches), np.int64)
        logits = np.zeros(actions.choices, np.float32)
        return {**continuous, "chosen": chosen, "logits": logits}

    def twin(self) -> "Policy":
        """A new policy of the same shape, with weights of its own."""
        return Policy(self.name, self.spec, self.config, 0, str(self.device), self.actor.signals)

    def copy_from(self, other: "Policy") -> None:
        for own, theirs in zip(self._tensors, other._tensors, strict=True):
            own.data.copy_(theirs.data)
        self._preprocessor.restore(other._preprocessor.state())

    @cached_property
    def _tensors(self) -> list[Tensor]:
        return [*self.actor.parameters(), *self.actor.buffers()]

    def state(self) -> State:
        return {
            "spec": self.spec.to_state(),
            "network": self.config.model_dump(mode="json"),
            "actor": weights_of(self.actor),
            "normalizers": self._preprocessor.state(),
            "signals": self.actor.signals,
        }

    def restore(self, state: State) -> None:
        load_weights(self.actor, state["actor"])
        self._preprocessor.restore(state["normalizers"])

    @staticmethod
    def from_state(name: str, state: State, seed: int = 0, *, trust: bool = False) -> "Policy":
        config = NetworkConfig.model_validate(state["network"])
        if config.encoder and not trust:
            raise InputError(
                f"Policy {name!r} has its own encoder, {config.encoder}. To import that, load it with trust=True."
            )
        policy = Policy(name, BehaviorSpec.from_state(state["spec"]), config, seed, signals=state.get("signals", 1))
        policy.restore(state)
        return policy
