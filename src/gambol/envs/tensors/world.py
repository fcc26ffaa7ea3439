"""A batched simulator as a world with one behaviour. N counts its environments, and no loop runs over them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from gambol.core import pictures
from gambol.core.checks import check_steps
from gambol.core.sensors import Sensor, SpaceError, follow
from gambol.core.spaces import Codec
from gambol.core.steps import Actions, Rows, Steps, Tick
from gambol.core.types import Array, on_host
from gambol.core.world import News, Statistic
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.infos import spelling
from gambol.envs.gymnasium.reward_terms import TermSums, reward_terms
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.tensors.simulator import Outcome, Simulator


class TensorWorld:
    """It cannot be restored.

    Attributes:
        hands_over_tensors: its observations stay on the device. Rewards and ends always come to the host.
    """

    def __init__(self, behavior: str, simulator: Simulator, settings: GymSettings) -> None:
        self._behavior, self._simulator, self._keys = behavior, simulator, settings.keys
        self._codec = Codec(simulator.observation_space, simulator.action_space, settings.interpretation)
        self.specs = {behavior: self._codec.spec}
        self.device, self.num_envs = str(simulator.device), simulator.num_envs
        self.hands_over_tensors = False
        self._ids = np.arange(self.num_envs, dtype=np.int64)
        self._orders = [self._order_of(sensor) for sensor in self._codec.sensors]
        self._no_rows = Rows.empty(self._codec.spec)
        self._terms = TermSums(self.num_envs)
        self._statistics: list[Statistic] = []
        self._seen: list[Tensor] = []

    def _order_of(self, sensor: Sensor) -> Tensor | None:
        """For a picture: where each value of its planes lies in the simulator's layout."""
        if sensor.layout is None:
            return None
        places = np.arange(sensor.spec.size).reshape(1, *sensor.shape)
        return torch.tensor(pictures.to_planes(places, sensor.layout).ravel(), device=self.device)

    def _encode(self, observation: Any, rows: Tensor | None = None) -> list[Tensor]:
        """Copies, since simulators write over their tensors."""
        parts = []
        for sensor, order in zip(self._codec.sensors, self._orders, strict=True):
            values = follow(observation, sensor.path).detach()
            if values.shape != (self.num_envs, *sensor.shape):
                name, shape = sensor.spec.name, list(values.shape)
                raise SpaceError(
                    f"observation {name!r} has shape {shape}, but began as {[self.num_envs, *sensor.shape]}"
                )
            values = (values if rows is None else values[rows.to(values.device)]).to(self.device)
            if order is not None:
                values = values.flatten(1)[:, order]
            kind = torch.uint8 if sensor.spec.kind == "image" else torch.float32
            parts.append(values.reshape(len(values), *sensor.spec.shape).to(kind, copy=order is None))
        return parts

    def _handed_over(self, parts: list[Tensor]) -> tuple[Any, ...]:
        return tuple(parts if self.hands_over_tensors else map(on_host, parts))

    def _deciding(self, reward: Array, extras: dict[str, Array]) -> Rows:
        observations = self._handed_over(self._seen)
        return Rows(self._ids, observations, reward, mask=self._codec.observed_mask(observations), extras=extras)

    def reset(self, seed: int) -> Tick:
        with blaming(lambda: "The simulator"):
            self._seen = self._encode(self._simulator.reset(seed))
        self._terms = TermSums(self.num_envs)
        steps = Steps(self._no_rows, self._deciding(np.zeros(self.num_envs, np.float32), {}))
        self._require_finite(steps)
        return {self._behavior: steps}

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        with blaming(lambda: "The simulator"):
            outcome = self._simulator.step(self._decode(actions[self._behavior]))
            before, self._seen = self._seen, self._encode(outcome.observation)
            return {self._behavior: self._steps_of(outcome, before)}

    def _decode(self, actions: Actions) -> Any:
        space = self._codec.action_space
        if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
            values = torch.as_tensor(actions.continuous, device=self.device)
            return values.reshape(self.num_envs, *space.shape).clone()
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and not self._codec.starts.any():
            values = torch.as_tensor(actions.discrete, device=self.device)
            return values.reshape(self.num_envs, *(space.shape or ())).clone()
        return self._as_tensors(self._codec.decode(Actions(*map(on_host, actions))))

    def _as_tensors(self, values: Any) -> Any:
        if isinstance(values, dict):
            return {key: self._as_tensors(part) for key, part in values.items()}
        if isinstance(values, tuple):
            return tuple(map(self._as_tensors, values))
        return torch.as_tensor(values, device=self.device)

    def _steps_of(self, outcome: Outcome, before: list[Tensor]) -> Steps:
        checksum = self._checksum(self._seen, outcome.reward)
        basics = [outcome.reward, outcome.terminated, outcome.truncated, checksum.expand(self.num_envs)]
        (reward, terminated, truncated, checksums), reported, terms = self._read(basics, outcome.info)
        done = (terminated + truncated) > 0
        over = done.nonzero()[0]
        if len(over) and outcome.final_info is not outcome.info:
            _, last_reported, last_terms = self._read([], outcome.final_info)
            reported, terms = _merged(reported, last_reported, done), _merged(terms, last_terms, done)
        self._terms.add(terms)
        ended = self._no_rows
        if len(over):
            rows = torch.from_numpy(over).to(self.device)
            # Where the last observation is withheld, a time-out is valued from the one before it, as RSL-RL does.
            last = [part[rows] for part in before] if outcome.final is None else self._encode(outcome.final, rows)
            extras = {key: values[over] for key, values in reported.items()} | self._terms.take(over)
            ended = Rows(over, self._handed_over(last), reward[over], terminated[over] == 0, extras=extras)
            ended.mask = self._codec.final_mask(ended.observations)
            self._read_log(outcome.info.get("log", outcome.info.get("episode")))
        going = {key: np.where(done, np.nan, values) for key, values in reported.items()}
        steps = Steps(ended, self._deciding(np.where(done, np.float32(0), reward), going))
        is_sound = bool(np.isfinite(checksums[0]))
        if len(over) and outcome.final is not None:
            is_sound &= math.isfinite(self._checksum(last, outcome.reward))
        if not is_sound:
            self._require_finite(steps)
        return steps

    def _checksum(self, parts: list[Tensor], like: Tensor) -> Tensor:
        """It is finite only if all their values are. On the host, the usual check sees to that."""
        checked = [part for part in parts if self.hands_over_tensors and part.is_floating_point()]
        return sum((part.sum() for part in checked), like.new_zeros(()))

    def _read(self, basics: list[Tensor], info: Mapping[str, Any]) -> tuple[Array, dict[str, Array], dict[str, Array]]:
        """Those, the `info` entries that are asked for, and its reward terms, all [N], in one copy to the host."""
        asked = self._columns({key: info.get(spelling(info, key)) for key in self._keys})
        terms = self._columns(reward_terms(info))
        columns = [*basics, *asked.values(), *terms.values()]
        table = on_host(torch.stack([each.float() for each in columns])) if columns else np.zeros((0, self.num_envs))
        own, of_asked, of_terms = np.split(table, [len(basics), len(basics) + len(asked)])
        return own, dict(zip(asked, of_asked, strict=True)), dict(zip(terms, of_terms, strict=True))

    def _columns(self, entries: Mapping[str, Any]) -> dict[str, Tensor]:
        """Those that have a number for each environment."""
        arrays = {key: each for key, each in entries.items() if isinstance(each, Tensor | np.ndarray)}
        tensors = {key: torch.as_tensor(each, device=self.device).flatten() for key, each in arrays.items()}
        return {key: each for key, each in tensors.items() if len(each) == self.num_envs}

    def _read_log(self, entries: Any) -> None:
        """Isaac Lab sums up the episodes that have just ended there, with each reward term."""
        if not isinstance(entries, Mapping) or "episode_len" in entries:  # ManiSkill's are of open episodes too.
            return
        tensors = {key: each for key, each in entries.items() if isinstance(each, Tensor) and each.numel()}
        means = [each.to(self.device).float().mean() for each in tensors.values()]
        numbers = dict(zip(tensors, torch.stack(means).tolist() if means else (), strict=True))
        numbers |= {key: float(each) for key, each in entries.items() if isinstance(each, Real)}
        for key, value in numbers.items():
            name = str(key).strip("/")
            self._statistics.append(Statistic(name if "/" in name else f"Info/{name}", value, "mean"))

    def _require_finite(self, steps: Steps) -> None:
        """The usual check cannot see tensors."""
        if self.hands_over_tensors:
            check_steps(self._behavior, self._codec.spec, Steps(steps.ended.on_host(), steps.deciding.on_host()))

    def news(self) -> News:
        statistics, self._statistics = self._statistics, []
        return News(statistics, intermission=False)

    def close(self) -> None:
        self._simulator.close()


def _merged(going: dict[str, Array], last: dict[str, Array], done: Array) -> dict[str, Array]:
    """After a reset, ManiSkill's `info` is the reset's, and `final_info` has the step's for everyone."""
    return going | {key: np.where(done, values, going.get(key, values)) for key, values in last.items()}
