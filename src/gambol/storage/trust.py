"""A run's `configuration.yaml` shows all the code that using the run would import or start.

Commands take their settings from a checkpoint, which users do not read, so they refuse one that names other code.
"""

import json
import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from gambol.config.layers import Layer
from gambol.config.plug_ins import plug_ins_in
from gambol.config.resolve import Request, read_config
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.envs.choosing import named_engine
from gambol.envs.gymnasium.wrappers import WRAPPERS
from gambol.policy.policy import Policy
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.loading import load_policies
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_Code = set[str]  # Each entry is a setting and its value, as a message shows them.


def _entry(key: str, name: str, arguments: Any = None) -> str:
    if not arguments:
        return f"{key} {name!r}"
    return f"{key} {name!r} with {json.dumps(arguments, sort_keys=True)}"


def _encoder(network: dict[str, Any]) -> _Code:
    if not network.get("encoder"):
        return set()
    return {_entry("network.encoder", network["encoder"], network["encoder_kwargs"])}


def _environment_code(config: Config) -> _Code:
    """The environment, and whatever else is set up to play in it. What Gambol itself provides is left out."""
    env = config.env
    code = {_entry("the wrapper", each.id, each.kwargs) for each in env.wrappers if each.id not in WRAPPERS}
    code |= {_entry("the side channel", name) for name in config.unity.side_channels}
    players = {*config.fixed_players.values(), *config.evaluation.opponents}
    code |= {_entry("the player", source) for source in players - {"keyboard", "random", "scripted"}}
    if not named_engine(config).runs_users_code:
        return code
    code.add(_entry("env.id", str(env.id)))
    arguments = {"env.kwargs": env.kwargs, "unity.args": config.unity.args}
    arguments |= {f"godot.{key}": getattr(config.godot, key) for key in ("executable", "scene", "args")}
    for key, value in arguments.items():
        if value:
            code.add(f"{key} {json.dumps(value, sort_keys=True)}")
    return code


def _config_file(checkpoint: Checkpoint) -> Path | None:
    """The config file of the checkpoint's run, even if it is missing. A checkpoint outside a run may have none."""
    parent = checkpoint.path.absolute().parent
    run = RunFolder(parent.parent)
    if parent == run.checkpoints.path:
        return run.config_file
    beside = RunFolder(checkpoint.path).config_file
    return beside if beside.exists() else None


def _shown(checkpoint: Checkpoint, overrides: Sequence[Layer]) -> Config:
    """What the user could read: the run's config or, for a checkpoint by itself, its manifest."""
    file = _config_file(checkpoint)
    layers = []
    if file is None:
        layers = [Layer(checkpoint.manifest["config"])]
    elif file.exists():
        layers = read_config(file)
    return Request(layers, overrides).resolve([]).config


def _require_shown(checkpoint: Checkpoint, needed: _Code, shown: Collection[str], cure: str) -> None:
    hidden = sorted(needed.difference(shown))
    if hidden:
        file = _config_file(checkpoint) or "its manifest"
        lack = "is missing" if isinstance(file, Path) and not file.exists() else "does not"
        raise InputError(
            f"The checkpoint {checkpoint.path} names {hidden[0]}, and {file} {lack}. Nothing was imported or "
            f"started. If you trust it, {cure}."
        )


def require_shown_plug_ins(checkpoint: Checkpoint, shown: Config | None = None) -> None:
    """Call this before checking the checkpoint's config, which imports them. `shown` is by default the run's config."""
    needed = plug_ins_in(checkpoint.manifest["config"])
    if needed:
        shown_too = plug_ins_in(shown.to_data()) if shown else set()
        if not needed <= shown_too:
            _require_shown(checkpoint, needed, plug_ins_in(_shown(checkpoint, []).to_data()), "make that file agree")


def require_shown_environment(checkpoint: Checkpoint, config: Config, overrides: Sequence[Layer]) -> None:
    """`config` is the checkpoint's, with the `overrides` that the user typed."""
    shown = _shown(checkpoint, overrides)
    cure = "give it with --env or --set, or make that file agree"
    _require_shown(checkpoint, _environment_code(config), _environment_code(shown), cure)
    if shown.env.id not in (None, config.env.id):
        log.warning(f"This plays {config.env.id}, as the checkpoint did. To play {shown.env.id}, give it with --env.")


def require_typed_environment(model: Path, config: Config, typed: Config) -> None:
    """A bare model comes with no file that shows what it names, so the user must have named that too."""
    if hidden := sorted(_environment_code(config) - _environment_code(typed)):
        raise InputError(
            f"{model} names {hidden[0]}. Nothing was imported or started. If you trust it, give it with --env or --set."
        )


def load_trusted(checkpoint: Checkpoint, behavior: str | None = None, seed: int = 0) -> dict[str, Policy]:
    """`load_policies`, which may import the encoders that the run's config shows. They are ready for large batches."""
    needed: _Code = set()
    for policy in checkpoint.read("policies").values():
        needed |= _encoder(policy["network"])
    if needed:
        shown = _shown(checkpoint, [])
        encoders = [_encoder(each.network.model_dump(mode="json")) for each in (shown, *shown.behaviors.values())]
        _require_shown(checkpoint, needed, set[str]().union(*encoders), "make that file agree")
    policies = load_policies(checkpoint, behavior, seed, trust=True)
    return {name: policy.with_torch() for name, policy in policies.items()}
