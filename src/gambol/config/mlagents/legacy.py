"""The config forms of ML-Agents 0.18 and earlier, rearranged into the current one."""

from gambol.config.mlagents.behavior import HYPERPARAMETERS
from gambol.config.nodes import Node, Writer

_NETWORK = ("normalize", "hidden_units", "num_layers", "vis_encode_type")
_MEMORY = ("sequence_length", "memory_size")
_KEPT = (
    "max_steps",
    "time_horizon",
    "summary_freq",
    "reward_signals",
    "self_play",
    "behavioral_cloning",
    "threaded",
    "init_path",
)
_FLAT = (
    *("trainer", "use_recurrent", "gamma", *_NETWORK, *_MEMORY, *_KEPT),
    *(key for keys in HYPERPARAMETERS.values() for key in keys),
)


def is_flat(behavior: object) -> bool:
    """Whether a behaviour's settings are in the form that has no sections."""
    return isinstance(behavior, dict) and bool(behavior.keys() & (set(_FLAT) - set(_KEPT)))


def upgrade(root: Node, out: Writer) -> Node:
    top = root.entries | {key: node for key, node in root.value.items() if key not in root.entries}
    extras = {key: top.pop(key) for key in ("curriculum", "parameter_randomization") if key in top}
    if "behaviors" not in top and any(is_flat(node.value) for key, node in top.items() if key != "gambol"):
        flat = {name: top.pop(name) for name in list(top) if name != "gambol"}
        default = flat.pop("default", None)
        top["behaviors"] = root.like(
            {name: _sectioned(node.like(node.entries).over(default or node), out) for name, node in flat.items()}
        )
        if default:
            # Only for behaviours that are not listed: each listed one has had it laid under it already.
            top["unlisted_defaults"] = _sectioned(default, out)
    parameters = {}
    for name, sampler in extras.get("parameter_randomization", root.like(None)).entries.items():
        if name == "resampling-interval":
            out.warn(sampler, "has no effect: samplers are drawn from whenever the game reads them.")
        else:
            parameters[name] = _sampler(sampler)
    for behavior, curriculum in extras.get("curriculum", root.like(None)).entries.items():
        parameters |= _curriculum(behavior, curriculum, out)
    if parameters:
        top["environment_parameters"] = root.like(parameters | root.get("environment_parameters").entries)
    return root.like(top)


def _sectioned(flat: Node, out: Writer) -> Node:
    out.allow(flat, _FLAT, lenient=True)
    trainer = flat.get("trainer", "ppo")

    def picked(keys: tuple[str, ...]) -> dict[str, Node]:
        return {key: node for key, node in flat.entries.items() if key in keys}

    network = picked(_NETWORK)
    if flat.get("use_recurrent", False).flag():
        network["memory"] = flat.get("use_recurrent").like(picked(_MEMORY))
    sections = picked(_KEPT) | {
        "trainer_type": trainer,
        "hyperparameters": flat.like(picked(HYPERPARAMETERS[trainer.choice(*HYPERPARAMETERS)])),
        "network_settings": flat.like(network),
    }
    if gamma := flat.entries.get("gamma"):  # From before there were reward signals.
        older = flat.like({"extrinsic": flat.like({"gamma": gamma})})
        sections["reward_signals"] = sections.get("reward_signals", older).over(older)
    return flat.like(sections)


def _sampler(old: Node) -> Node:
    if not isinstance(old.value, dict) or "sampler_type" in old.value:
        return old
    arguments = {key: node for key, node in old.entries.items() if key != "sampler-type"}
    kind = old.require("sampler-type")
    return old.like(
        {"sampler_type": kind.like(str(kind.value).replace("_", "")), "sampler_parameters": old.like(arguments)}
    )


def _curriculum(behavior: str, old: Node, out: Writer) -> dict[str, Node]:
    out.allow(old, ("measure", "thresholds", "min_lesson_length", "signal_smoothing", "parameters"), lenient=True)
    thresholds = old.require("thresholds").items
    shared = {
        "behavior": old.like(behavior),
        "measure": old.require("measure"),
        "min_lesson_length": old.get("min_lesson_length", 1),
        "signal_smoothing": old.get("signal_smoothing", False),
    }
    parameters = {}
    for name, values in old.require("parameters").entries.items():
        if len(values.items) != len(thresholds) + 1:
            raise values.fail(f"needs {len(thresholds) + 1} values, one more than there are thresholds")
        lessons = [{"name": old.like(f"Lesson{index}"), "value": value} for index, value in enumerate(values.items)]
        for lesson, threshold in zip(lessons, thresholds, strict=False):
            lesson["completion_criteria"] = threshold.like(shared | {"threshold": threshold})
        parameters[name] = values.like({"curriculum": values.like([values.like(lesson) for lesson in lessons])})
    return parameters
