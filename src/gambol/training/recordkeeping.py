"""Keeping a run's record, and its tracker, for as long as it trains."""

import contextlib
import secrets
from collections.abc import Iterator

from gambol.config.schema import Config
from gambol.core.errors import DivergedError
from gambol.core.types import State
from gambol.storage import record
from gambol.storage.run_folder import RunFolder
from gambol.training.sinks import Sinks
from gambol.training.tracker import Tracker


@contextlib.contextmanager
def on_record(folder: RunFolder, config: Config, sinks: Sinks) -> Iterator[State]:
    """Gives the fields that are written at the end, in which the block says whether the run has finished."""
    earlier, now = record.read_record(folder.path), record.provenance()
    identity = earlier.get("tracker_id") or secrets.token_hex(8)
    origin = {"resumed_by": now} if "command" in earlier else now
    current = {"tags": config.tags, "config": config.to_data(), "tracker_id": identity}
    record.update_record(folder.path, **origin, **current, status=record.RUNNING, error=None, scores=None)
    sinks.tracker = tracker = Tracker(config, folder, identity) if config.tracking else None
    ending: State = {"status": record.STOPPED}
    try:
        yield ending
    except Exception as error:
        ending = {"status": record.DIVERGED if isinstance(error, DivergedError) else record.FAILED, "error": str(error)}
        raise
    finally:
        record.update_record(folder.path, **ending)
        if tracker:
            tracker.failed = "error" in ending
            tracker.close()
