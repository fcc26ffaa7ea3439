"""`gambol export`."""

import argparse
from functools import partial
from pathlib import Path

from gambol.cli.printing import messages_to_stderr
from gambol.core.errors import InputError
from gambol.exporters.formats import FORMATS
from gambol.storage.files import write_for_user
from gambol.storage.run_folder import RunFolder, find_checkpoint
from gambol.storage.trust import load_trusted


def run(arguments: argparse.Namespace) -> None:
    is_script = str(arguments.out).lower().endswith(".gd")
    form = FORMATS[arguments.format or ("gdscript" if is_script else "onnx")]
    if arguments.tiers:
        from gambol.cli.tiers import export_tiers  # It plays, which a plain export does not.

        export_tiers(arguments, form)
        return
    if arguments.episodes or arguments.env:
        raise InputError("--episodes and --env are for measuring difficulty levels. Add --tiers N, or leave them out.")
    if arguments.out and is_script != (form.name == "gdscript"):
        raise InputError(f"--out {arguments.out} does not suit --format {form.name}. Only a script's name ends in .gd.")
    path = Path(arguments.run).expanduser()
    with messages_to_stderr():
        checkpoint = find_checkpoint(path, arguments.checkpoint)
        policies = load_trusted(checkpoint, arguments.behavior)
    if arguments.out and len(policies) > 1:
        raise InputError(f"--out names one file, but the run has the behaviors {list(policies)}. Add --behavior NAME.")
    if not arguments.out and path == checkpoint.path:
        raise InputError(f"{path} is a single checkpoint. Say where its model should go, with --out FILE.")
    folder = RunFolder(path)
    folder.name_files(checkpoint.manifest["behaviors"])
    # Only the newest model goes by the plain name.
    step = None if arguments.checkpoint == "latest" else checkpoint.step
    for name, policy in policies.items():
        target = Path(arguments.out).expanduser() if arguments.out else form.beside(folder.model(name, step))
        with messages_to_stderr():
            target = write_for_user(
                target, form.export(policy), partial(_can_export_again, folder, name, target), or_beside=True
            )
        print(f"Exported {name} at step {checkpoint.step:,} to {target}")


def _can_export_again(folder: RunFolder, behavior: str, target: Path, model: bytes) -> bool:
    is_numbered = target.parent == folder.behavior_folder(behavior)  # It would vouch for itself.
    return not is_numbered and folder.can_export_again(behavior, model)
