"""Choosing between Numba's kernels and autograd for a behaviour's updates, and saying which it is."""

import pkgutil

from gambol.algorithms.learner import Learner, LearnerSetup
from gambol.config.algorithms import ALGORITHMS
from gambol.config.learners import OnPolicyConfig
from gambol.core.errors import InputError
from gambol.layers.encoder import Encoder
from gambol.networks.devices import give_torch_threads


def choose_learner(setup: LearnerSetup) -> tuple[type[Learner], str]:
    """The algorithm's definition, or its subclass that makes the same updates with kernels. And a line to say why."""
    behavior, name = setup.behavior, setup.policy.name
    kind = ALGORITHMS.find(behavior.algo).learner
    definition: type[Learner] = pkgutil.resolve_name(kind) if isinstance(kind, str) else kind
    if "backend" in behavior.learner.unused:
        return definition, f"{name} learns with NumPy, because {behavior.algo} needs no gradients."
    with_kernels = vars(definition).get("_with_kernels", "")  # Not inherited, since a subclass has another objective.
    reason = _against_settings(setup) or _against_algorithm(setup, with_kernels) or _against_networks(setup)
    reason = reason or _against_numba()
    if reason is None:
        from gambol.kernels.cpu import VECTOR_SET

        line = f"{name} learns with Numba's kernels ({VECTOR_SET}), which cover its algorithm and its networks."
        return pkgutil.resolve_name(with_kernels), line
    if behavior.backend == "kernels":
        raise InputError(f"Behavior {name!r} has backend: kernels, but {reason}. Set backend to auto.")
    give_torch_threads(setup.threads, behavior, setup.policy.spec)
    return definition, f"{name} learns with torch, because {reason}."


def _against_settings(setup: LearnerSetup) -> str | None:
    if setup.behavior.backend == "torch":
        return "backend is torch"
    if setup.behavior.compile:
        return "compile is on"
    if setup.policy.device.type != "cpu":
        return f"it is on {setup.policy.device}"
    return None


def _against_algorithm(setup: LearnerSetup, with_kernels: str) -> str | None:
    algo = setup.behavior.algo
    if not with_kernels:
        return f"{algo} has no kernels"
    if setup.behavior.network.memory and not isinstance(setup.behavior.learner, OnPolicyConfig):
        return f"{algo} has no kernels for memory"
    return None


def _against_networks(setup: LearnerSetup) -> str | None:
    policy = setup.policy
    if Encoder(policy.view.sensors, policy.config).trivial:
        return None
    return "kernels cover no encoder of images, entities or goals, nor one of your own"


def _against_numba() -> str | None:
    try:
        import numba
    except Exception as error:  # A NumPy that is too new gives ImportError, and a missing system library OSError.
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        return (
            f"Numba cannot be imported ({cause}), and `pip install --upgrade numba` should make it several times faster"
        )
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None
