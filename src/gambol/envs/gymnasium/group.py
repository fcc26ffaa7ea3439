"""Several environments stepped in turn: all of them in the trainer, or one worker's share."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.spaces import Codec, rows_of
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.buffers import RUNNING, TERMINATED, TRUNCATED, Buffers
from gambol.envs.gymnasium.goals import GoalInfo, GoalJudge
from gambol.envs.gymnasium.infos import InfoReader, as_number
from gambol.envs.gymnasium.interface import mask_method, picture_of, reset_env, unpack_reset, unpack_step
from gambol.envs.gymnasium.parameters import apply_parameters, check_parameters
from gambol.envs.gymnasium.reward_terms import add_terms
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.seeding import Seeder

_NUMBERS = frozenset({float, int, np.float64, np.float32})  # Rewards of these types need no check.


class Replay(NamedTuple):
    """The current episodes of N environments.

    Attributes:
        history: [T, N, ...] actions, of which each one's last `lengths` are its episode's.
        samplers: the parameters that each began under.
        origins: each one's `Seeder.origin`.
        seconds: how long to spend on repeating the resets before them.
    """

    history: Actions
    lengths: Array
    samplers: Sequence[Mapping[str, Sampler]]
    origins: Sequence[State | None]
    seconds: float = 0.0


class EnvGroup:
    """Environments `first`, `first + 1` and so on. They read and write only their own rows of the buffers.

    Attributes:
        origins: by row, the `Seeder.origin` of each episode that has begun since the caller last cleared this.
        reward_terms: likewise, the sums of each episode that has ended.
    """

    def __init__(
        self,
        envs: Sequence[gymnasium.Env[Any, Any]],
        first: int,
        codec: Codec,
        settings: GymSettings,
        goal_info: GoalInfo,
        buffers: Buffers,
    ) -> None:
        self._envs = envs
        self._codec = codec
        self._keys = settings.keys
        self.buffers = buffers
        self._rows = slice(first, first + len(envs))
        self._masks = [mask_method(env) if codec.spec.actions.choices else None for env in envs]
        every_episode = settings.seed_every_episode or settings.shared_seeds > 1
        self._seeders = [Seeder(env, partial(reset_env, env), every_episode=every_episode) for env in envs]
        self._actions = Actions(buffers.continuous[self._rows], buffers.discrete[self._rows])
        self._endings = buffers.ending[self._rows]
        self._extras = buffers.extras[self._rows]
        self._allowed = buffers.mask[self._rows]
        self._rewards: Any = buffers.reward[self._rows].data  # A memoryview is quicker to write to.
        self._vectors = _vector_rows(codec, buffers.observations[0][self._rows])
        self._blaming = blaming(self._who)
        self._infos = InfoReader(settings.info_keys)
        self._goal_info = goal_info
        self.judge = GoalJudge(envs[0], goal_info)
        self._current = first
        self._samplers: Mapping[str, Sampler] = {}
        self.origins: dict[int, State | None] = {}
        self.reward_terms: dict[int, dict[str, float]] = {}
        self._term_sums: list[dict[str, float]] = [{} for _ in envs]
        for env in envs:
            if not Codec(env.observation_space, env.action_space, settings.interpretation).spec.fits(codec.spec):
                raise InputError("The copies of the environment have different spaces. Make them all alike.")

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        check_parameters(self._envs[0], list(samplers))
        self._samplers = samplers

    def picture(self) -> tuple[Array, float]:
        with self._blaming:
            return picture_of(self._envs[0])

    def reset(self) -> None:
        with self._blaming:
            for row, seeder in enumerate(self._seeders, self._rows.start):
                self._reset(row, self._samplers, seeder.first_reset)

    def step(self) -> list[int]:
        """Apply the buffered actions, resetting each environment that ends. No episode is ever lost here."""
        actions = rows_of(self._codec.decode(self._actions), len(self._envs))
        self._endings.fill(RUNNING)
        self._extras.fill(np.nan)
        self._allowed.fill(True)
        with self._blaming:
            for index in range(len(actions)):
                self._step(index, actions[index])
        self._infos.has_stepped = True
        return []

    def replay(self, replay: Replay) -> bool:
        """Reset each as it was reset, and repeat its actions. False if one ends on the way."""
        self._endings.fill(RUNNING)
        deadline = 0.0
        if replay.seconds:
            deadline = time.monotonic() + replay.seconds
        with self._blaming:
            for row, seeder in enumerate(self._seeders, self._rows.start):
                reset = partial(seeder.reset_again, origin=replay.origins[row], deadline=deadline)
                self._reset(row, replay.samplers[row], reset)
                index, length = row - self._rows.start, int(replay.lengths[row])
                episode = Actions(*(part[len(part) - length :, row] for part in replay.history))
                for action in rows_of(self._codec.decode(episode), length):
                    self._allowed[index] = True
                    self._step(index, action)
                    if self.buffers.ending[row] != RUNNING:
                        return False
        return True

    def _who(self) -> str:
        return f"Environment {self._current}"

    def _reset(self, row: int, samplers: Mapping[str, Sampler], reset: Callable[..., Any]) -> None:
        self._current = row
        index = row - self._rows.start
        seed = int(self.buffers.seeds[row])
        prepare = partial(apply_parameters, self._envs[index], samplers, seed)
        observation, info = unpack_reset(reset(seed, prepare=prepare))
        self._write_observation(index, observation)
        self._term_sums[index] = {}
        self._allowed[index] = True
        self._read_mask(index, info)
        self.origins[row] = self._seeders[index].origin

    def _step(self, index: int, action: Any) -> None:
        """Its ending, extras and mask are written only if it has any, so the caller clears them."""
        row = self._current = self._rows.start + index
        buffers = self.buffers
        seeder = self._seeders[index]
        result = seeder.step(self._envs[index].step, action)
        if type(result) is not tuple or len(result) != 5:
            result = unpack_step(result)
        observation, reward, terminated, truncated, info = result
        self._rewards[index] = reward if type(reward) in _NUMBERS else as_number(reward, "the reward")
        has_info = type(info) is not dict or info  # An empty dict is common, and quicker to skip.
        if has_info:
            for column, key in enumerate(self._keys):
                buffers.extras[row, column] = self._infos.number(info, key)
            add_terms(self._term_sums[index], info)
        if self._goal_info.shapes:
            buffers.goal_info[row] = self._goal_info.pack(info)
        if terminated or truncated:
            buffers.ending[row] = TERMINATED if terminated else TRUNCATED
            self._write(buffers.final, observation)
            self.reward_terms[row] = self._term_sums[index]
            self._reset(row, self._samplers, seeder.next_reset)
            return
        self._write_observation(index, observation)
        if has_info or self._masks[index]:
            self._read_mask(index, info)

    def _read_mask(self, index: int, info: Any) -> None:
        if not self._allowed.size:
            return
        if method := self._masks[index]:
            given = method()
            mask = None if given is None else self._codec.encode_mask(given)
        else:
            mask = self._infos.mask(info, self._codec)
        if mask is not None:
            self._allowed[index] = mask

    def _write_observation(self, index: int, observation: Any) -> None:
        if self._vectors:
            try:
                self._vectors[index][:] = observation
                return
            except (TypeError, ValueError, BufferError):
                pass  # It has another type or shape, and is converted or refused below.
        self._write(self.buffers.observations, observation)

    def _write(self, targets: list[Array], observation: Any) -> None:
        for sensor, target in zip(self._codec.sensors, targets, strict=True):
            target[self._current] = sensor.pick(observation)

    def close(self) -> None:
        envs, self._envs = self._envs, []
        for env in envs:
            env.close()


def _vector_rows(codec: Codec, observations: Array) -> list[memoryview]:
    """Views of the rows, if an observation is one vector that needs no converting, and otherwise none.

    A memoryview takes only its own type and shape, so it checks and copies at once, in a third of NumPy's time.
    """
    sensor = codec.sensors[0]
    if sensor.path or len(sensor.shape) != 1 or sensor.space.dtype != observations.dtype:
        return []
    return [row.data for row in observations]
