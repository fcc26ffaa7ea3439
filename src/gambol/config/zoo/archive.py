"""The settings in a Stable-Baselines3 `.zip`. Only its plain JSON is read, never the pickles inside that."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from gambol.config.layers import Layer, Origin
from gambol.config.nodes import Node, Writer
from gambol.config.zoo.dialect import translate_entry
from gambol.config.zoo.entry import Entry
from gambol.core.errors import InputError

_LARGEST = {"data": 64 << 20}
_LARGEST_WEIGHTS = 1 << 30
_FAMILIES = {
    "stable_baselines3.common.policies": "ppo",
    "sb3_contrib.common.maskable.policies": "ppo",
    "stable_baselines3.sac.policies": "sac",
    "sb3_contrib.tqc.policies": "tqc",
    "stable_baselines3.td3.policies": "td3",
    "stable_baselines3.dqn.policies": "dqn",
}
_CARRIED = (
    *("use_sde", "sde_sample_freq", "gamma", "learning_rate", "batch_size", "n_envs", "n_steps", "max_grad_norm"),
    *("n_epochs", "gae_lambda", "ent_coef", "vf_coef", "target_kl", "normalize_advantage"),
    *("buffer_size", "tau", "target_entropy", "top_quantiles_to_drop_per_net", "policy_delay"),
)


def read_member(path: Path, name: str) -> bytes | None:
    """One file of the archive, or None if it has no such file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if name not in archive.namelist():
                return None
            if archive.getinfo(name).file_size > (limit := _LARGEST.get(name, _LARGEST_WEIGHTS)):
                raise InputError(f"In {path}, {name} is larger than the limit of {limit >> 20:,} MiB.")
            return archive.read(name)
    except FileNotFoundError:
        raise InputError(f"There is no file {path} to start from.") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole zip archive ({error}). Save the model again.") from None


def read_description(path: Path) -> tuple[str, dict[str, Any]]:
    """The model's algorithm, and all that SB3 recorded of it."""
    try:
        data = json.loads(read_member(path, "data") or b"")
        module = data["policy_class"]["__module__"]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is not a Stable-Baselines3 model. Give a file written by model.save().") from None
    if (algo := _FAMILIES.get(str(module))) is None:
        raise InputError(f"{path} holds a policy from {module}. Those of PPO, A2C, SAC, TQC, TD3 and DQN can be read.")
    return "a2c" if algo == "ppo" and "clip_range" not in data else algo, data


def _derived(algo: str, data: dict[str, Any]) -> dict[str, Any]:
    """The settings that are not stored as plain numbers under their own names."""
    settings: dict[str, Any] = {}
    if algo in ("sac", "tqc") and isinstance(data.get("ent_coef"), str):
        settings["ent_coef"] = data["ent_coef"]
    if algo == "dqn":  # It goes on exploring as much as it last did.
        rate = max(data.get("exploration_rate", 0), data.get("exploration_final_eps", 0.05))
        settings |= {
            "exploration_initial_eps": rate,
            "exploration_final_eps": min(rate, data.get("exploration_final_eps", 0.05)),
        }
    if ".her." in str((data.get("replay_buffer_class") or {}).get("__module__")):
        options = data.get("replay_buffer_kwargs") or {}
        plain = {
            key: value
            for key, value in options.items()
            if key == "n_sampled_goal" or value in ("future", "final", "episode")
        }
        settings |= {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": plain}
    return settings


def archive_layer(path: Path) -> Layer:
    """The network that the weights need, and the main settings that they were trained with."""
    algo, data = read_description(path)
    # For a class, SB3 also writes its name.
    options = {
        key: match[1] if isinstance(value, str) and (match := re.fullmatch(r"<class '.*\.(\w+)'>", value)) else value
        for key, value in (data.get("policy_kwargs") or {}).items()
        if not key.startswith(":")
    }
    settings = {key: data[key] for key in _CARRIED if isinstance(data.get(key), int | float)}
    if algo in ("sac", "tqc") and "ent_coef" in settings:  # A fixed temperature has no target.
        settings.pop("target_entropy", None)
    settings |= _derived(algo, data)
    source = Layer({**settings, "policy_kwargs": options}, {(): Origin(str(path), "model")})
    entry = Entry(Node.of(source), Writer())
    entry.set("algo", algo)
    translate_entry(algo, entry, None)
    layer = entry.out.layer
    layer.warnings.clear()  # They are about keys that SB3 filled in by itself.
    layer.data.pop("env", None)
    if not isinstance(data.get("learning_rate"), int | float):
        layer.warnings.append(
            f"The learning rate in {path} is a schedule, which is not read. Set learner.learning_rate."
        )
    if any(any(path.parent.glob(f"{folder}vec*normalize*.pkl")) for folder in ("", "*/")):
        layer.warnings.append(
            f"{path} seems to have been trained with VecNormalize, whose statistics are a pickle and are not read. "
            "Without them the policy acts differently."
        )
    return layer
