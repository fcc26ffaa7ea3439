"""The JSON protocol of the Godot RL Agents plug-in, in which a fixed list of agents all decide on every tick."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from gambol.core.sensors import Sensor, SpaceError
from gambol.core.spaces import Codec
from gambol.core.steps import IDS_PER_WORKER, SUCCESS, Actions, Rows, Steps, Tick
from gambol.core.types import Array
from gambol.protocols.godot.messages import Malformed, checked, from_json, to_json
from gambol.protocols.godot.spaces import (
    MAX_BEHAVIORS,
    ActionsByName,
    Name,
    Sensors,
    codec_for,
    observed_values,
    require_room,
)

MAX_AGENTS = 1 << 16
MAX_ACTIONS_IN_GAME = 1 << 22  # Numbers in one answer.
TRUNCATED = "truncated"  # In `info`.
_ONLY_POLICY = "shared_policy"


class _EnvInfo(BaseModel):
    """Older plug-ins send one pair of spaces for all agents, and no names."""

    n_agents: int = Field(ge=1, le=MAX_AGENTS)
    observation_space: Annotated[list[Sensors], Field(max_length=MAX_AGENTS)]
    action_space: Annotated[list[ActionsByName], Field(max_length=MAX_AGENTS)]
    agent_policy_names: Annotated[list[Name], Field(max_length=MAX_AGENTS)] = [_ONLY_POLICY]


def _for_each_agent(values: list[Any], count: int) -> list[Any]:
    if len(values) not in (1, count):
        raise Malformed(f"it describes {len(values)} agents, and says that there are {count}")
    return values * count if len(values) == 1 else values


def _action_width(actions: ActionsByName) -> int:
    return sum(each.size if each.action_type == "continuous" else 1 for each in actions.values())


def _read_sensor(sensor: Sensor, observations: Sequence[Any]) -> Array:
    name, shape = sensor.spec.name, (len(observations), *sensor.shape)
    try:
        values = [each[name] for each in observations]
        if isinstance(values[0], str):
            return sensor.encode(np.frombuffer(bytes.fromhex("".join(values)), np.uint8).reshape(shape))
        return sensor.encode(np.array(values, np.float64).reshape(shape))
    except SpaceError as error:
        raise Malformed(str(error)) from None
    except (KeyError, TypeError, ValueError, OverflowError):
        cure = "A camera needs graphics, and RGB8 or RGBA8 pixels" if sensor.layout else "Give it only numbers"
        raise Malformed(
            f"get_obs() did not give {name!r} the size {list(sensor.shape)} that get_obs_space() declared. {cure}"
        ) from None


def _reported(infos: Sequence[Any], key: str) -> Array:
    """[B] float32, NaN where an agent's `info` has no such number."""
    values = [info.get(key) if isinstance(info, dict) else None for info in infos]
    return np.array([each if isinstance(each, int | float) and abs(each) < 1e38 else np.nan for each in values], "f4")


class _Policy:
    """The agents that have one policy name, at these `places` in the game's list."""

    def __init__(self, codec: Codec, places: list[int], first_id: int) -> None:
        self.codec, self.places = codec, places
        self.ids = np.array(places, np.int64) + first_id
        self.ages = np.zeros(len(places), np.int64)
        self.nobody = Rows.empty(codec.spec)
        self.last = self.nobody

    def own(self, values: list[Any]) -> list[Any]:
        return values if len(values) == len(self.places) else [values[place] for place in self.places]

    def rows(self, observations: list[Any], rewards: Array) -> Rows:
        own = self.own(observations)
        seen = tuple(_read_sensor(sensor, own) for sensor in self.codec.sensors)
        return Rows(self.ids, seen, rewards, mask=self.codec.observed_mask(seen))

    def named(self, actions: Actions) -> list[dict[str, Any]]:
        batch = self.codec.decode(actions)
        return [
            dict(zip(batch, row, strict=True)) for row in zip(*(each.tolist() for each in batch.values()), strict=True)
        ]


