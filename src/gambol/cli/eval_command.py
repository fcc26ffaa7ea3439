"""`gambol eval`."""

import argparse
import contextlib
from pathlib import Path

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.config.layers import Layer, assignment_layer
from gambol.config.resolve import Request
from gambol.core.errors import InputError, suggest
from gambol.storage.loading import load_policies
from gambol.storage.run_folder import find_checkpoint
from gambol.training.curriculum import Curriculum
from gambol.training.environments import Environment
from gambol.training.evaluation import evaluate_policies
from gambol.training.hardware import using_threads


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr(), using_threads(1):
        checkpoint = find_checkpoint(Path(arguments.run).expanduser(), arguments.checkpoint)
        policies = load_policies(checkpoint)
        if arguments.behavior not in (None, *policies):
            raise InputError(f"The run has no behavior {arguments.behavior!r}. {suggest(arguments.behavior, policies)}")
        saved = checkpoint.manifest["config"]
        if arguments.env not in (None, saved["env"]["id"]):
            # Wrappers shape what the policy sees, so they stay. Arguments belong to the old environment.
            saved = {**saved, "env": {"id": arguments.env, "wrappers": saved["env"]["wrappers"]}}
        if others := [each for each in arguments.set if each.partition(".")[0] not in ("env", "unity", "parameters")]:
            raise InputError(f"--set {others[0]}: eval takes only keys under env, unity and parameters.")
        config = Request([Layer(saved)], [*map(assignment_layer, arguments.set)]).resolve([]).config
        curriculum = Curriculum(config.parameters, arguments.seed)
        if config.parameters:
            curriculum.restore(checkpoint.read("training")["curriculum"])
        environment = Environment(config, behavior=next(iter(policies)) if len(policies) == 1 else None)
        with contextlib.closing(environment.open(curriculum.values(), arguments.episodes)) as world:
            results = evaluate_policies(
                world,
                policies,
                episodes=arguments.episodes,
                seed=arguments.seed,
                deterministic=not arguments.stochastic,
            )
    results = {name: result for name, result in results.items() if arguments.behavior in (None, name)}
    if arguments.json:
        behaviors = {name: result.to_data() for name, result in results.items()}
        print_data({"checkpoint": checkpoint.step, "behaviors": behaviors}, as_json=True)
        return
    for name, result in results.items():
        success = "" if result.success_rate is None else f", success {result.success_rate:.0%}"
        print(
            f"{name} at step {checkpoint.step:,}: mean return {result.mean_return:.2f}, std {result.std_return:.2f}, "
            f"length {result.mean_length:.1f}{success}, over {result.episodes} episodes."
        )
