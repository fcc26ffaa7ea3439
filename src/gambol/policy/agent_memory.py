"""What each agent carries from one decision to the next: earlier observations, its last action, and its LSTM's state.

They are handed on as extra observations, so nothing that stores experience needs to know about them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gambol.buffers.episodes import Tracked
from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError, suggest
from gambol.core.per_agent import PerAgent
from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.distributions import ActionScale
from gambol.policy.actions import flat_actions


class View:
    """A behaviour's observations in the form that its network takes.

    Attributes:
        sensors: what its encoders get: the world's sensors, stacked along their first axis, then the previous action.
        size: how many numbers those hold together.
        spec: those and then the LSTM's state, which is what a learner observes.
        critic_only: the indexes of those that the actor does not see.
        for_actor: the indexes of the others.
        frames: for each of the world's sensors, how many are stacked. Goals and entity lists never are.
        carried: the shapes and types of what an agent carries, in the order in which ONNX's `recurrent_in` has it.
    """

    def __init__(self, spec: BehaviorSpec, config: NetworkConfig) -> None:
        marked = _marked(spec, config)
        self.frames: list[int] = []
        self.sensors: list[SensorSpec] = []
        self.carried: dict[str, SensorSpec] = {}
        if config.memory:
            self.carried["memory"] = SensorSpec("memory", (config.memory.size,))
        for index, sensor in enumerate(marked):
            frames = 1 if sensor.goal or sensor.kind == "entities" else config.stack
            self.frames.append(frames)
            self.sensors.append(_stacked(sensor, frames))
            if frames > 1:
                self.carried[str(index)] = _stacked(sensor, frames - 1)
        if config.previous_action:
            action = SensorSpec("previous action", (spec.actions.continuous + spec.actions.choices,))
            self.carried[action.name] = action
            self.sensors.append(action)
        self.size = sum(sensor.size for sensor in self.sensors)
        self.critic_only = sensors_named(config.critic_only, spec.sensors, "network.critic_only")
        self.for_actor = [index for index in range(len(self.sensors)) if index not in self.critic_only]
        self.actor_sensors = [self.sensors[index] for index in self.for_actor]
        memory = [self.carried["memory"]] if config.memory else []
        self.spec = BehaviorSpec((*self.sensors, *memory), spec.actions)
        self.unit_scale = ActionScale.of(spec.actions, 1.0)
        self.changes = self.spec.sensors != spec.sensors


def sensors_named(names: Sequence[str], sensors: Sequence[SensorSpec], key: str) -> list[int]:
    """Their indexes. The key of a nested `Dict` stands for all that is inside it."""
    found: set[int] = set()
    for name in names:
        matches = [index for index, sensor in enumerate(sensors) if f"{sensor.name}.".startswith(f"{name}.")]
        if not matches:
            hint = suggest(name, [sensor.name for sensor in sensors])
            raise InputError(f"{key} names an observation {name!r}, and there is none. {hint}")
        found.update(matches)
    return sorted(found)


def _stacked(sensor: SensorSpec, frames: int) -> SensorSpec:
    return replace(sensor, shape=(frames * sensor.shape[0], *sensor.shape[1:]))


def _marked(spec: BehaviorSpec, config: NetworkConfig) -> list[SensorSpec]:
    """The sensors, with those that the config names as goals or entity lists marked so."""
    sensors = list(spec.sensors)
    names = [sensor.name for sensor in sensors]
    for name in (*config.goal_sensors, *config.entity_sensors):
        if name not in names:
            raise InputError(f"The network settings name a sensor {name!r}, and there is none. {suggest(name, names)}")
        index = names.index(name)
        if name in config.goal_sensors:
            sensors[index] = replace(sensors[index], goal=True)
            continue
        shape = Codec.of(spec).sensors[index].shape
        if len(shape) != 2:
            raise InputError(f"Sensor {name!r} has the shape {shape}, and a list of entities needs (entities, n).")
        sensors[index] = replace(sensors[index], shape=shape, kind="entities")
    return sensors


class AgentMemory:
    """The values in `View.carried` for any number of agents, by slot. An episode starts with zeros."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._carried = {name: PerAgent(np.zeros(each.shape, each.dtype)) for name, each in view.carried.items()}

    def see(self, observations: Sequence[Array], slots: Array, ages: Array) -> tuple[Array, ...]:
        """Convert the world's observations to the view's. `ages` is [B], and 0 at the start of an episode."""
        if not self.view.changes:
            return tuple(observations)
        carried = {name: each[slots] for name, each in self._carried.items()}
        if np.count_nonzero(ages) < len(ages):
            for values in carried.values():
                values[ages == 0] = 0
        seen = []
        for index, (values, frames) in enumerate(zip(observations, self.view.frames, strict=False)):
            if frames > 1:
                seen.append(np.concatenate([carried[str(index)], values], axis=1))
            else:
                seen.append(values.reshape(len(values), *self.view.sensors[index].shape))
        for name in ("previous action", "memory"):
            if name in carried:
                seen.append(carried[name])
        return tuple(seen)

    def see_tick(self, tick: Tracked) -> Tracked:
        """`see`, for all of a tick's rows."""
        if not self.view.changes:
            return tick
        ended = tick.ended
        if ended:
            last_seen = self.see(ended.rows.observations, ended.slots, ended.lengths)
            ended = ended._replace(rows=ended.rows.with_observations(last_seen))
        seen = self.see(tick.deciding.observations, tick.slots, tick.ages)
        return Tracked(ended, tick.deciding.with_observations(seen), *tick[2:])

    def remember(self, slots: Array, seen: Sequence[Array], actions: Actions, memory: Array | None) -> None:
        for name, carried in self._carried.items():
            if name == "memory":
                carried[slots] = memory
            elif name == "previous action":
                scale = self.view.unit_scale
                unit = Actions((actions.continuous - scale.offset) / scale.divisor, actions.discrete)
                carried[slots] = flat_actions(unit, self.view.spec.actions)
            else:
                carried[slots] = seen[int(name)][:, -self.view.carried[name].shape[0] :]

    def state(self) -> State:
        return {name: each.values for name, each in self._carried.items()}

    def restore(self, state: State) -> None:
        for name, each in self._carried.items():
            each.values = state[name]
