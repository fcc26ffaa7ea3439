"""`gambol diagnose`."""

import argparse
from pathlib import Path

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.diagnosis.finding import ENOUGH_STEPS, FEWEST_STEPS, Case
from gambol.diagnosis.rules import findings_of
from gambol.diagnosis.stored import read_cases
from gambol.storage.run_folder import RunFolder


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr():
        cases = read_cases(RunFolder.existing(Path(arguments.run).expanduser()))
    findings = {case.behavior: findings_of(case) for case in cases}
    if arguments.json:
        print_data({"findings": [each.to_data() for own in findings.values() for each in own]}, as_json=True)
        return
    for case in cases:
        for finding in findings[case.behavior]:
            print(finding, end="\n\n")
        if not any(finding.is_mistake for finding in findings[case.behavior]):
            print(_all_clear(case))


def _all_clear(case: Case) -> str:
    steps = case.evidence.steps
    if steps < FEWEST_STEPS:
        return f"{case.behavior} has played {steps:,} steps, which are too few to judge."
    waiting = f" Some checks wait for {ENOUGH_STEPS:,}." if not case.has_waited() else ""
    return f"No mistake was found in {steps:,} steps of {case.behavior}.{waiting}"
