"""Sends metrics to Weights & Biases from a separate thread, so that a failure or a hang cannot stop training."""

import contextlib
import logging
import os
import queue
import threading
from typing import Any

from gambol.config.schema import Config
from gambol.core.imports import import_extra
from gambol.core.types import State
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_MOST_WAITING = 100_000  # Rows.
_PATIENCE = 60.0  # Seconds, at the end.


class WandbWriter:
    """`identity` is the same each time that the run is resumed, which makes it one run there too."""

    def __init__(self, config: Config, folder: RunFolder, identity: str) -> None:
        self._rows: queue.Queue[State | None] = queue.Queue(_MOST_WAITING)
        self._thread = threading.Thread(target=self._work, args=(config, folder, identity), daemon=True)
        self.failed = False
        self._thread.start()

    def write(self, row: State) -> None:
        with contextlib.suppress(queue.Full):
            self._rows.put_nowait(row)

    def _work(self, config: Config, folder: RunFolder, identity: str) -> None:
        try:
            run = _begin(config, folder, identity)
            behaviors: set[str] = set()
            while row := self._rows.get():
                # Each behaviour has its own step, which a resume may take back. W&B's own step could do neither.
                name = row["behavior"]
                if name not in behaviors:
                    behaviors.add(name)
                    run.define_metric(f"{name}/*", step_metric=f"{name}/step")
                run.log({f"{name}/{key}": value for key, value in row.items() if key != "behavior"})
            run.finish(exit_code=int(self.failed))
        except Exception as error:
            log.warning(
                f"Weights & Biases gets no more metrics: {error}\nTraining goes on, and its own files have them all."
            )

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._rows.put_nowait(None)
        self._thread.join(_PATIENCE)
        if self._thread.is_alive():
            log.warning(f"Weights & Biases has not finished in {_PATIENCE:g} s. `wandb sync` sends the rest later.")


def _begin(config: Config, folder: RunFolder, identity: str) -> Any:
    assert config.tracking
    wandb = import_extra("wandb", "wandb", "--track")
    extra_tags = [tag.strip() for tag in os.environ.get("WANDB_TAGS", "").split(",")]
    tags = [*config.tags, *filter(None, extra_tags)]
    return wandb.init(
        project=config.tracking.project or os.environ.get("WANDB_PROJECT") or "gambol",
        entity=config.tracking.entity,
        id=identity,
        resume="allow",
        name=config.run.id,
        group=config.run.id.rpartition("/")[0] or None,
        tags=list(dict.fromkeys(tags)),
        config=config.to_data(),
        allow_val_change=True,
        dir=os.environ.get("WANDB_DIR") or str(folder.logs),
        reinit="create_new",
        settings=wandb.Settings(console="off", quiet=True, symlink=False),
    )
