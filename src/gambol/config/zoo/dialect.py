"""Recognising a Zoo file, picking its entry, and translating what surrounds the algorithm."""

import re
from typing import Any

from gambol.config.atari import is_atari
from gambol.config.layers import Layer
from gambol.config.nodes import Node, Writer
from gambol.config.zoo.entry import FAMILIES, Entry
from gambol.config.zoo.learner import translate_learner
from gambol.config.zoo.literals import parse_section
from gambol.config.zoo.policy import translate_policy
from gambol.core.errors import InputError, suggest

# The Zoo's and SB3's wrappers, by the names of ours. None is one whose work is always done.
_WRAPPERS = {
    "TimeFeatureWrapper": "TimeFeature",
    "TruncatedOnSuccessWrapper": "TruncateOnSuccess",
    "DoneOnSuccessWrapper": "TruncateOnSuccess",
    "ActionNoiseWrapper": "ActionNoise",
    "ActionSmoothingWrapper": "ActionSmoothing",
    "DelayedRewardWrapper": "DelayedReward",
    "HistoryWrapper": "History",
    "HistoryWrapperObsDict": "History",
    "FrameSkip": "FrameSkip",
    "MaskVelocityWrapper": "MaskVelocity",
    "YAMLCompatResizeObservation": "ResizeObservation",
    "AtariWrapper": "Atari",
    "Monitor": None,
}
_THEIR_ATARI = {"terminal_on_life_loss": True, "clip_reward": True}
_THEIR_PACKAGES = ("rl_zoo3.", "utils.wrappers.", "sb3_contrib.", "stable_baselines3.")


def is_zoo(data: dict[str, Any]) -> bool:
    return any(isinstance(entry, dict) and entry.keys() & {"n_timesteps", "policy"} for entry in data.values())


def translate_zoo(file: Layer, name: str, env: str | None, algo: str | None, envs: int | None) -> list[Layer]:
    """The entry for `env`. Without `algo`, the file's `name` says which it is for, as in the Zoo."""
    out, root = Writer(), Node.of(file)
    key = _pick(root, name, env, out)
    entry = Entry(root.entries[key], out)
    if "model_class" in entry:
        algo = entry.take("model_class").choice(*FAMILIES)
    elif (algo := algo or name.partition(".")[0].removesuffix("_lstm")) not in FAMILIES:
        raise InputError(
            f"{name} is an RL Zoo file, so say which algorithm it is for, with --algo. {suggest(algo, FAMILIES)}"
        )
    entry.set("algo", algo)
    if env is None:
        entry.set("env.id", key)
    translate_entry(algo, entry, envs)
    if leftovers := entry.leftovers():
        lines = [f"{node.origin.place}: {node.origin.key} is not supported for {algo}." for node in leftovers]
        raise InputError("\n".join([*lines, "Remove that to train without it."]))
    return [out.layer]


def _task(name: str) -> str:
    return re.sub(r"-v\d+$", "", name)


def _pick(root: Node, name: str, env: str | None, out: Writer) -> str:
    entries = root.entries
    if env is None:
        if len(entries) > 1 or entries.keys() & {"default", "atari"}:
            raise InputError(f"{name} is an RL Zoo file, with an entry for each task. Say which, with --env.")
        return next(iter(entries))
    wanted = env.rpartition(":")[2]
    versions = sorted((key for key in entries if _task(key) == _task(wanted)), reverse=True)
    candidates = [wanted, *versions, *["atari"] * is_atari(wanted), "default"]
    if (key := next((each for each in candidates if each in entries), None)) is None:
        raise InputError(f"{name} has no entry for {wanted}. {suggest(wanted, entries)}")
    if key not in (wanted, "atari"):
        out.warn(entries[key], f"is used, since there is no entry for {wanted}.")
    return key


def translate_entry(algo: str, entry: Entry, envs: int | None) -> None:
    """`envs` is the number of environments, where a flag overrides the entry's."""
    entry.copy(n_timesteps="steps", n_envs="env.num_envs")
    _normalize(algo, entry)
    translate_surroundings(entry)
    translate_learner(algo, entry, envs or entry.take("n_envs", 1).whole(1))
    translate_policy(algo, entry)


def _normalize(algo: str, entry: Entry) -> None:
    node = entry.take("normalize", False)
    if not isinstance(node.value, bool):
        node = parse_section(node)
    detailed = isinstance(node.value, dict)
    options, default = entry.part(node if detailed else node.like({})), detailed or node.flag()
    entry.out.put("network.normalize", options.take("norm_obs", default))
    options.copy(clip_obs="network.normalize_limit")
    rewards = options.take("norm_reward", default)
    if algo != "ars":  # Its update divides by the spread of the returns anyway.
        entry.out.put("rewards.extrinsic.normalize", rewards)
        options.copy(clip_reward="rewards.extrinsic.normalize_limit")


def _wrapper(item: Node) -> tuple[str, dict[str, Any]]:
    """Its name and its arguments."""
    stated = item.plain()
    if isinstance(stated, str):
        return stated, {}
    if isinstance(stated, dict) and len(stated) == 1:
        ((name, kwargs),) = stated.items()
        if isinstance(kwargs, dict | None):
            return str(name), kwargs or {}
    raise item.fail("must be one wrapper's name, with its arguments indented under it")


def translate_surroundings(entry: Entry) -> None:
    """The task's arguments, its wrappers and its stack of frames."""
    if "env_kwargs" in entry:
        entry.out.put("env.kwargs", parse_section(entry.take("env_kwargs")))
    given = entry.take("env_wrapper", [])
    wrappers: list[dict[str, Any]] = []
    for item in given.items if isinstance(given.value, list) else [given]:
        name, kwargs = _wrapper(item)
        if name.startswith(_THEIR_PACKAGES):
            if (short := name.rpartition(".")[2]) not in _WRAPPERS:
                raise item.fail(f"is {name}, which has no built-in equivalent. Name a Gymnasium wrapper instead")
            name = _WRAPPERS[short] or ""
        if name == "Atari":
            kwargs = _THEIR_ATARI | kwargs
            entry.set("env.kwargs.frameskip", 1)
        if name:
            wrappers.append({"id": re.sub(r"^gym\.", "gymnasium.", name), "kwargs": kwargs})
    entry.copy(frame_stack="network.stack")
    if wrappers:
        entry.out.put("env.wrappers", given.like(wrappers))
