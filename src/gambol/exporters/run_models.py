"""The ONNX files in a run's folder."""

import logging
from collections.abc import Mapping

from gambol.exporters.model import ExportError, export_policy
from gambol.policy.policy import Policy
from gambol.storage.files import replace_file
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


def write_models(folder: RunFolder, step: int, policies: Mapping[str, Policy]) -> None:
    """Each as that checkpoint's model, and as the run's. A failure only warns, since the checkpoint is safe."""
    for name, policy in policies.items():
        try:
            data = export_policy(policy)
            replace_file(folder.model(name, step), data)
            replace_file(folder.model(name), data)
        except (ExportError, OSError) as error:
            log.warning(f"{error}\nCheckpoint {step} is safe. `gambol export {folder.path}` tries again.")
