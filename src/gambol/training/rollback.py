"""After a run has diverged: back to its last good checkpoint, to stop there or to go on more gently."""

import logging
from typing import Any

from gambol.config.schema import Config
from gambol.core.errors import DivergedError
from gambol.exporters.run_models import write_models
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.files import discard
from gambol.storage.run_folder import RunFolder
from gambol.storage.trust import load_trusted

log = logging.getLogger(__name__)


def roll_back(folder: RunFolder, config: Config, step: int, error: DivergedError) -> tuple[Checkpoint, Config]:
    """Make the good checkpoint at `step` the run's latest. Returns what to go on with, or raises if none is allowed."""
    later = [each for each in folder.checkpoints.steps() if each > step]
    folder.checkpoints.set_aside_after(step, "diverged")
    checkpoint = folder.checkpoints.latest()
    policies = load_trusted(checkpoint)
    for name in policies:
        for each in later:
            discard(folder.model(name, each))
    write_models(folder, checkpoint.manifest, policies, config)
    if not config.health.rollbacks:
        raise DivergedError(
            f"{error}\nThe run and its model are back at the last good checkpoint, step {checkpoint.step:,}. "
            "--resume goes on from there, with any new `learner` settings. With health.rollbacks, a run "
            "does that by itself."
        ) from None
    # The changes go into the config, so that they are on record and outlast a stop.
    data = config.to_data()
    data["health"]["rollbacks"] -= 1
    for settings in (data, *data["behaviors"].values()):
        _scale_rates(settings["learner"], config.health.rate_factor)
    log.warning(
        f"{error}\nRolling back to step {checkpoint.step:,}, with the learning rates times "
        f"{config.health.rate_factor:g}. Rollbacks left: {data['health']['rollbacks']}."
    )
    return checkpoint, Config.model_validate(data).model_copy(update={"run": config.run})


def _scale_rates(learner: dict[str, Any], factor: float) -> None:
    for key, rate in learner.items():
        if "learning_rate" in key and isinstance(rate, float):
            learner[key] = rate * factor
