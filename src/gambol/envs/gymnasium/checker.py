"""Checking an environment against what it declares, by playing it at random."""

import contextlib
import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from gambol.core.checks import check_steps
from gambol.core.errors import GambolError
from gambol.core.spaces import Codec
from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import State
from gambol.core.world import Restorable, World
from gambol.envs.gymnasium.maker import EnvMaker
from gambol.envs.gymnasium.opening import open_gym_world

_TICKS = 2000
_SECONDS = 10.0


def random_actions(actions: ActionSpec, rows: Rows, rng: np.random.Generator) -> Actions:
    """Uniform over the bounds (or near zero where there are none), and over the allowed choices."""
    low, high = np.array([actions.low, actions.high])
    shape = (len(rows), actions.continuous)
    bounded = np.isfinite(low) & np.isfinite(high)
    uniform = rng.uniform(np.where(bounded, low, -1), np.where(bounded, high, 1), shape)
    odds = 1 + rng.random((len(rows), actions.choices))
    if rows.mask is not None:
        odds = np.where(rows.mask, odds, 0.0)
    chosen = np.array([odds[:, choices].argmax(axis=1) for choices in actions.branch_slices], np.int64)
    return Actions(uniform.clip(low, high).astype(np.float32), chosen.reshape(len(actions.branches), len(rows)).T)


class _Watcher(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Records observations that do not match their declared dtype or bounds, though training would accept them."""

    def __init__(self, env: gymnasium.Env[Any, Any], findings: dict[str, str]) -> None:
        super().__init__(env)
        self._codec = Codec(env.observation_space, env.action_space)
        self._findings = findings

    def reset(self, **kwargs: Any) -> Any:
        return self._watch(self.env.reset(**kwargs))

    def step(self, action: Any) -> Any:
        return self._watch(self.env.step(action))

    def _watch(self, result: Any) -> Any:
        if not isinstance(result, tuple) or len(result) not in (2, 5):
            return result
        for sensor in self._codec.sensors:
            values = sensor.pick(result[0])
            space = sensor.space
            name = sensor.spec.name
            if not isinstance(space, spaces.Box):
                continue
            if values.dtype != space.dtype:
                problem = f"Observation {name!r} is {values.dtype}, but its space declares {space.dtype}. Cast it."
                self._findings.setdefault(f"{name} type", problem)
            outside = (values < space.low) | (values > space.high)
            if outside.any():
                index = tuple(np.argwhere(outside)[0].tolist())
                self._findings.setdefault(
                    f"{name} bounds",
                    f"Observation {name!r} reached {values[index]:g} at index {list(index)}, outside its bounds "
                    f"[{space.low[index]:g}, {space.high[index]:g}]. Widen the space, or clamp the value.",
                )
        return result


def check_env(maker: EnvMaker) -> State:
    """A report, in which `problems` break the declared interface and `warnings` may hinder training."""
    findings: dict[str, str] = {}

    def watched() -> Any:
        env = maker()
        if isinstance(env, gymnasium.Env):
            return _Watcher(env, findings)
        return env

    with contextlib.closing(open_gym_world("env", EnvMaker(maker.name, watched))) as world:
        codec = Codec.of(world.specs["env"])
        report: State = {"observation_space": str(codec.observation_space), "action_space": str(codec.action_space)}
        report["observations"] = {sensor.spec.name: str(sensor) for sensor in codec.sensors}
        warnings: list[str] = []
        try:
            report |= _play(world, warnings)
        except GambolError as error:
            findings["fatal"] = str(error)
    return {**report, "problems": list(findings.values()), "warnings": warnings}


def _play(world: World, warnings: list[str]) -> State:
    spec = world.specs["env"]
    rng = np.random.default_rng(0)
    steps = world.reset(0)["env"]
    started = time.perf_counter()
    decisions = episodes = 0
    total_reward = largest = 0.0
    masked = False
    saved = None
    for tick in range(_TICKS):
        check_steps("env", spec, steps)
        if time.perf_counter() - started > _SECONDS:
            break
        masked |= steps.deciding.mask is not None
        decisions += len(steps.deciding)
        steps = world.step({"env": random_actions(spec.actions, steps.deciding, rng)})["env"]
        episodes += len(steps.ended)
        total_reward += float(steps.ended.reward.sum() + steps.deciding.reward.sum())
        for part in steps.deciding.observations:
            if part.dtype != np.uint8:
                largest = max(largest, float(np.abs(part).max(initial=0)))
        if tick <= 37 and isinstance(world, Restorable):
            saved = world.state()
    seconds = time.perf_counter() - started
    exact = isinstance(world, Restorable) and saved is not None and world.restore(saved)
    if saved is not None and not exact:
        warnings.append(
            "The same seed and actions gave different observations, so runs will not repeat or resume exactly. "
            "Call super().reset(seed=seed), and draw from self.np_random, numpy.random or random."
        )
    if not episodes:
        warnings.append(f"No episode ended in {decisions} steps. If none ever does, add the TimeLimit wrapper.")
    if largest > 100:
        warnings.append(f"Observations reach {largest:.3g}. Set network.normalize to true.")
    return {
        "steps": decisions,
        "episodes": episodes,
        "mean_reward_per_step": total_reward / max(decisions, 1),
        "steps_per_second": round(decisions / seconds),
        "masks": masked,
        "exact_resume": exact,
    }
