"""Environment parameters for a Gymnasium task: drawn for each episode, and set just before its reset."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from gambol.core.errors import InputError, suggest
from gambol.core.samplers import Sampler
from gambol.core.seeds import generator


def check_parameters(env: Any, names: list[str]) -> None:
    if not env.has_wrapper_attr("set_parameters"):
        for name in names:
            if not (env.has_wrapper_attr(name) and _is_number(env.get_wrapper_attr(name))):
                known = [key for key, value in vars(env.unwrapped).items() if _is_number(value) and key[0] != "_"]
                raise InputError(
                    f"The run sets the parameter {name!r}, but the environment has no number of that name, and no "
                    f"set_parameters method. {suggest(name, known)}"
                )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def apply_parameters(env: Any, samplers: Mapping[str, Sampler], seed: int) -> None:
    """The values depend only on the samplers and the episode's seed, so replaying an episode draws them again."""
    if not samplers:
        return
    values = {}
    for name, sampler in samplers.items():
        rng = generator(seed, name, sampler.seed)
        values[name] = float(sampler.draw(rng, 1)[0])
    if env.has_wrapper_attr("set_parameters"):
        env.get_wrapper_attr("set_parameters")(values)
        return
    for name, value in values.items():
        whole = isinstance(env.get_wrapper_attr(name), Integral) and value.is_integer()
        env.set_wrapper_attr(name, int(value) if whole else value)
