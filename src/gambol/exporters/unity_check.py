"""Refusing, before any training, a network that the connected game could not run."""

from gambol.core.errors import InputError
from gambol.exporters.onnx_graph import build_model
from gambol.exporters.unity_runtimes import RUNTIMES, graph_problems, runtime_of
from gambol.policy.policy import Policy


def require_unity_can_run(policy: Policy, package: str) -> None:
    """Only a user's own encoder can fail: `export_policy` holds every other graph to the rules of all packages."""
    if not policy.config.encoder:
        return
    try:
        model = build_model(policy.without_critic_only())
    except Exception:  # `export_policy` meets the same failure, and explains it.
        return
    runtime = runtime_of(package)
    problems = dict.fromkeys(graph_problems(model, runtime))
    if not problems:
        return
    cure = f"Change those layers in {policy.config.encoder}"
    able = [each for each in RUNTIMES if each.since > runtime.since and not any(graph_problems(model, each))]
    if able:
        major, minor = able[0].since
        cure += f", or move the game to package {major}.{minor} or later"
    raise InputError(
        f"Unity could not run the model of {policy.name!r}. The game has ML-Agents package {package}, and in its "
        f"runtime, {runtime.name}: {'; '.join(problems)}. {cure}. If the model is not for Unity to run, add "
        "--set unity.check_model=false."
    )
