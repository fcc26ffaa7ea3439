"""A user's own VectorEnv, in any autoreset mode, as a world with one behaviour."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from gambol.core.errors import InputError
from gambol.core.global_random import GlobalRandom
from gambol.core.spaces import Codec, SpaceError
from gambol.core.steps import Actions, Rows, Steps, Tick
from gambol.core.types import Array
from gambol.core.world import Goals
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.goals import GoalInfo, GoalJudge, find_goal_info, goals_of
from gambol.envs.gymnasium.infos import InfoReader, as_numbers, mask_key, spelling
from gambol.envs.gymnasium.interface import unpack_reset, unpack_step
from gambol.envs.gymnasium.maker import wrapper_names
from gambol.envs.gymnasium.reward_terms import TermSums, reward_terms
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.gymnasium.world import named_extras
from gambol.envs.seeding import SEEDS


class VectorWorld:
    """It resets its copies itself, with seeds that we do not choose, so it cannot be restored."""

    def __init__(self, behavior: str, env: VectorEnv, settings: GymSettings) -> None:
        self._behavior = behavior
        self._env = env
        self._keys = settings.keys
        self._codec = Codec(env.single_observation_space, env.single_action_space, settings.interpretation)
        self._infos = InfoReader(settings.info_keys)
        self._globals = GlobalRandom()
        self._first = getattr(env.unwrapped, "envs", [env.unwrapped])[0]
        self._goal_info = GoalInfo()
        if settings.hindsight and self._first is not env.unwrapped:
            self._goal_info = find_goal_info(self._first)
        self.specs = {behavior: self._codec.spec}
        if "DictInfoToList" in wrapper_names(env):
            raise InputError("Gambol reads a VectorEnv's info as one dict, so remove the DictInfoToList wrapper.")
        # In older Gymnasiums, `metadata` may be shared with another VectorEnv of another mode.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._ids = np.arange(env.num_envs, dtype=np.int64)
        self._waiting = self._ids
        self._terms = TermSums(env.num_envs)
        actions = self._codec.spec.actions
        # Copies that are about to reset ignore their action, so they keep their last one.
        self._actions = Actions.zeros(actions, env.num_envs)
        self._masks = self._mask_source() if actions.choices else None

    def _mask_source(self) -> Any:
        core: Any = self._env.unwrapped
        for holder in (self._env, core):
            method = getattr(holder, "action_masks", None)
            if callable(method):
                return method
        # Asking an AsyncVectorEnv for a method that its copies lack would shut it down.
        if hasattr(core, "call") and all(core.call("has_wrapper_attr", "action_masks")):
            return lambda: np.stack([self._codec.encode_mask(mask) for mask in core.call("action_masks")])
        return None

    def reset(self, seed: int) -> Tick:
        if type(self._env.unwrapped).__module__.startswith("ale_py."):
            seed %= SEEDS - len(self._ids) + 1  # Its copies count up from the seed, and the last must fit too.
        with blaming(lambda: "The VectorEnv"):
            observation, info = unpack_reset(self._globals.start(seed, lambda: self._env.reset(seed=seed)))
            self._waiting, self._terms = self._ids, TermSums(len(self._ids))
            deciding = Rows(self._ids, self._encode(observation), np.zeros(len(self._ids), np.float32))
            deciding.mask = self._codec.observed_mask(deciding.observations, self._mask(info))
        return {self._behavior: Steps(Rows.empty(self._codec.spec), deciding)}

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        if len(self._waiting):
            for whole, part in zip(self._actions, actions[self._behavior], strict=True):
                whole[self._waiting] = part
        with blaming(lambda: "The VectorEnv"):
            return {self._behavior: self._advance()}

    def _advance(self) -> Steps:
        result = self._globals.step(self._env.step, self._codec.decode(self._actions))
        observation, reward, terminated, truncated, info = unpack_step(result)
        reward = np.array(reward, np.float32)
        terminated = np.asarray(terminated, bool)
        if reward.shape != self._ids.shape:
            raise SpaceError(f"the rewards have shape {reward.shape}, but there are {len(self._ids)} copies")
        done = terminated | np.asarray(truncated, bool)
        observations = self._encode(observation)
        extras = self._extras(info)
        goal_info = self._goal_rows(info)
        ended = Rows(self._ids, observations, reward, ~terminated, extras=extras, goal_info=goal_info).select(done)
        if len(ended) and self._mode is AutoresetMode.SAME_STEP:
            ended.observations = self._encode_final(info, ended.ids)
            final_info = info.get("final_info", {})
            ended.extras = {key: values[done] for key, values in self._extras(final_info).items()}
            goal_rows = self._goal_rows(final_info)
            if goal_rows is not None:
                ended.goal_info = goal_rows[done]
        ended.extras |= self._sum_terms(info, done)
        ended.mask = self._codec.final_mask(ended.observations)
        mask = self._mask(info)
        if len(ended) and self._mode is AutoresetMode.DISABLED:
            observation, info = unpack_reset(self._globals.step(self._reset_some, done.copy()))
            observations = self._encode(observation)
            reset_mask = self._mask(info)
            if reset_mask is not None or mask is not None:
                after_reset = True if reset_mask is None else reset_mask
                after_step = True if mask is None else mask
                mask = np.where(done[:, None], after_reset, after_step)
        extras = {key: np.where(done, np.nan, values) for key, values in extras.items()}
        mask = self._codec.observed_mask(observations, mask)
        deciding = Rows(self._ids, observations, reward * ~done, mask=mask, extras=extras, goal_info=goal_info)
        if self._mode is AutoresetMode.NEXT_STEP:
            deciding = deciding.select(~done)  # They take no action on the step that resets them.
        self._waiting = deciding.ids
        self._infos.has_stepped = True
        return Steps(ended, deciding)

    def _sum_terms(self, info: dict[str, Any], done: Array) -> dict[str, Array]:
        """Returns those of the episodes that ended. A copy's entry is 0 on a step where it gives none."""
        has_acted = np.zeros(len(done), bool)
        has_acted[self._waiting] = True
        sources = [(info, has_acted)]
        if self._mode is AutoresetMode.SAME_STEP and "final_info" in info:
            sources = [(info, ~done), (info["final_info"], done)]
        for source, counts in sources:
            terms = {name: as_numbers(values) for name, values in reward_terms(source).items()}
            self._terms.add(
                {
                    name: np.where(counts, each, 0)
                    for name, each in terms.items()
                    if each is not None and each.shape == done.shape
                }
            )
        return self._terms.take(done.nonzero()[0])

    def _reset_some(self, done: Array) -> Any:
        return self._env.reset(options={"reset_mask": done})

    def _encode(self, observation: Any) -> tuple[Array, ...]:
        return tuple(sensor.encode(sensor.pick(observation, self._ids.shape)) for sensor in self._codec.sensors)

    def _encode_final(self, info: dict[str, Any], envs: Array) -> tuple[Array, ...]:
        if "final_obs" not in info:
            raise SpaceError("it resets in the same step, but info has no 'final_obs' for the episodes that ended")
        final = info["final_obs"]
        if isinstance(final, dict):  # Batched like the observations, rather than one object for each copy.
            return tuple(part[envs] for part in self._encode(final))
        parts = []
        for sensor in self._codec.sensors:
            values = np.stack([sensor.pick(final[env]) for env in envs])
            parts.append(sensor.encode(values))
        return tuple(parts)

    def _info_of(self, info: dict[str, Any], copy: int, keys: Iterable[str]) -> dict[str, Any]:
        """One copy's entries. A VectorEnv says which copies gave one under the same key with the prefix `_`."""
        own = {}
        for key in info.keys() & set(keys):
            values = info[key]
            given = info.get(f"_{key}")
            if given is None or given[copy]:
                is_sequence = isinstance(values, list | tuple) or np.ndim(values) > 0
                if is_sequence and len(values) == len(self._ids):
                    values = values[copy]
                own[key] = values
        return own

    def _goal_rows(self, info: dict[str, Any]) -> Array | None:
        shapes = self._goal_info.shapes
        if not shapes:
            return None
        return np.stack([self._goal_info.pack(self._info_of(info, copy, shapes)) for copy in self._ids.tolist()])

    def _extras(self, info: dict[str, Any]) -> dict[str, Array]:
        values = np.full((len(self._ids), len(self._keys)), np.nan)
        for column, key in enumerate(self._keys):
            name = spelling(info, key)
            if name not in info:
                continue
            numbers = as_numbers(info[name])
            if numbers is not None and numbers.shape == self._ids.shape:
                values[:, column] = np.where(info.get(f"_{name}", True), numbers, np.nan)
            else:
                values[:, column] = [
                    self._infos.number(self._info_of(info, copy, [name]), key) for copy in self._ids.tolist()
                ]
        return named_extras(self._keys, values)

    def _mask(self, info: dict[str, Any]) -> Array | None:
        if self._masks:
            return self._codec.encode_mask(self._masks(), self._ids.shape).copy()
        if not self._codec.spec.actions.choices:
            return None
        key = mask_key(info)
        if key is None:
            return None
        given = info[key]
        present = info.get(f"_{key}", np.ones(len(self._ids), bool))
        mask = np.ones((len(self._ids), self._codec.spec.actions.choices), bool)
        try:
            if isinstance(given, np.ndarray) and given.dtype == object:
                mask[present] = [self._codec.encode_mask(each) for each in given[present]]
            else:
                mask[present] = self._codec.encode_mask(given, self._ids.shape)[present]
        except SpaceError as error:
            self._infos.ignore_mask(key, error)
            return None
        return mask

    def goals(self) -> Goals:
        return goals_of(self._codec, GoalJudge(self._first, self._goal_info), self._goal_info.size)

    def close(self) -> None:
        self._env.close()
