"""Choosing what a request is laid over, and checking the result against its kind of environment."""

import logging
from dataclasses import replace
from pathlib import Path

from gambol.config.layers import Layer, setting_layer, stack
from gambol.config.mlagents.dialect import translate
from gambol.config.presets import find_preset
from gambol.config.resolve import Request, Resolved, read_config
from gambol.config.schema import Config, RunConfig
from gambol.config.stored import as_stored
from gambol.config.unity import UnityConfig
from gambol.config.validation import validate
from gambol.config.zoo.archive import archive_layer
from gambol.core.errors import GambolError, InputError
from gambol.envs.arenas import make_arena
from gambol.envs.names import EDITOR, is_arena, is_unity

log = logging.getLogger(__name__)


def configure(request: Request, saved: Path | None = None) -> Resolved:
    """The request on top of a run's `saved` config or else, where no config was given, a preset."""
    name, algo = request.stated("env", "id"), str(request.stated("algo") or "ppo")
    if not request.stated("algo") and not find_preset(str(name), "ppo") and find_preset(str(name), "poca"):
        algo = "poca"
    if not saved:
        request = _seeing_as_donor(request)
    if saved:
        layers = _remembered(request, saved)
        resolved = as_stored(request, stack(layers).data).resolve(layers)
    elif (donor := request.run().initialize_from) and donor.lower().endswith(".zip"):
        resolved = request.resolve(_archived(request, Path(donor).expanduser()))
    elif request.file or request.stated("env", "factory"):
        resolved = request.resolve([])
    elif (preset := find_preset(str(name), algo)) and not (algo == "bc" and request.stated("learner", "demo_path")):
        resolved = request.resolve([Layer({"algo": algo, **preset})], [f"Using the preset for {algo} on {name}."])
    elif (name is None or is_unity(str(name))) and algo in ("ppo", "sac", "poca"):
        defaults = translate(Layer({"default_settings": {"trainer_type": algo}}))
        resolved = request.resolve(defaults, ["With no config file, every behavior gets ML-Agents' defaults."])
    else:
        resolved = request.resolve(
            [], [] if algo == "bc" else [f"There is no preset for {algo} on {name or EDITOR}, so it gets the defaults."]
        )
    return resolved


def _seeing_as_donor(request: Request) -> Request:
    """Weights from another run fit only if observations are taken for what they were there."""
    run = request.run()
    if not run.initialize_from:
        return request
    from gambol.storage.run_folder import find_checkpoint  # It needs NumPy, which `check` does not.

    try:
        env = find_checkpoint(donor_path(run)).manifest["config"]["env"]
    except GambolError:  # It is another trainer's, or the error comes later.
        return request
    unstated = [key for key in ("pictures", "observations") if env.get(key) and not request.stated("env", key)]
    if "observations" in unstated and env["id"] != request.stated("env", "id"):
        unstated.remove("observations")
    layers = [setting_layer(f"env.{key}", env[key], "--initialize-from") for key in unstated]
    return replace(request, overrides=[*layers, *request.overrides])


def donor_path(run: RunConfig) -> Path:
    """Where `initialize_from` leads: to a run beside this one, or else to a path."""
    name = str(run.initialize_from)
    sibling, path = Path(run.results_dir).expanduser() / name, Path(name).expanduser()
    is_path = path.exists() or Path(f"{path}.zip").exists()
    return path if is_path and not sibling.exists() else sibling


def _archived(request: Request, path: Path) -> list[Layer]:
    """An SB3 model's own settings, or only its layers if another algorithm is to train them."""
    layer = archive_layer(path)
    if request.stated("algo") not in (None, layer.data["algo"]):
        network = validate(Config, layer).network
        layer.data = {"network": {"hidden": network.hidden, "activation": network.activation}}
    return [Layer({"env": {"pictures": "uint8"}}), layer]  # SB3's own rule, which the weights were trained under.


def _remembered(request: Request, saved: Path) -> list[Layer]:
    """A run's saved settings, less those that were for training with builds and would hinder this command."""
    layers = read_config(saved)
    name = request.stated("env", "id") or request.stated("env", "id", layers=layers)
    moving_to_editor = request.stated("env", "id") == EDITOR
    if moving_to_editor or (request.run().inference and is_unity(name)):
        keys = ("no_graphics", "no_graphics_monitor", *(("args", "base_port") if moving_to_editor else ()))
        defaults = {key: UnityConfig.model_fields[key].default for key in keys}
        layers.append(Layer({"env": {"num_envs": None}, "unity": defaults}))
    return layers


def review(resolved: Resolved) -> None:
    """Say how the config was read, and reject what its environment cannot do. This runs none of the user's code."""
    config, env = resolved.config, resolved.config.env
    for note in resolved.notes:
        log.info(note)
    for warning in resolved.source.warnings:
        log.warning(warning)
    if not env.factory and is_unity(env.id):
        _review_unity(resolved)
        return
    try:
        if is_arena(env.id):
            make_arena(str(env.id), 1, env.kwargs)
        elif env.id is not None and ":" not in env.id:
            from gambol.envs.gymnasium.maker import locate  # Gymnasium is slow to import.

            locate(env.id)
    except InputError as error:
        raise InputError(f"{resolved.place_of('env', 'id')}{error}") from None
    if changed := [key for key, value in config.unity if value != UnityConfig.model_fields[key].default]:
        log.warning(f"{env.id or env.factory} is not Unity, so these settings do not apply: {', '.join(changed)}.")


def _review_unity(resolved: Resolved) -> None:
    config: Config = resolved.config
    for key in ("workers", "kwargs", "wrappers", "info_keys", "agents", "observations"):
        if getattr(config.env, key):
            raise InputError(
                f"{resolved.place_of('env', key)}env.{key} is for Python environments, not Unity. Remove it, or "
                "name an environment with --env."
            )
    if config.env.id in (None, EDITOR):
        if config.unity.base_port != UnityConfig().base_port:
            log.warning(f"--base-port is for builds. The Editor uses port {config.unity.editor_port} (--editor-port).")
        if config.unity.args or config.unity.no_graphics or config.unity.no_graphics_monitor:
            log.warning("env_args and no_graphics are for builds, and do not apply to the Editor.")
