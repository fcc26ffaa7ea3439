"""Copies of one Gymnasium environment, as a world with one behaviour."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from gambol.core.checks import all_true
from gambol.core.samplers import Sampler, samplers_from
from gambol.core.seeds import derive_seed
from gambol.core.spaces import Codec, SpaceError
from gambol.core.steps import NO_IDS, Actions, Rows, Steps, Tick
from gambol.core.types import Array, State
from gambol.core.world import Goals
from gambol.envs.env_errors import misfit
from gambol.envs.gymnasium.buffers import TRUNCATED, Buffers
from gambol.envs.gymnasium.goals import goals_of
from gambol.envs.gymnasium.group import Replay
from gambol.envs.gymnasium.reward_terms import as_extras
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.seeding import replay_attempts

MAX_REPLAY = 100_000  # Steps. The actions of a longer episode are not kept, so it cannot be restored.


class Runner(Protocol):
    """Whatever steps the environments: an EnvGroup, or a pool of them."""

    buffers: Buffers
    origins: dict[int, State | None]
    reward_terms: dict[int, dict[str, float]]

    def reset(self) -> None: ...

    def step(self) -> list[int]:
        """Returns the environments that had to be replaced, and so stand at the start of an episode."""

    def replay(self, replay: Replay) -> bool: ...

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None: ...

    def picture(self) -> tuple[Array, float]: ...

    @property
    def judge(self) -> Callable[..., tuple[Array, Array]]: ...

    def close(self) -> None: ...


def named_extras(keys: Sequence[str], values: Array) -> dict[str, Array]:
    """The columns of [B, keys] that anyone reported."""
    absent = np.isnan(values)
    if absent.all():
        return {}
    return {key: values[:, column].copy() for column, key in enumerate(keys) if not absent[:, column].all()}


class GymWorld:
    """Restores each environment by resetting it as it was last reset, and replaying its episode's actions."""

    def __init__(self, behavior: str, codec: Codec, settings: GymSettings, runner: Runner) -> None:
        self._group = settings.shared_seeds
        self.specs = {behavior: codec.spec}
        self._behavior = behavior
        self._codec = codec
        self._keys = settings.keys
        self._runner = runner
        self._buffers = runner.buffers
        self._ids = np.arange(len(self._buffers.reward), dtype=np.int64)
        self._no_rows = Rows.empty(codec.spec)
        self._seed = 0
        self._no_extras = np.full_like(self._buffers.extras, np.nan).tobytes()
        self._episodes = [0] * len(self._ids)
        self._tick = 0
        self._began_at = [0] * len(self._ids)
        self._history: deque[Actions] = deque(maxlen=MAX_REPLAY)
        self._samplers: dict[str, Sampler] = {}
        self._began_under = [self._samplers] * len(self._ids)

    @property
    def _lengths(self) -> Array:
        """[N] the steps in each open episode."""
        return self._tick - np.array(self._began_at, np.int64)

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        if parameters != self._samplers:
            self._samplers = dict(parameters)
            self._runner.set_parameters(self._samplers)

    def picture(self) -> tuple[Array, float]:
        return self._runner.picture()

    def reset(self, seed: int) -> Tick:
        self._began_under = [self._samplers] * len(self._ids)
        self._seed = seed
        self._episodes = [0] * len(self._ids)
        self._began_at = [self._tick] * len(self._ids)
        self._history.clear()
        self._plan_seeds(ahead=0)
        self._runner.reset()
        self._plan_seeds(ahead=1)
        deciding = self._deciding(np.zeros(len(self._ids), np.float32), {})
        return {self._behavior: Steps(self._no_rows, deciding)}

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        buffers, own = self._buffers, actions[self._behavior]
        if buffers.continuous.size:
            buffers.continuous[...] = own.continuous
        if buffers.discrete.size:
            buffers.discrete[...] = own.discrete
        self._history.append(own)
        replaced = self._runner.step()
        self._tick += 1
        reward = buffers.reward.copy()
        extras = {} if buffers.extras.tobytes() == self._no_extras else named_extras(self._keys, buffers.extras)
        over = buffers.ending.nonzero()[0]
        if not len(over) and not replaced:
            return {self._behavior: Steps(self._no_rows, self._deciding(reward, extras))}
        ended = self._ended(over, reward, extras) if len(over) else self._no_rows
        for env in over.tolist() + replaced:
            self._begin(env)
            reward[env] = 0
            for values in extras.values():
                values[env] = np.nan
        for _ in range(len(self._history) - (self._tick - min(self._began_at))):
            self._history.popleft()
        lost = np.array(replaced, np.int64) if replaced else NO_IDS
        return {self._behavior: Steps(ended, self._deciding(reward, extras), lost)}

    def _ended(self, over: Array, reward: Array, extras: dict[str, Array]) -> Rows:
        buffers = self._buffers
        observations = self._encode([part.take(over, 0) for part in buffers.final])
        rows = Rows(over, observations, reward[over], buffers.ending[over] == TRUNCATED)
        rows.mask = self._codec.final_mask(observations)
        for key, values in extras.items():
            rows.extras[key] = values[over]
        terms = [self._runner.reward_terms.pop(env) for env in over.tolist()]
        if any(terms):
            rows.extras |= as_extras(terms)
        if buffers.goal_info.size:
            rows.goal_info = buffers.goal_info[over]
        return rows

    def _begin(self, env: int) -> None:
        self._began_under[env] = self._samplers
        self._began_at[env] = self._tick
        self._episodes[env] += 1
        self._plan_seed(env, ahead=1)

    def _plan_seeds(self, ahead: int) -> None:
        for env in range(len(self._ids)):
            self._plan_seed(env, ahead)

    def _plan_seed(self, env: int, ahead: int) -> None:
        self._buffers.seeds[env] = derive_seed(self._seed, env // self._group, self._episodes[env] + ahead)

    def _encode(self, parts: Sequence[Array]) -> tuple[Array, ...]:
        sensors = self._codec.sensors
        try:
            if len(sensors) == 1:
                return (sensors[0].encode(parts[0]),)
            return tuple(sensor.encode(part) for sensor, part in zip(sensors, parts, strict=True))
        except SpaceError as error:
            raise misfit("The environment", error) from error

    def _deciding(self, reward: Array, extras: dict[str, Array]) -> Rows:
        mask = None if all_true(self._buffers.mask) else self._buffers.mask.copy()
        observations = self._encode(self._buffers.observations)
        rows = Rows(self._ids, observations, reward, mask=self._codec.observed_mask(observations, mask), extras=extras)
        if self._buffers.goal_info.size:
            rows.goal_info = np.where(self._lengths[:, None] > 0, self._buffers.goal_info, np.nan)
        return rows

    def goals(self) -> Goals:
        return goals_of(self._codec, self._runner.judge, self._buffers.goal_info.shape[1])

    def state(self) -> State:
        blank = Actions(self._buffers.continuous, self._buffers.discrete)
        history = [np.stack(part)[1:] for part in zip(blank, *self._history, strict=True)]
        return {
            "seed": self._seed,
            "episodes": np.array(self._episodes, np.int64),
            "lengths": self._lengths,
            "history": history,
            "samplers": self._began_under,
            "origins": [self._runner.origins[env] for env in self._ids.tolist()],
            "expected": [part.copy() for part in (*self._buffers.observations, self._buffers.mask)],
        }

    def restore(self, state: State) -> bool:
        history = Actions(*state.get("history", (NO_IDS, NO_IDS)))
        if (
            "lengths" not in state
            or len(state["lengths"]) != len(self._ids)
            or state["lengths"].max() > len(history.continuous)
        ):
            return False
        self._seed = state["seed"]
        self._episodes = state["episodes"].tolist()
        self._began_at = (self._tick - state["lengths"]).tolist()
        self._history = deque(map(Actions, *history), maxlen=MAX_REPLAY)
        self._began_under = [samplers_from(each) for each in state.get("samplers", self._began_under)]
        origins = state.get("origins", [None] * len(self._ids))
        return any(
            self._replay(Replay(history, self._lengths, self._began_under, origins, seconds), state["expected"])
            for seconds in replay_attempts(origins)
        )

    def _replay(self, replay: Replay, expected: Sequence[Array]) -> bool:
        self._plan_seeds(ahead=0)
        if not self._runner.replay(replay):
            return False
        self._plan_seeds(ahead=1)
        return all(map(np.array_equal, expected, (*self._buffers.observations, self._buffers.mask)))

    def close(self) -> None:
        self._runner.close()
