"""The policy, which maps observations to actions, in training and after it."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.checks import find_stuck
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.seeds import generator
from gambol.core.spaces import MASK_KEY, Codec, Space, SpaceError, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.layers.actor_head import ActorHead, Outputs
from gambol.layers.body import Body
from gambol.layers.operations import FORBIDDEN, HALF_LOG_TAU
from gambol.networks.distributions import ActionScale, choose, log_softmax, squashed_moments
from gambol.policy.agent_memory import AgentMemory, View
from gambol.policy.critic_only import actors_state, require_enough_for_actor
from gambol.policy.numpy_actor import NumpyActor
from gambol.policy.preprocessing import Preprocessor

if TYPE_CHECKING:
    import torch

    from gambol.networks.actor import Actor
    from gambol.networks.inputs import Inputs
    from gambol.policy.torch_actor import TorchActor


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
    """A behaviour's trained network, with its preprocessing and action scaling. Get one from `gambol.load`.

    It can be pickled and copied. A copy is on the CPU, and has weights, memories and a generator of its own.
    """

    def __init__(
        self,
        name: str,
        spec: BehaviorSpec,
        config: NetworkConfig,
        seed: int = 0,
        device: str = "cpu",
        signals: int = 1,
        *,
        weights: State | None = None,
    ) -> None:
        """`signals` counts the sets of values that DQN keeps. Given the actor's `weights`, it needs no torch."""
        self.name = name
        self.spec = spec
        self.config = config
        self.signals = signals
        if not sum(sensor.size for sensor in spec.sensors) or not (spec.actions.continuous or spec.actions.branches):
            raise InputError(f"Behavior {name!r} has {spec}. It needs at least one of each to learn.")
        if config.squash and not spec.actions.is_bounded:
            raise InputError(
                f"Behavior {name!r} has continuous actions without bounds, so tanh cannot span them. Give the action "
                "space finite bounds, or use ppo."
            )
        self.view = View(spec, config)
        if config.critic_only:
            require_enough_for_actor(name, spec, self.view.critic_only)
        self.body = Body(self.view.actor_sensors, config.hidden, config)
        self.head = ActorHead(spec.actions, config, signals)
        self.plain = Body(self.view.sensors, config.hidden, config).plain
        self.scale = ActionScale.of(spec.actions, config.action_range)
        preprocessor = Preprocessor(self.view.sensors, len(spec.sensors), config)
        self._preprocessor = preprocessor
        self.normalizers = preprocessor.normalizers
        self.update_normalizers = preprocessor.update
        self.flat = preprocessor.flat
        self._acting: NumpyActor | TorchActor
        if weights is None or config.encoder:
            self._acting = self._new_torch_actor(seed, device, weights)
        else:
            self._acting = NumpyActor(self.body, self.head, preprocessor, weights, self.view.for_actor)
        self._begin(seed)

    def _begin(self, seed: int) -> None:
        self._rng = generator(seed, self.name, "act")
        self._agent_memory = AgentMemory(self.view)
        self._slots: dict[Hashable, int] = {}
        self.origin: State = {}  # The run, seed, step and score of its checkpoint.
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
        decision = self._decide_as_loaded(seen, allowed, None if deterministic else self._rng)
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
        decision = self._decide(self._as_loaded().outputs(seen), allowed, None)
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
            log_std = np.broadcast_to(decision.record["log_std"], mean.shape)
            std = np.exp(log_std)
            entropy = (log_std + HALF_LOG_TAU + 0.5).sum(1) + np.log(scale[scale > 0]).sum()
            probabilities = []
            for choices in actions.branch_slices:
                log_probabilities = log_softmax(logits[:, choices])
                probabilities.append(np.exp(log_probabilities))
                entropy = entropy - (probabilities[-1] * log_probabilities).sum(1)
            if self.config.squash:
                std, added = squashed_moments(mean, std)
                entropy = entropy + added.sum(1)
        parts = (self.squashed(mean) * scale + self.scale.offset, std * scale, tuple(probabilities), entropy)
        if not batched:
            parts = row_of(parts, 0)
        return Distribution(*parts)

    def __repr__(self) -> str:
        return f"<Policy {self.name!r}: {self.spec}>"

    def __getstate__(self) -> State:
        """It shares nothing that changes with this policy, so that a shallow copy is as separate as a deep one."""
        changing = {
            "policy": self.state(),
            "memory": self._agent_memory.state(),
            "rng": self._rng,
            "trained_in": self.trained_in,
            "parameters": self.parameters,
            "origin": self.origin,
        }
        return {"name": self.name, "trusted": self.trusted, "slots": dict(self._slots), **copy.deepcopy(changing)}

    def __setstate__(self, state: State) -> None:
        vars(self).update(vars(Policy.from_state(state["name"], state["policy"], trust=True)))
        self._agent_memory.restore(state["memory"])
        self._slots = state["slots"]
        self._rng = state["rng"]
        self.trained_in = state["trained_in"]
        self.parameters = state["parameters"]
        self.origin = state.get("origin", {})
        self.trusted = state["trusted"]

    # What follows serves Gambol's own packages, and is not part of the public interface.

    @cached_property
    def codec(self) -> Codec:
        return Codec.of(self.spec)

    def takes(self, spec: BehaviorSpec) -> bool:
        """Whether it can drive agents of this kind as they are."""
        return self.spec.fits(spec)

    def _decide_as_loaded(self, seen: Sequence[Array], mask: Array | None, rng: np.random.Generator | None) -> Decision:
        return self._decide(self._as_loaded().outputs(seen), mask, rng)

    @property
    def critic_only(self) -> list[str]:
        """The names of the sensors that it was trained beside, and does not need."""
        return [self.spec.sensors[index].name for index in self.view.critic_only]

    def without_critic_only(self) -> "Policy":
        """Itself or, if its critic saw more, a copy that has only the actor's sensors. That is what is shipped."""
        if not self.view.critic_only:
            return self
        policy = Policy.from_state(self.name, actors_state(self.state(), self.view.critic_only), trust=True)
        policy.origin = self.origin | {"critic_only": self.critic_only}
        policy.trained_in, policy.parameters = self.trained_in, self.parameters
        return policy

    def _encode(
        self, observation: Any, mask: Any, *, for_critic: bool = False
    ) -> tuple[list[Array], Array | None, bool]:
        """What only the critic sees is not read, and is zero, unless it is `for_critic`."""
        unread = () if for_critic else self.view.critic_only
        if mask is None and isinstance(observation, Mapping) and self.spec.actions.choices:
            is_sensor = any(sensor.path[:1] == (MASK_KEY,) for sensor in self.codec.sensors)
            if not is_sensor:
                mask = observation.get(MASK_KEY)
        try:
            first = self.codec.sensors[self.view.for_actor[0]]
            shape = first.pick(observation, None).shape
            batch = shape[:1] if len(shape) == len(first.shape) + 1 else ()
            count = batch[0] if batch else 1
            observations: list[Array] = []
            for index, sensor in enumerate(self.codec.sensors):
                if index in unread:
                    observations.append(np.zeros((count, *sensor.spec.shape), sensor.spec.dtype))
                else:
                    observations.append(sensor.encode(sensor.pick(observation, batch).reshape(count, *sensor.shape)))
            for each, values in zip(self.spec.sensors, observations, strict=True):
                if not np.isfinite(values).all():
                    raise SpaceError(f"observation {each.name!r} holds NaN or infinity")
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

    def _new_torch_actor(self, seed: int, device: str, weights: State | None) -> "TorchActor":
        from gambol.policy.torch_actor import TorchActor

        actor = TorchActor(self.name, self.view, self.config, self._preprocessor, seed, device, self.signals)
        if weights is not None:
            actor.load(weights)
        return actor

    def _torch_actor(self) -> "TorchActor":
        if isinstance(self._acting, NumpyActor):
            self._acting = self._new_torch_actor(0, "cpu", self._acting.weights())
        return self._acting

    def _as_loaded(self) -> "NumpyActor | TorchActor":
        """For the public methods, whose results must not depend on who holds the weights."""
        acting = self._acting
        return acting if isinstance(acting, NumpyActor) else acting.as_loaded()

    def with_torch(self) -> "Policy":
        """Hand its weights to a torch module, if that has not been done. Large batches then use that."""
        self._torch_actor()
        return self

    @property
    def actor(self) -> "Actor":
        """Like `device`, `inputs` and `tensor`, this implies `with_torch`."""
        return self._torch_actor().module

    @property
    def device(self) -> "torch.device":
        return self._torch_actor().device

    def inputs(self, observations: Sequence[Array], first: Array | None = None) -> "Inputs":
        """For the networks. `first` is [R] bool: the rows that start a sequence."""
        return self._torch_actor().inputs(observations, first)

    def tensor(self, values: Array) -> "torch.Tensor":
        return self._torch_actor().tensor(values)

    def weights(self) -> State:
        """A copy of the actor's, by name."""
        return self._acting.weights()

    def outputs(self, observations: Sequence[Array]) -> Outputs:
        return self._acting.outputs(observations)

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
        return self._decide(self._acting.outputs(observations), mask, rng, noise)

    def _decide(
        self, outputs: Outputs, mask: Array | None, rng: np.random.Generator | None, noise: Array | None = None
    ) -> Decision:
        features, mean, log_std, logits, memory = outputs
        if self.config.sigma == "none":
            rng = None
        samples = mean
        if rng is not None and noise is not None:
            samples = mean + np.einsum("bf,bfn->bn", features, noise * self._acting.noise_spreads())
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
        return Policy(self.name, self.spec, self.config, 0, str(self.device), self.signals)

    def copy_from(self, other: "Policy") -> None:
        self._torch_actor().copy_from(other._torch_actor())
        self._preprocessor.restore(other._preprocessor.state())

    def state(self) -> State:
        return {
            "spec": self.spec.to_state(),
            "network": self.config.model_dump(mode="json"),
            "actor": self.weights(),
            "normalizers": self._preprocessor.state(),
            "signals": self.signals,
        }

    def restore(self, state: State) -> None:
        self._torch_actor().load(state["actor"])
        self._preprocessor.restore(state["normalizers"])

    @staticmethod
    def from_state(name: str, state: State, seed: int = 0, *, trust: bool = False) -> "Policy":
        config = NetworkConfig.model_validate(state["network"])
        if config.encoder and not trust:
            raise InputError(
                f"Policy {name!r} has its own encoder, {config.encoder}. To import that, load it with trust=True."
            )
        spec = BehaviorSpec.from_state(state["spec"])
        policy = Policy(name, spec, config, seed, signals=state.get("signals", 1), weights=state["actor"])
        policy._preprocessor.restore(state["normalizers"])
        return policy
