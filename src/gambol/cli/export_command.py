"""`gambol export`."""

import argparse
from pathlib import Path

from gambol.api import export
from gambol.cli.printing import messages_to_stderr
from gambol.core.errors import InputError
from gambol.storage.loading import load_policies
from gambol.storage.run_folder import RunFolder, find_checkpoint


def run(arguments: argparse.Namespace) -> None:
    path = Path(arguments.run).expanduser()
    with messages_to_stderr():
        checkpoint = find_checkpoint(path, arguments.checkpoint)
    policies = load_policies(checkpoint, arguments.behavior, trust=True)
    if arguments.out and len(policies) > 1:
        raise InputError(f"--out names one file, but the run has the behaviors {list(policies)}. Add --behavior NAME.")
    if not arguments.out and path == checkpoint.path:
        raise InputError(f"{path} is a single checkpoint. Say where its model should go, with --out FILE.")
    # Only the newest model goes by the plain name.
    step = None if arguments.checkpoint == "latest" else checkpoint.step
    for name, policy in policies.items():
        target = export(policy, arguments.out or RunFolder(path).model(name, step))
        print(f"Exported {name} at step {checkpoint.step:,} to {target}")
