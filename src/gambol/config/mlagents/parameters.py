"""`environment_parameters`: constants, samplers and curricula."""

from typing import Any

from gambol.config.layers import Layer
from gambol.config.nodes import Node, Writer

# Our name for each kind, and its arguments with their defaults.
_SAMPLERS: dict[str, tuple[str, dict[str, Any]]] = {
    "constant": ("constant", {"value": 0.0}),
    "uniform": ("uniform", {"min_value": 0.0, "max_value": 1.0}),
    "gaussian": ("gaussian", {"mean": 1.0, "st_dev": 1.0}),
    "multirangeuniform": ("intervals", {"intervals": None}),
}
_CRITERIA = {
    "behavior": "behavior",
    "measure": "measure",
    "threshold": "threshold",
    "min_lesson_length": "min_episodes",
    "signal_smoothing": "smoothing",
    "require_reset": "reset",
}


def translate_parameters(parameters: Node, out: Writer) -> None:
    for name, parameter in parameters.entries.items():
        if isinstance(parameter.value, dict) and "curriculum" in parameter.value:
            out.allow(parameter, ["curriculum"], lenient=True)
            lessons = parameter.value["curriculum"].items
        else:
            lessons = [parameter.like({"name": parameter.like(name), "value": parameter})]
        translated = []
        for index, lesson in enumerate(lessons):
            # A writer of its own, since a layer's sections are mappings and this is an entry of a list.
            own = Writer(Layer(warnings=out.layer.warnings))
            _lesson(lesson, own, last=index == len(lessons) - 1)
            translated.append(own.layer.data)
            here = (*out.prefix, name, index)
            out.layer.origins |= {(*here, *path): origin for path, origin in own.layer.origins.items()}
        out.layer.put((*out.prefix, name), translated, parameter.origin)


def _lesson(lesson: Node, out: Writer, *, last: bool) -> None:
    out.allow(lesson, ("name", "value", "completion_criteria"))
    out.put("name", lesson.require("name"))
    _sampler(lesson.require("value"), out)
    if not last:
        criteria = lesson.require("completion_criteria")
        criteria.require("behavior")
        out.allow(criteria, _CRITERIA, lenient=True)
        out.under("until").copy(criteria, _CRITERIA, whole=["min_lesson_length"])
        out.layer.origins[("until",)] = criteria.origin
    elif criteria_of_last := lesson.entries.get("completion_criteria"):
        out.warn(criteria_of_last, "has no effect on the last lesson, as in ML-Agents.")


def _sampler(value: Node, out: Writer) -> None:
    if not isinstance(value.value, dict):
        out.put("value.constant", value)
        return
    out.allow(value, ("sampler_type", "sampler_parameters"), lenient=True)
    kind, defaults = _SAMPLERS[value.require("sampler_type").choice(*_SAMPLERS)]
    given = value.require("sampler_parameters")
    out.allow(given, (*defaults, "seed"))
    if kind == "intervals":
        defaults = {"intervals": [given.like([given.like(0.0), given.like(1.0)])]}
    arguments = [given.get(key, default) for key, default in defaults.items()]
    out.put(f"value.{kind}", arguments[0] if len(arguments) == 1 else given.like(arguments))
    out.layer.origins[("value",)] = given.origin
    if (seed := given.get("seed", -1)).whole(-1) != -1:
        out.put("value.seed", seed)
