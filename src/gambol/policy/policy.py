"""The policy, which maps observations to actions, in training and after it."""

import copy
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.seeds import generator
from gambol.core.spaces import Codec, Space, SpaceError, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.layers.actor_head import ActorHead, Outputs
from gambol.layers.body import Body
from gambol.policy.agent_memory import View
from gambol.policy.critic_only import actors_state, require_enough_for_actor
from gambol.policy.decision import ActionSampler
from gambol.policy.decision import Decision as Decision
from gambol.policy.distribution import Distribution as Distribution
from gambol.policy.distribution import distribution_of
from gambol.policy.encoding import encode
from gambol.policy.named_agents import NamedAgents, names_of
from gambol.policy.numpy_actor import NumpyActor
from gambol.policy.preprocessing import Preprocessor

if TYPE_CHECKING:
    import torch

    from gambol.networks.actor import Actor
    from gambol.networks.inputs import Inputs
    from gambol.policy.saved_critic import SavedCritic
    from gambol.policy.torch_actor import TorchActor
    from gambol.policy.values import Values


class Policy:
    """A trained behaviour, which turns observations into actions. Get one from `gambol.load`.

    It takes observations and gives actions in the environment's own spaces and units, one at a time or in batches. In
    shapes, B is the size of a batch. It can be pickled and copied: a copy is on the CPU, and has weights, memories and
    a random generator of its own.

    Attributes:
        name: the behaviour's name.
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
        self.sampler = ActionSampler(spec.actions, config)
        self.scale = self.sampler.scale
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
        self._agents = NamedAgents(self.view)
        self.find_critic: Callable[[], SavedCritic] | None = None  # Set by `load`, and in training.
        self._values: Values | None = None
        self.origin: State = {}  # The run, seed, step and score of its checkpoint.
        # Set by `load`: the environment's settings and parameters in training, and whether the caller trusts them.
        self.trained_in: State = {}
        self.parameters: dict[str, Sampler] = {}
        self.trusted = False

    @property
    def observation_space(self) -> Space:
        """The Gymnasium space of the observations that it was trained on."""
        return self.codec.observation_space

    @property
    def action_space(self) -> Space:
        """The Gymnasium space of its actions."""
        return self.codec.action_space

    def act(self, observation: Any, *, mask: Any = None, deterministic: bool = True, agent: Any = None) -> Any:
        """Choose an action for one observation, or for each of a batch.

        A policy with memory, stacking or a previous action keeps them for you. Call `reset` when an episode ends.

        Args:
            observation: as the environment returns it. For a batch, each of its arrays has a leading axis of B.
            mask: [choices] or [B, choices], True for each discrete choice that is allowed. An `action_mask` in the
                observation applies too.
            deterministic: True takes the mean and the likeliest choices. False samples from `distribution`.
            agent: whose memory to use: any hashable name or, for a batch, a list of B. By default, the row's number.

        Returns:
            An action in `action_space` or, for a batch, B of them along a leading axis.

        Raises:
            InputError: the observation or the mask does not fit, holds NaN, or allows no choice.
        """
        seen, allowed, names, batched = self._see(observation, mask, agent)
        decision = self._decide_as_loaded(seen, allowed, None if deterministic else self._rng)
        if self.view.carried:
            self._agents.remember(names, seen, decision.actions, decision.memory)
        actions = self.codec.decode(decision.actions)
        return actions if batched else row_of(actions, 0)

    def reset(self, agent: Any = None) -> None:
        """Forget what agents remember of their episodes. A policy that remembers nothing does not need it.

        Args:
            agent: None for every agent, or the name of one, or a list of names. It may also be a vector environment's
                `terminated | truncated`: [B] bools, which reset the rows where they are True.
        """
        names = self._agents.forget(agent)
        if self._values:
            self._values.forget(names)

    def value(self, observation: Any, *, mask: Any = None, agent: Any = None) -> Any:
        """Estimate the discounted return from an observation, in the task's own reward.

        A critic of Q-values gives that of the policy's deterministic action. This needs torch and the run's checkpoint,
        and leaves the agents' memories as they are. Where the critic has an LSTM of its own, call it before each `act`.

        Args:
            observation: one or a batch, as for `act`, with any keys that only the critic sees.
            mask: as for `act`.
            agent: as for `act`.

        Returns:
            A float, or a [B] array for a batch.

        Raises:
            InputError: the policy is from an `.onnx` file, or its algorithm has no critic for a single agent.
        """
        values = self._critic()
        seen, allowed, names, batched = self._see(observation, mask, agent, for_critic=True)
        if values.has_q_values:
            actions = self._decide_as_loaded(seen, allowed, None).actions
            found = values.of_taken(seen, self.in_unit_range(actions))
        else:
            found = values.of_states(seen, {name: self._agents.ages.get(name, 0) for name in names})
        return found if batched else float(found[0])

    def q_values(self, observation: Any, action: Any = None, *, agent: Any = None) -> Any:
        """Estimate the discounted return of taking an action, for DQN, SAC and their relatives.

        As with `value`, it is in the task's own reward, and the agents' memories stay as they are.

        Args:
            observation: one or a batch, as for `act`, with any keys that only the critic sees.
            action: one in `action_space` for each observation, or None for the policy's own. Only its continuous part
                counts, so leave it out if all actions are discrete.
            agent: as for `act`.

        Returns:
            With discrete actions, [choices] values, one branch after another, and otherwise a float. For a batch these
                are [B, choices] and [B].

        Raises:
            InputError: the action lies outside `action_space`, or the policy has no critic that values actions.
        """
        values, spec = self._critic(), self.spec.actions
        if not values.has_q_values:
            raise InputError(f"The critic of {self.name!r} values states, and not actions. Use `value`.")
        if action is not None and not spec.continuous:
            raise InputError("q_values gives a value for every discrete choice, so leave out the action.")
        seen, allowed, _, batched = self._see(observation, None, agent, for_critic=True)
        if action is None:
            actions = self._decide_as_loaded(seen, allowed, None).actions
        else:
            actions = self.codec.encode_actions(action, len(seen[0]))
            if ((actions.continuous < self.scale.low) | (actions.continuous > self.scale.high)).any():
                raise InputError(
                    f"The action {action} is outside {self.action_space}, where the critic has learned nothing. "
                    "Give it in the environment's units, within those bounds."
                )
        found = values.of_actions(seen, self.in_unit_range(actions))
        if spec.choices:
            return found if batched else found[0]
        return found[:, 0] if batched else float(found[0, 0])

    def distribution(self, observation: Any, *, mask: Any = None, agent: Any = None) -> Distribution:
        """Give the probabilities, or the mean and spread, behind the next `act`. Memories stay as they are.

        Args:
            observation: one or a batch, as for `act`.
            mask: as for `act`. A choice that is not allowed has a probability of 0.
            agent: as for `act`.

        Returns:
            The distribution, in the task's units.

        Raises:
            InputError: the policy is from an `.onnx` file, which gives only actions.
        """
        seen, allowed, _, batched = self._see(observation, mask, agent)
        outputs = self._as_loaded().outputs(seen)
        decision = self.sampler.decide(outputs, allowed, None)
        found = distribution_of(self.spec.actions, self.config, self.scale, decision.record, allowed)
        return found if batched else Distribution(*row_of(tuple(vars(found).values()), 0))

    def __repr__(self) -> str:
        return f"<Policy {self.name!r}: {self.spec}>"

    def __getstate__(self) -> State:
        """It shares nothing that changes with this policy, so that a shallow copy is as separate as a deep one."""
        changing = {
            "policy": self.state(),
            "rng": self._rng,
            "trained_in": self.trained_in,
            "parameters": self.parameters,
            "origin": self.origin,
        }
        # In training it is a trainer's method, which must not be copied with it.
        find_critic = None if inspect.ismethod(self.find_critic) else self.find_critic
        fixed = {"name": self.name, "trusted": self.trusted, "find_critic": find_critic}
        return {**fixed, "agents": self._agents.state(), **copy.deepcopy(changing)}

    def __setstate__(self, state: State) -> None:
        vars(self).update(vars(Policy.from_state(state["name"], state["policy"], trust=True)))
        self._agents.restore(state["agents"])
        self.find_critic = state["find_critic"]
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
        return self.sampler.decide(self._as_loaded().outputs(seen), mask, rng)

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

    def _see(
        self, observation: Any, mask: Any, agent: Any, *, for_critic: bool = False
    ) -> tuple[tuple[Array, ...], Array | None, list[Hashable], bool]:
        """The view's observations, the mask, each row's agent, and whether the caller gave a batch."""
        try:
            observations, allowed, batched = encode(
                self.codec, observation, mask, () if for_critic else self.view.critic_only
            )
        except SpaceError as error:
            raise InputError(f"Policy {self.name!r} cannot {'value it' if for_critic else 'act'}: {error}.") from None
        names = names_of(agent, len(observations[0]), batched=batched)
        return self._agents.see(observations, names), allowed, names, batched

    def _critic(self) -> "Values":
        if self.find_critic is None:
            raise InputError(f"Policy {self.name!r} has only its actor. For values, load the run that it came from.")
        saved = self.find_critic()
        if self._values is None or self._values.saved is not saved:
            from gambol.policy.values import Values

            self._values = Values(self, saved)
        return self._values

    def in_unit_range(self, actions: Actions) -> Actions:
        scale = self.view.unit_scale
        return Actions(
            (actions.continuous.clip(scale.low, scale.high) - scale.offset) / scale.divisor, actions.discrete
        )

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
        if not isinstance(observations[0], np.ndarray):  # Then the decision is in tensors too.
            return Decision(*self._torch_actor().on_device.decide(self.inputs(observations), rng))
        if noise is not None:
            noise = noise * self._acting.noise_spreads()
        return self.sampler.decide(self._acting.outputs(observations), mask, rng, noise)

    def squashed(self, samples: Array) -> Array:
        """Release 0.1.0 has this and `blank_record`, so they stay."""
        return self.sampler.squashed(samples)

    def blank_record(self) -> dict[str, Array]:
        return self.sampler.blank_record()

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
