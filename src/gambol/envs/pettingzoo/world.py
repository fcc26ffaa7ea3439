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
from gambol.envs.gymnasium.group import picture_of
from gambol.envs.gymnasium.infos import InfoReader, as_number
from gambol.envs.gymnasium.parameters import apply_parameters, check_parameters
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.gymnasium.world import MAX_REPLAY, named_extras
from gambol.envs.pettingzoo.agent_mapping import AgentMapping, Guests, Member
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
    guests: Guests
    episode: int = 0
    samplers: Mapping[str, Sampler] = field(default_factory=dict)
    moves: list[Array] = field(default_factory=list)
    waiting: list[_Row] = field(default_factory=list)


class PettingZooWorld:
    """The agents of one team in one copy are a group. `info["group_reward"]` is what their group earned."""

    def __init__(self, envs: Sequence[Any], agent_mapping: AgentMapping, settings: GymSettings) -> None:
        self._agent_mapping, self._keys, self._infos = agent_mapping, settings.keys, InfoReader(settings.info_keys)
        self._copies = [
            _Copy(
                game,
                Seeder(game.env, game.reset, every_episode=settings.seed_every_episode),
                Guests(agent_mapping, game.env),
            )
            for game in map(game_of, envs)
        ]
        self.specs = agent_mapping.specs
        self._seed = self._current = 0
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
            for self._current, copy in enumerate(self._copies):  # noqa: B020 (an attribute, for the blame)
                copy.episode = 0
                self._begin(copy, self._samplers, copy.seeder.first_reset)
            return self._tick([])

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        ended: list[_Row] = []
        with blaming(self._who):
            flat = {name: iter(np.concatenate(each, axis=1, dtype=np.float64)) for name, each in actions.items()}
            for self._current, copy in enumerate(self._copies):  # noqa: B020
                ended += self._play(copy, [next(flat[row.member.behavior]) for row in copy.waiting])
                if not copy.waiting:
                    copy.episode += 1
                    self._begin(copy, self._samplers, copy.seeder.next_reset)
            self._infos.has_stepped |= bool(ended)  # In a game of turns, some agents come late.
            return self._tick(ended)

    def _begin(self, copy: _Copy, samplers: Mapping[str, Sampler], reset: Callable[..., list[Report]]) -> None:
        seed, copy.samplers, copy.moves = derive_seed(self._seed, self._current, copy.episode), samplers, []
        copy.guests.clear()
        self._take(copy, reset(seed, prepare=partial(apply_parameters, Attributes(copy.game.env), samplers, seed)))
        if not copy.waiting:
            raise SpaceError("reset must leave at least one agent in env.agents")

    def _play(self, copy: _Copy, moves: Sequence[Array]) -> list[_Row]:
        if len(copy.moves) <= MAX_REPLAY:
            copy.moves += moves
        actions = {row.agent: _decoded(row.member.codec, move) for row, move in zip(copy.waiting, moves, strict=True)}
        return self._take(copy, copy.seeder.step(copy.game.step, actions))

    def _take(self, copy: _Copy, reports: list[Report]) -> list[_Row]:
        """Note who waits, and return those who have finished."""
        earlier, ended, copy.waiting = {row.agent: row for row in copy.waiting}, list[_Row](), []
        for agent, observation, reward, terminated, truncated, info in reports:
            member, over = copy.guests.member(agent), terminated or truncated
            if observation is None and over:
                parts = (
                    earlier[agent].parts
                    if agent in earlier
                    else [np.zeros(each.shape) for each in member.codec.sensors]
                )
            else:
                parts = [np.array(sensor.pick(observation)) for sensor in member.codec.sensors]
            mask = None if over else self._mask(member.codec, observation, info)
            numbers = [
                as_number(reward, "a reward"),
                *(self._infos.number(info, key) for key in ("group_reward", *self._keys)),
            ]
            (ended if over else copy.waiting).append(
                _Row(self._current, agent, member, parts, mask, numbers, terminated)
            )
        for row in ended:
            copy.guests.leave(row.agent)
        return ended

    def _mask(self, codec: Codec, observation: Any, info: Any) -> Array | None:
        if not codec.spec.actions.choices:
            return None
        given = observation.get(MASK_KEY) if isinstance(observation, Mapping) else None
        mask = self._infos.mask(info, codec) if given is None else codec.encode_mask(given)
        return None if mask is None else mask.copy()

    def _tick(self, ended: list[_Row]) -> Tick:
        sorted_rows: defaultdict[str, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
        for kind, rows in enumerate((ended, (row for copy in self._copies for row in copy.waiting))):
            for row in rows:
                sorted_rows[row.member.behavior][kind].append(row)
        return {
            name: Steps(self._rows(name, over, ending=True), self._rows(name, waiting, ending=False))
            for name, (over, waiting) in sorted_rows.items()
        }

    def _rows(self, behavior: str, rows: list[_Row], *, ending: bool) -> Rows:
        if not rows:
            return Rows.empty(self.specs[behavior])
        codec, numbers = rows[0].member.codec, np.array([row.numbers for row in rows])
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
        elif any(row.mask is not None for row in rows):
            everything = np.ones(codec.spec.actions.choices, bool)
            result.mask = np.array([everything if row.mask is None else row.mask for row in rows])
        if not ending:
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
                "guests": each.guests.state(),
            }
            for each in self._copies
        ]
        expected = np.concatenate([part.ravel() for part in self._seen()])
        return {"seed": self._seed, "copies": copies, "roster": self._agent_mapping.state(), "expected": expected}

    def restore(self, state: State) -> bool:
        if len(state.get("copies", ())) != len(self._copies) or not self._agent_mapping.restore(state["roster"]):
            return False
        self._seed = state["seed"]
        attempts = replay_attempts(each["origin"] for each in state["copies"])
        return any(self._replay(state, seconds) for seconds in attempts)

    def _replay(self, state: State, seconds: float) -> bool:
        deadline = time.monotonic() + seconds if seconds else 0.0
        with blaming(self._who):
            for self._current, (copy, saved) in enumerate(zip(self._copies, state["copies"], strict=True)):  # noqa: B020
                copy.episode, numbers = saved["episode"], saved["moves"]
                reset = partial(copy.seeder.reset_again, origin=saved["origin"], deadline=deadline)
                self._begin(copy, samplers_from(saved["samplers"]), reset)
                while len(numbers):
                    sizes = [_width(row.member.codec) for row in copy.waiting]
                    if not 0 < sum(sizes) <= len(numbers):
                        return False
                    *moves, numbers = np.split(numbers, np.cumsum(sizes))
                    self._play(copy, moves)
                copy.guests.restore(saved["guests"])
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
