"""The ONNX files in a run's folder, and the copies of the best in the game's project."""

import logging
from collections.abc import Mapping
from pathlib import Path

from gambol.config.schema import Config
from gambol.core.errors import GambolError, InputError
from gambol.core.types import State
from gambol.envs.choosing import named_engine
from gambol.exporters.formats import FORMATS, ONNX
from gambol.exporters.gdscript.ops import Inexpressible
from gambol.exporters.model import ExportError, export_policy
from gambol.policy.policy import Policy
from gambol.storage.files import beside, patiently, replace_file, replace_or_write_beside, write_for_user
from gambol.storage.loading import note_origin
from gambol.storage.run_folder import RunFolder
from gambol.storage.trust import load_trusted

log = logging.getLogger(__name__)


def write_models(folder: RunFolder, manifest: State, policies: Mapping[str, Policy], config: Config) -> None:
    """Each as that checkpoint's model and as the run's, and then the best. A failure that may pass only warns."""
    step = manifest["step"]
    for name, policy in policies.items():
        note_origin(policy, manifest)
        try:
            data = export_policy(policy)
            replace_file(folder.model(name, step), data)
            _replace(folder.model(name), data)
        except (ExportError, OSError) as error:
            log.warning(f"{error}\nCheckpoint {step} is safe. `gambol export {folder.path}` tries again.")
            continue
        try:
            _write_best(folder, manifest, name, data, config)
        except Inexpressible:  # It would fail at every checkpoint, so it stops the run at the first.
            raise
        except (GambolError, OSError) as error:
            log.warning(f"{error}\nThe best model of {name} was not copied. The next checkpoint tries again.")


def _write_best(folder: RunFolder, manifest: State, behavior: str, latest: bytes, config: Config) -> None:
    step = manifest["best"]["step"] if manifest["best"] else manifest["step"]
    best = latest
    if step != manifest["step"]:
        best = _model_at(folder, behavior, step) or latest
    own = folder.best_model(behavior)
    previous = _replace(own, best)
    form = FORMATS[config.export_format or named_engine(config).game_format]
    if form is not ONNX and (config.export_to or config.export_format):
        policy = _policy_at(folder, behavior, step) or load_trusted(folder.checkpoints.latest())[behavior]
        own = form.beside(own)
        best = form.export(policy)
        previous = _replace(own, best)
    has_trained = manifest["behaviors"][behavior]["updates"] or manifest["best"]
    if config.export_to and has_trained:  # An untrained model must not replace the one that the game has.
        target = Path(config.export_to).expanduser() / own.name
        if _contents(target) != best:
            target = write_for_user(target, best, lambda old: old in previous, or_beside=True)
            log.info(f"Copied the best model of {behavior}, from step {step:,}, to {target}")


def _contents(file: Path) -> bytes | None:
    try:
        return patiently(file.read_bytes)
    except (FileNotFoundError, PermissionError):
        return None


def _replace(file: Path, data: bytes) -> list[bytes | None]:
    """Returns what it held, and what was beside it."""
    previous = [_contents(file), _contents(beside(file))]
    if previous != [data, None]:
        replace_or_write_beside(file, lambda path: replace_file(path, data), lambda _: True)
    return previous


def _policy_at(folder: RunFolder, behavior: str, step: int) -> Policy | None:
    """None if the behaviour had yet to appear."""
    return load_trusted(folder.checkpoints.find(step)).get(behavior)


def _model_at(folder: RunFolder, behavior: str, step: int) -> bytes | None:
    file = folder.model(behavior, step)
    if file.is_file():
        return patiently(file.read_bytes)
    policy = _policy_at(folder, behavior, step)
    return export_policy(policy) if policy else None


def require_export_folder(export_to: str | None) -> None:
    """Before training, so that a mistake does not wait for the first best model."""
    if export_to is None:
        return
    if Path(export_to).suffix.lower() in (".onnx", ".gd"):
        raise InputError(f"export_to: {export_to} must be a folder. Each model there gets its behavior's name.")
    try:
        Path(export_to).expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"export_to: {export_to} cannot be made a folder ({error.strerror}). Name another.") from None
