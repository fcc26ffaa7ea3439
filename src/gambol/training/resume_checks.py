"""What may and may not change when a run is resumed."""

import logging
from pathlib import Path
from typing import Any

from gambol.config.layers import dotted
from gambol.config.schema import Config
from gambol.config.yaml_reader import KeyPath
from gambol.core.errors import InputError
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.trust import require_shown_plug_ins

log = logging.getLogger(__name__)

_SHAPING_A_SIGNAL = ("network", "sensors", "use_actions", "use_vail", "linear_output")


def review_changes(checkpoint: Checkpoint, config: Config) -> None:
    """Refuse settings that the saved networks cannot take, and print every other difference."""
    require_shown_plug_ins(checkpoint, config)
    before = Config.model_validate(checkpoint.manifest["config"])
    notes = []
    for path, (old, new) in _differences(before.run_settings(), config.run_settings()).items():
        if path[0] != "run":
            notes.append(f"{dotted(path)}: {old} -> {new}")
    for name, saved in checkpoint.manifest["behaviors"].items():
        was, now = before.behavior(name), config.behavior(name)
        for path, (old, new) in _differences(was.model_dump(mode="json"), now.model_dump(mode="json")).items():
            change = f"{dotted(path)}: {old} -> {new}"
            signal_rebuilt = path[0] == "rewards" and (len(path) == 2 or path[2] in _SHAPING_A_SIGNAL)
            if path[0] in ("algo", "network") or signal_rebuilt:
                what = f"change the network, but behavior {name!r} has {change}"
                if signal_rebuilt and len(path) == 2:
                    what = f"add or remove a reward signal, as behavior {name!r} would with {dotted(path)}"
                saved_config = Path(config.run.results_dir, config.run.id, "configuration.yaml").as_posix()
                raise InputError(
                    f"A resume cannot {what}. To keep the weights that still fit, make the change in a new run: gambol "
                    f'train "{saved_config}" --run-id NEW --initialize-from "{config.run.id}"\n'
                    "To go on as it was, resume with no config."
                )
            notes.append(f"{name}: {change}")
        counted = saved.get("counted", saved["steps"])
        old_rate = was.learner.rate(counted / was.steps)
        new_rate = now.learner.rate(counted / now.steps)
        if old_rate != new_rate:
            notes.append(f"{name}: the learning rate jumps from {old_rate:.3g} to {new_rate:.3g}")
    if notes:
        log.info("Changed since the checkpoint:" + "".join(f"\n  {note}" for note in notes))
    unknown = sorted(config.behaviors.keys() - before.behaviors.keys() - checkpoint.manifest["behaviors"].keys())
    if unknown:
        log.warning(
            f"The config now lists {unknown}, but the run's behaviors are {list(checkpoint.manifest['behaviors'])}."
        )
    if config.run.initialize_from != before.run.initialize_from:
        log.warning("initialize_from has no effect on a resumed run, which goes on from its own checkpoint.")
    if before.seed != config.seed:
        log.warning("The run's generators go on from the checkpoint, so the new seed affects only evaluation.")


def _differences(before: Any, after: Any, path: KeyPath = ()) -> dict[KeyPath, tuple[Any, Any]]:
    """The values that differ between two configs, as (old, new)."""
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    elif _are_sections(before) and _are_sections(after) and len(before) == len(after):
        pairs = dict(enumerate(zip(before, after, strict=True)))
    else:
        return {} if before == after else {path: (before, after)}
    return {
        found: change
        for key, pair in pairs.items()
        for found, change in _differences(pair[0], pair[1], (*path, key)).items()
    }


def _are_sections(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
