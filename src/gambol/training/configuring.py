"""Choosing the base config that a request overrides, and checking the result against its engine."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gambol.algorithms.ppo.fitting import COPIES, MANY_COPIES, batch_settings, fitted_settings
from gambol.config.atari import PREPROCESSING, is_atari
from gambol.config.behavior import AUTO, BehaviorConfig
from gambol.config.engines import ENGINES
from gambol.config.layers import Layer, setting_layer, stack
from gambol.config.precedence import by_key, giving_way
from gambol.config.presets import find_preset
from gambol.config.relevance import tolerated_idle_settings
from gambol.config.resolve import Request, Resolved, read_config
from gambol.config.schema import Config, EnvConfig
from gambol.config.stored import as_chosen, as_stored
from gambol.config.transfer import TransferConfig
from gambol.config.validation import validate
from gambol.core.errors import InputError
from gambol.envs.choosing import engine_type, named_engine
from gambol.envs.engine import Engine

log = logging.getLogger(__name__)

_OF_THE_WEIGHTS = ("algo", "network", "learner", "rewards")
_UPDATES_A_CHECKPOINT = 50  # With very many copies.


def configure(request: Request, saved: Path | None = None) -> Resolved:
    """The request on top of a run's `saved` config or else, where no config was given, a preset."""
    if saved:
        layers = read_config(saved)
        request = with_engines_flags(request, layers)
        layers += _engine_type(request, layers).changes_on_resume(request)
        stored = stack(layers).data
        return as_chosen(as_stored(request, stored), stored).resolve(layers)
    request, has_file = _observing_as_source(with_engines_flags(request)), bool(request.file)
    source = request.run().initialize_from
    if source and _is_sb3_model(source):
        return _with_model(request, Path(source).expanduser())
    request = _with_preprocessing(request)
    has_own_engine = request.stated("env", "engine") not in (None, *ENGINES.built_in)
    if has_file or has_own_engine:
        return request.resolve([])
    if request.stated("env", "factory"):
        resolved = _fitted(request) if request.stated("algo") in (None, "ppo") else request.resolve([])
    else:
        resolved = _with_preset(request)
    return _with_source_networks(request, resolved)


def configure_for_batch(request: Request, resolved: Resolved, copies: int) -> Resolved | None:
    """PPO for a simulator with very many copies, unless the user has sized its buffer or brought a model's."""
    config = resolved.config
    is_sized = request.stated("learner", "buffer_size") or _is_sb3_model(config.run.initialize_from)
    if copies < MANY_COPIES or config.algo != "ppo" or config.behaviors or is_sized:
        return None
    settings = batch_settings(copies)
    size = settings["learner"]["buffer_size"]
    settings |= {"summary_every": size, "checkpoints": {"every": _UPDATES_A_CHECKPOINT * size}}
    note = f"It turns out to have {copies:,} copies, so PPO gets settings for robots: an update every {size:,} steps."
    request = _observing_as_source(request)
    return _with_source_networks(request, _resolve_over(request, settings, note))


def with_engines_flags(request: Request, base: Sequence[Layer] = ()) -> Request:
    return request.with_flags_as(_engine_type(request, base).flags)


def _is_sb3_model(source: str | None) -> bool:
    return str(source).lower().endswith(".zip")


def _states_preprocessing(request: Request) -> bool:
    paths = ("wrappers",), ("kwargs", "obs_type"), ("kwargs", "frameskip")
    return any(request.stated("env", *path) is not None for path in paths)


def _with_preprocessing(request: Request) -> Request:
    """An Atari game gets the standard, unless its wrappers, its frames or their skipping are stated."""
    if (
        _states_preprocessing(request)
        or request.is_older_than_fitting
        or not is_atari(str(request.stated("env", "id")))
    ):
        return request
    return replace(request, file=[Layer(copy.deepcopy(PREPROCESSING)), *request.file])


def _fitted(request: Request) -> Resolved:
    """PPO, fitted to the budget. Stated `learner` settings were tuned beside the plain defaults, and so keep those."""
    if request.is_older_than_fitting:
        return request.resolve([])
    config = request.resolve([]).config
    lacking = f"There is no preset for ppo on {config.env.id or config.env.factory}"
    # Weights expect the observations that they were trained on.
    normalizes = _source_config(request).get("network", {}).get("normalize", False)
    if request.stated("learner"):
        note = f"{lacking}, and it has learner settings of yours, so it gets the defaults for the rest."
        return request.resolve([Layer({"network": {"normalize": normalizes}})], [note])
    settings = fitted_settings(config.steps)
    if config.run.initialize_from:
        settings["network"]["normalize"] = normalizes
    if named_engine(config).is_known_to_allow_copies and not config.env.workers:
        settings["env"] = {"num_envs": COPIES}
    note = f"{lacking}, so its settings are fitted to {config.steps:,} steps."
    return request.resolve([Layer(settings)], [f"{note} --algo auto usually learns more from them."])


def _engine_type(request: Request, base: Sequence[Layer] = ()) -> type[Engine]:
    merged = stack([*base, *request.layers])
    env = validate(Config, Layer({"env": merged.data.get("env")}, merged.origins)).env
    return engine_type(env.id, env.engine, is_object=bool(env.factory))


