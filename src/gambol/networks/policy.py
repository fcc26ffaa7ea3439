"""The policy: all that lies between an observation and an action, in training and after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.checks import find_stuck
from gambol.core.errors import InputError
from gambol.core.seeds import generator
from gambol.core.spaces import Codec, Space, SpaceError, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.actor import Actor, Heads, score
from gambol.networks.distributions import FORBIDDEN, ActionScale, choose, squashed_moments
from gambol.networks.normalizer import Moments, standardize
from gambol.networks.weights import load_weights, to_tensor, weights_of


class Decision(NamedTuple):
    """Actions for B agents, and what a learner must remember of how they came about.

    Attributes:
        actions: what the world receives.
        record: `samples` [B, n] before scaling, `chosen` [B, branches], and the heads that they came from.
    """

    actions: Actions
    record: dict[str, Array]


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
    """A behaviour's trained way of acting. Get one from `gambol.load`."""

    def __init__(
        self, name: str, spec: BehaviorSpec, config: NetworkConfig, seed: int = 0, device: str = "cpu"
    ) -> None:
        self.name, self.spec, self.config = name, spec, config
        self.device = torch.device(device)
        self.input_size = sum(sensor.size for sensor in spec.sensors)
        if not self.input_size or not (spec.actions.continuous or spec.actions.branches):
            raise InputError(f"Behavior {name!r} has {spec}. It needs at least one of each to learn.")
        if config.squash and not (np.abs([spec.actions.low, spec.actions.high]) < 1e30).all():
            raise InputError(
                f"Behavior {name!r} has continuous actions without bounds, so tanh cannot span them. Give the action "
                "space finite bounds, or use ppo."
            )
        self.normalizers = {
            index: Moments(sensor.size, config.normalize_floor)
            for index, sensor in enumerate(spec.sensors)
            if config.normalize and sensor.kind == "vector"
        }
        self.actor = Actor(self.input_size, spec.actions, config, generator(seed, name, "actor")).to(device)
        self.scale = ActionScale.of(spec.actions, config.action_range)
        self._rng = generator(seed, name, "act")
        # Set by `load`: the environment settings of training, and whether the caller trusts them.
        self.trained_in: State = {}
        self.trusted = False

    @property
    def observation_space(self) -> Space:
        return self.codec.observation_space

    @property
    def action_space(self) -> Space:
        return self.codec.action_space

    def act(self, observation: Any, *, mask: Any = None, deterministic: bool = True) -> Any:
        """The action for one observation, or for a batch, in the environment's own spaces.

        Args:
            observation: as the environment returns it.
            mask: True for each allowed discrete choice.
            deterministic: False samples as in training.
        """
        observations, allowed, batched = self._encode(observation, mask)
        actions = self.codec.decode(self.decide(observations, allowed, None if deterministic else self._rng).actions)
        return actions if batched else row_of(actions, 0)

    def distribution(self, observation: Any, *, mask: Any = None) -> Distribution:
        """The probabilities, or mean and spread, behind `act`."""
        observations, allowed, batched = self._encode(observation, mask)
        decision, actions = self.decide(observations, allowed, None), self.spec.actions
        mean, scale = decision.record["mean"], self.scale.scale
        logits = (
            decision.record["logits"] if allowed is None else np.where(allowed, decision.record["logits"], FORBIDDEN)
        )
        if self.config.sigma == "none":
            std, entropy = np.zeros_like(mean), np.zeros(len(mean))
            probabilities = [
                np.eye(size)[each] for size, each in zip(actions.branches, decision.actions.discrete.T, strict=True)
            ]
        else:
            heads = Heads(*map(torch.tensor, (mean, decision.record["log_std"], logits)))
            entropy = (
                score(actions, heads, heads.mean, torch.tensor(decision.actions.discrete), None).entropy.sum(1).numpy()
            )
            entropy = entropy + np.log(scale[scale > 0]).sum()
            probabilities = [heads.logits[:, part].softmax(1).numpy() for part in actions.branch_slices]
            std = heads.log_std.exp().expand_as(heads.mean).numpy()
            if self.config.squash:
                std, added = squashed_moments(mean, std)
                entropy = entropy + added.sum(1)
        parts = (self.squashed(mean) * scale + self.scale.offset, std * scale, tuple(probabilities), entropy)
        return Distribution(*(parts if batched else row_of(parts, 0)))

    def __repr__(self) -> str:
        return f"<Policy {self.name!r}: {self.spec}>"

    # What follows serves Gambol's own packages, and is not part of the public interface.

    @cached_property
    def codec(self) -> Codec:
        return Codec.of(self.spec)

    def _encode(self, observation: Any, mask: Any) -> tuple[list[Array], Array | None, bool]:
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
            allowed = None if mask is None else self.codec.encode_mask(mask, batch).reshape(count, -1)
            if allowed is not None and (stuck := find_stuck(self.spec.actions, allowed)):
                raise SpaceError(f"the mask allows nothing in branch {stuck[1]}; True means allowed")
        except SpaceError as error:
            raise InputError(f"Policy {self.name!r} cannot act: {error}.") from None
        return observations, allowed, bool(batch)

    def tensor(self, values: Array) -> Tensor:
        return to_tensor(values, self.device)

    def inputs(self, observations: Sequence[Array]) -> Array:
        """[B, input_size], from one [B, *shape] array for each sensor."""
        parts = []
        for index, values in enumerate(observations):
            if values.ndim > 2:
                values = values.reshape(len(values), self.spec.sensors[index].size)
            if index in self.normalizers:
                values = standardize(values, self.normalizers[index], self.config.normalize_limit)
            elif values.dtype == np.uint8:
                values = values / np.float32(255)
            parts.append(values)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def update_normalizers(self, observations: Sequence[Array]) -> None:
        for index, moments in self.normalizers.items():
            moments.update(observations[index])

    def decide(
        self,
        observations: Sequence[Array],
        mask: Array | None,
        rng: np.random.Generator | None,
        noise: Array | None = None,
    ) -> Decision:
        """Act for a batch of agents: deterministically, or by sampling with `rng`.

        `noise` holds each agent's [features, n] standard normal draws for gSDE. Without it each step's are new.
        """
        features, mean, log_std, logits = self.actor.on_arrays(self.inputs(observations))
        rng = None if self.config.sigma == "none" else rng
        samples = mean
        if rng is not None and noise is not None:
            samples = mean + np.einsum("bf,bfn->bn", features, noise * self.actor.noise_spreads().numpy(force=True))
        elif rng is not None and mean.size:
            samples = mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32)
        masked = logits if mask is None else np.where(mask, logits, FORBIDDEN)
        chosen = choose(self.spec.actions, masked, rng if logits.size else None)
        record = {"samples": samples, "chosen": chosen, "mean": mean, "log_std": log_std, "logits": logits}
        return Decision(Actions(self.scale.apply(self.squashed(samples)) if mean.size else samples, chosen), record)

    def squashed(self, samples: Array) -> Array:
        return np.tanh(samples) if self.config.squash else samples

    def blank_record(self) -> dict[str, Array]:
        """One row of zeros in the form of `Decision.record`."""
        actions = self.spec.actions
        continuous = {name: np.zeros(actions.continuous, np.float32) for name in ("samples", "mean", "log_std")}
        chosen, logits = np.zeros(len(actions.branches), np.int64), np.zeros(actions.choices, np.float32)
        return {**continuous, "chosen": chosen, "logits": logits}

    def state(self) -> State:
        return {
            "spec": self.spec.to_state(),
            "network": self.config.model_dump(mode="json"),
            "actor": weights_of(self.actor),
            "normalizers": {str(index): moments.state() for index, moments in self.normalizers.items()},
        }

    def restore(self, state: State) -> None:
        load_weights(self.actor, state["actor"])
        for index, moments in self.normalizers.items():
            moments.restore(state["normalizers"][str(index)])

    @staticmethod
    def from_state(name: str, state: State, seed: int = 0) -> "Policy":
        config = NetworkConfig.model_validate(state["network"])
        policy = Policy(name, BehaviorSpec.from_state(state["spec"]), config, seed)
        policy.restore(state)
        return policy