class PlugInConversation:
    """An episode that ends after `time_limit` decisions or more counts as cut short."""

    farewell = to_json({"type": "close"})

    def __init__(
        self, env_info: Mapping[str, Any], worker: int, time_limit: int | None, info_keys: Sequence[str]
    ) -> None:
        listed = {key: [value] if isinstance(value, dict) else value for key, value in env_info.items()}
        info = checked(_EnvInfo, listed)
        self._count, self._time_limit, self._info_keys = info.n_agents, time_limit, (SUCCESS, *info_keys)
        columns = info.agent_policy_names, info.observation_space, info.action_space
        names, sensors, actions = (_for_each_agent(each, self._count) for each in columns)
        if len(set(names)) > MAX_BEHAVIORS:
            raise Malformed(f"there are more than the limit of {MAX_BEHAVIORS} policy names")
        require_room(sum(map(observed_values, sensors)))
        if sum(map(_action_width, actions)) > MAX_ACTIONS_IN_GAME:
            raise Malformed(f"its agents declare more than the limit of {MAX_ACTIONS_IN_GAME:,} actions in all")
        self._policies: dict[str, _Policy] = {}
        for name in dict.fromkeys(names):
            first, *others = places = [place for place, each in enumerate(names) if each == name]
            if any((sensors[each], actions[each]) != (sensors[first], actions[first]) for each in others):
                raise Malformed(f"the agents of {name!r} differ in their spaces. Give each kind its own Policy Name")
            codec = codec_for(sensors[first], actions[first], pictures_by_name=True)
            self._policies[name] = _Policy(codec, places, worker * IDS_PER_WORKER)
        self.specs = {name: each.codec.spec for name, each in self._policies.items()}
        self._expected, self._has_begun = "reset", False

    def reset(self, seed: int) -> bytes:
        """The plug-in takes a seed only on its command line."""
        self._expected, self._has_begun = "reset", False
        return to_json({"type": "reset"})

    def answer(self, actions: Mapping[str, Actions]) -> bytes:
        listed: list[Any] = [None] * self._count
        for name, policy in self._policies.items():
            for place, action in zip(policy.places, policy.named(actions[name]), strict=True):
                listed[place] = action
        return to_json({"type": "action", "action": listed})

    def read(self, message: bytes) -> Tick | bytes:
        data = from_json(message)
        if data.get("type") != self._expected:
            raise Malformed(f"its type is {data.get('type')!r:.40}, where {self._expected!r} was due")
        if self._expected == "reset":
            # Rewards and ends from before a reset come with the step after it, so that step is an idle one.
            self._expected = "step"
            return self.answer(
                {name: Actions.zeros(each.codec.spec.actions, len(each.ids)) for name, each in self._policies.items()}
            )
        observations, rewards, ends = (self._column(data, key) for key in ("obs", "reward", "done"))
        infos = self._column(data, "info") if "info" in data else [None] * self._count
        with np.errstate(over="ignore"):  # What is too large becomes infinite, and is named later.
            tick = {
                name: self._steps(each, observations, rewards, ends, infos) for name, each in self._policies.items()
            }
        self._has_begun = True
        return tick

    def _column(self, data: Mapping[str, Any], key: str) -> list[Any]:
        values = data.get(key)
        if not isinstance(values, list) or len(values) != self._count:
            raise Malformed(f"its {key!r} is not a list with an entry for each of the {self._count} agents")
        return values

    def _steps(
        self, policy: _Policy, observations: list[Any], rewards: list[Any], ends: list[Any], infos: list[Any]
    ) -> Steps:
        try:
            earned = np.array(policy.own(rewards), np.float32).reshape(len(policy.ids))
        except (TypeError, ValueError, OverflowError):
            raise Malformed("get_reward() did not give a number") from None
        before, ended = policy.last, policy.nobody
        policy.last = rows = policy.rows(observations, earned)
        policy.ages = (policy.ages + 1) * self._has_begun
        if self._has_begun and any(own_ends := policy.own(ends)):
            over = [index for index, end in enumerate(own_ends) if end]
            own_infos = policy.own(infos)
            ended = self._ended(
                before.select(np.array(over)), earned[over], policy.ages[over], [own_infos[index] for index in over]
            )
            policy.ages[over] = earned[over] = 0
        return Steps(ended, rows)

    def _ended(self, before: Rows, rewards: Array, ages: Array, infos: list[Any]) -> Rows:
        """The game may have reset the agent already, so the observation `before` stands in for its last."""
        truncated = _reported(infos, TRUNCATED) > 0
        if self._time_limit:
            truncated |= ages >= self._time_limit
        reported = {key: _reported(infos, key) for key in self._info_keys}
        extras = {key: values for key, values in reported.items() if not np.isnan(values).all()}
        return Rows(before.ids, before.observations, rewards, truncated, before.mask, extras=extras)

    def open_episodes(self) -> dict[str, Array]:
        return {name: each.ids for name, each in self._policies.items() if self._has_begun}