def _with_preset(request: Request) -> Resolved:
    name = request.stated("env", "id")
    algo = str(request.stated("algo") or "ppo")
    if not request.stated("algo") and not find_preset(str(name), "ppo") and find_preset(str(name), "poca"):
        algo = "poca"
    preset = find_preset(str(name), algo)
    if preset and not (algo == "bc" and request.stated("learner", "demo_path")):
        return _resolve_over(request, {"algo": algo, **preset}, f"Using the preset for {algo} on {name}.")
    if default := _engine_type(request).default_config(algo):
        layers, note = default
        return request.resolve(layers, [note])
    if algo == "ppo":
        return _fitted(request)
    if algo in ("bc", AUTO):
        return request.resolve([])
    return request.resolve([], [f"There is no preset for {algo} on {name or 'editor'}, so it gets the defaults."])


def _resolve_over(request: Request, preset: dict[str, Any], note: str) -> Resolved:
    kept = giving_way(preset, stack(request.layers).data)
    if dropped := [key for key in by_key(preset) if key not in by_key(kept)]:
        note += f" Your settings rule out its {', '.join(dropped)}."
    return request.resolve([Layer(kept)], [note])


def _with_source_networks(request: Request, resolved: Resolved) -> Resolved:
    """Weights need the networks that they were trained with, which a preset or the defaults may not give."""
    stored, config = _source_config(request), resolved.config
    sections = list(stored.get("behaviors", {}).values()) or [stored]
    if config.behaviors or len(sections) > 1:
        return resolved
    if (old := sections[0].get("algo")) != config.algo:
        if old and not request.stated("algo"):
            resolved.source.warnings.append(
                f"The run that it starts from was trained by {old}, and with no --algo this one gets {config.algo}. "
                f"To keep all of the brain, add --algo {old}."
            )
        return resolved
    source = validate(BehaviorConfig, Layer({key: sections[0][key] for key in _OF_THE_WEIGHTS}))
    if source.network == config.network:
        return resolved
    settings = source.model_dump(mode="json", include=set(_OF_THE_WEIGHTS))
    base = {key: value for key, value in resolved.source.data.items() if key not in (*settings, "run")}
    note = "Using the settings of the run that it starts from, since its weights need those networks."
    try:
        return _resolve_over(request, base | settings, note)
    except InputError:  # A setting of the user's does not go with them.
        return resolved


def _source_config(request: Request) -> dict[str, Any]:
    """That of the `initialize_from` run, or nothing."""
    if not (run := request.run()).initialize_from:
        return {}
    from gambol.storage.run_folder import source_config  # It needs NumPy, which `check` does not.

    return source_config(run)


def _observing_as_source(request: Request) -> Request:
    """Copy the observation settings of the `initialize_from` run, since its weights fit only with those."""
    env = _source_config(request).get("env", {})
    unstated = [key for key in ("pictures", "observations") if env.get(key) and not request.stated("env", key)]
    if "observations" in unstated and env["id"] != request.stated("env", "id"):
        unstated.remove("observations")
    layers = [setting_layer(f"env.{key}", env[key], "--initialize-from") for key in unstated]
    return replace(request, overrides=[*layers, *request.overrides])


def _with_model(request: Request, path: Path) -> Resolved:
    from gambol.importers.sb3.settings import base_layers  # It needs NumPy, which `check` otherwise does not.

    model, surroundings = base_layers(request, path)
    is_raw_game = is_atari(str(request.stated("env", "id"))) and not _states_preprocessing(request)
    if is_raw_game and not surroundings.data and model.data["network"].get("image_encoder") == "nature_cnn":
        surroundings = Layer(copy.deepcopy(PREPROCESSING))
    return request.resolve([model, surroundings])


def review(resolved: Resolved) -> None:
    """Say how the config was read, and reject what its engine cannot do. This imports no environment of the user's."""
    for note in resolved.notes:
        log.info(note)
    for warning in resolved.source.warnings:
        log.warning(warning)
    config = resolved.config
    if config.transfer != TransferConfig() and not config.starts_from_weights:
        log.warning("`transfer` says how the game has changed since another run, so it needs --initialize-from.")
    sources = [config.run.initialize_from, *(each.init_path for each in (config, *config.behaviors.values()))]
    if config.run.vec_normalize and not any(map(_is_sb3_model, sources)):
        log.warning("run.vec_normalize is for an SB3 model, so it needs --initialize-from MODEL.zip.")
    engine = named_engine(config)
    if not (config.run.resume or config.starts_from_weights):  # Those take settings from another run.
        for warning in dict.fromkeys(_idle_settings(resolved, engine)):
            log.warning(warning)
    engine.review(resolved)


def _idle_settings(resolved: Resolved, engine: Engine) -> Iterator[str]:
    """A warning for each that the user wrote, which has no effect and is not refused."""
    config = resolved.config
    for key in engine.idle_env_keys:
        if getattr(config.env, key) != EnvConfig.model_fields[key].default:
            yield f"{resolved.place_of('env', key)}env.{key} has no effect on {engine.label}."
    written = [origin.key for origin in resolved.source.origins.values()]  # A file's implied settings are not.
    for behavior in config.behavior_settings:
        if behavior.algo == AUTO:  # It depends on what is chosen.
            continue
        for circumstance, keys in tolerated_idle_settings(behavior):
            for key in filter(behavior.is_changed, keys):
                if any(each.endswith(key) for each in written):
                    yield f"{key} has no effect {circumstance}."
