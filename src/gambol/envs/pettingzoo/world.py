"""Copies of a PettingZoo environment, as a world."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gambol.core.samplers import Sampler, samplers_from
from gambol.core.seeds import derive_seed
from gambol.core.spaces import MASK_KEY, Codec, SpaceError, row_of
from gambol.core.steps import Actions, Rows, Steps, Tick
from gambol.core.types import Array, State
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.infos import InfoReader, as_number
from gambol.envs.gymnasium.interface import picture_of
from gambol.envs.gymnasium.parameters import apply_parameters, check_parameters
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.gymnasium.world import MAX_REPLAY, named_extras
from gambol.envs.pettingzoo.agent_mapping import AgentMapping, Member, UnlistedAgents
from gambol.envs.pettingzoo.games import Attributes, ParallelGame, Report, TurnBasedGame, game_of
from gambol.envs.seeding import Seeder, replay_attempts

_IDS_PER_COPY = 10**6  # Agent 2 of copy 3 is 3000002.


@dataclass(slots=True)
class _Row:
    """A report in arrays of its own, since an environment may reuse its buffers."""

    copy: int
    agent: Any
    member: Member
    parts: list[Array]
    mask: Array | None
    numbers: list[float]  # The reward, the group's, and then the extras.
    terminated: bool


@dataclass
class _Copy:
    """`moves` holds the numbers in each action since the reset, which is what a resume replays."""

    game: ParallelGame | TurnBasedGame
    seeder: Seeder
    unlisted: UnlistedAgents
    episode: int = 0
    samplers: Mapping[str, Sampler] = field(default_factory=dict)
    moves: list[Array] = field(default_factory=list)
    waiting: list[_Row] = field(default_factory=list)


class PettingZooWorld:
    """The agents of one team in one copy are a group. `info["group_reward"]` is what their group earned."""

    def __init__(self, envs: Sequence[Any], agent_mapping: AgentMapping, settings: GymSettings) -> None:
        self._agent_mapping = agent_mapping
        self._keys = settings.keys
        self._infos = InfoReader(settings.info_keys)
        self._copies: list[_Copy] = []
        for game in map(game_of, envs):
            seeder = Seeder(game.env, game.reset, every_episode=settings.seed_every_episode)
            self._copies.append(_Copy(game, seeder, UnlistedAgents(agent_mapping, game.env)))
        self.specs = agent_mapping.specs
        self._seed = 0
        self._current = 0  # The index of the copy that is running.
        self._samplers: dict[str, Sampler] = {}

    def _who(self) -> str:
        return f"Environment {self._current}"

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        check_parameters(Attributes(self._copies[0].game.env), list(parameters))
        self._samplers = dict(parameters)

    def picture(self) -> tuple[Array, float]:
        with blaming(self._who):
            return picture_of(self._copies[0].game.env)

    def reset(self, seed: int) -> Tick:
        self._seed = seed
        with blaming(self._who):
            for index, copy in enumerate(self._copies):
                self._current = index
                copy.episode = 0
                self._begin(copy, self._samplers, copy.seeder.first_reset)
            return self._tick([])

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        ended: list[_Row] = []
        with blaming(self._who):
            flat = {name: iter(np.concatenate(each, axis=1, dtype=np.float64)) for name, each in actions.items()}
            for index, copy in enumerate(self._copies):
                self._current = index
                moves = [next(flat[row.member.behavior]) for row in copy.waiting]
                ended += self._play(copy, moves)
                if not copy.waiting:
                    copy.episode += 1
                    self._begin(copy, self._samplers, copy.seeder.next_reset)
            if ended:  # In a turn-based game, some agents report nothing until well after the first step.
                self._infos.has_stepped = True
            return self._tick(ended)

    def _begin(self, copy: _Copy, samplers: Mapping[str, Sampler], reset: Callable[..., list[Report]]) -> None:
        seed = derive_seed(self._seed, self._current, copy.episode)
        copy.samplers = samplers
        copy.moves = []
        copy.unlisted.clear()
        prepare = partial(apply_parameters, Attributes(copy.game.env), samplers, seed)
        self._take(copy, reset(seed, prepare=prepare))
        if not copy.waiting:
            raise SpaceError("reset must leave at least one agent in env.agents")

    def _play(self, copy: _Copy, moves: Sequence[Array]) -> list[_Row]:
        if len(copy.moves) <= MAX_REPLAY:
            copy.moves += moves
        actions = {row.agent: _decoded(row.member.codec, move) for row, move in zip(copy.waiting, moves, strict=True)}
        return self._take(copy, copy.seeder.step(copy.game.step, actions))

    def _take(self, copy: _Copy, reports: list[Report]) -> list[_Row]:
        """Set `copy.waiting` to the agents that are to act, and return those that have finished."""
        earlier = {row.agent: row for row in copy.waiting}
        ended: list[_Row] = []
        copy.waiting = []
        for agent, observation, reward, terminated, truncated, info in reports:
            member = copy.unlisted.member(agent)
            over = terminated or truncated
            if observation is not None or not over:
                parts = [np.array(sensor.pick(observation)) for sensor in member.codec.sensors]
            elif agent in earlier:
                parts = earlier[agent].parts
            else:
                parts = [np.zeros(sensor.shape) for sensor in member.codec.sensors]
            mask = None if over else self._mask(member.codec, observation, info)
            numbers = [as_number(reward, "a reward")]
            numbers += [self._infos.number(info, key) for key in ("group_reward", *self._keys)]
            row = _Row(self._current, agent, member, parts, mask, numbers, terminated)
            if over:
                ended.append(row)
            else:
                copy.waiting.append(row)
        for row in ended:
            copy.unlisted.leave(row.agent)
        return ended

    def _mask(self, codec: Codec, observation: Any, info: Any) -> Array | None:
        if not codec.spec.actions.choices:
            return None
        given = observation.get(MASK_KEY) if isinstance(observation, Mapping) else None
        if given is not None:
            return codec.encode_mask(given).copy()
        mask = self._infos.mask(info, codec)
        return None if mask is None else mask.copy()

    def _tick(self, ended: list[_Row]) -> Tick:
        ended_rows: defaultdict[str, list[_Row]] = defaultdict(list)
        waiting_rows: defaultdict[str, list[_Row]] = defaultdict(list)
        for row in ended:
            ended_rows[row.member.behavior].append(row)
        for copy in self._copies:
            for row in copy.waiting:
                waiting_rows[row.member.behavior].append(row)
        tick = {}
        for name in ended_rows | waiting_rows:
            over = self._rows(name, ended_rows[name], ending=True)
            deciding = self._rows(name, waiting_rows[name], ending=False)
            tick[name] = Steps(over, deciding)
        return tick

    def _rows(self, behavior: str, rows: list[_Row], *, ending: bool) -> Rows:
        if not rows:
            return Rows.empty(self.specs[behavior])
        codec = rows[0].member.codec
        numbers = np.array([row.numbers for row in rows])
        copies, agents, teams = np.array([(row.copy, row.member.number, row.member.team) for row in rows], np.int64).T
        parts = zip(*(row.parts for row in rows), strict=True)
        result = Rows(
            copies * _IDS_PER_COPY + agents,
            tuple(sensor.encode(np.array(part)) for sensor, part in zip(codec.sensors, parts, strict=True)),
            numbers[:, 0].astype(np.float32),
            team=teams,
            group=copies * _IDS_PER_COPY + teams + 1,
            extras=named_extras(self._keys, numbers[:, 2:]),
        )
        if not np.isnan(numbers[:, 1]).all():
            result.group_reward = np.nan_to_num(numbers[:, 1], posinf=np.inf, neginf=-np.inf).astype(np.float32)
        if ending:
            result.truncated = np.array([not row.terminated for row in rows])
            return result
        if any(row.mask is not None for row in rows):
            everything = np.ones(codec.spec.actions.choices, bool)
            result.mask = np.array([everything if row.mask is None else row.mask for row in rows])
        result.mask = codec.observed_mask(result.observations, result.mask)
        return result

    def _seen(self) -> list[Array]:
        return [part for copy in self._copies for row in copy.waiting for part in row.parts]

    def state(self) -> State:
        copies = [
            {
                "episode": each.episode,
                "samplers": each.samplers,
                "moves": np.concatenate([np.zeros(0), *each.moves]),
                "origin": each.seeder.origin,
                "guests": each.unlisted.state(),
            }
            for each in self._copies
        ]
        expected = np.concatenate([part.ravel() for part in self._seen()])
        # Checkpoints store the agent mapping under "roster", and each copy's unlisted agents under "guests".
        return {"seed": self._seed, "copies": copies, "roster": self._agent_mapping.state(), "expected": expected}

    def restore(self, state: State) -> bool:
        if len(state.get("copies", ())) != len(self._copies) or not self._agent_mapping.restore(state["roster"]):
            return False
        self._seed = state["seed"]
        attempts = replay_attempts(each["origin"] for each in state["copies"])
        return any(self._replay(state, seconds) for seconds in attempts)

    def _replay(self, state: State, seconds: float) -> bool:
        deadline = 0.0
        if seconds:
            deadline = time.monotonic() + seconds
        with blaming(self._who):
            for index, (copy, saved) in enumerate(zip(self._copies, state["copies"], strict=True)):
                self._current = index
                copy.episode = saved["episode"]
                numbers = saved["moves"]
                reset = partial(copy.seeder.reset_again, origin=saved["origin"], deadline=deadline)
                self._begin(copy, samplers_from(saved["samplers"]), reset)
                while len(numbers):
                    sizes = [_width(row.member.codec) for row in copy.waiting]
                    if not 0 < sum(sizes) <= len(numbers):
                        return False
                    *moves, numbers = np.split(numbers, np.cumsum(sizes))
                    self._play(copy, moves)
                copy.unlisted.restore(saved["guests"])
        seen = self._seen()
        return bool(seen) and np.array_equal(state["expected"], np.concatenate([part.ravel() for part in seen]))

    def close(self) -> None:
        copies, self._copies = self._copies, []
        for copy in copies:
            copy.game.env.close()


def _width(codec: Codec) -> int:
    return codec.spec.actions.continuous + len(codec.spec.actions.branches)


def _decoded(codec: Codec, move: Array) -> Any:
    count = codec.spec.actions.continuous
    return row_of(codec.decode(Actions(move[None, :count], move[None, count:].astype(np.int64))), 0)
