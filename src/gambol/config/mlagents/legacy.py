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
    "keep_checkpoints",
)
_CURIOSITY = {"curiosity_strength": "strength", "curiosity_enc_size": "encoding_size"}
_CLONERS = ("imitation", "online_bc", "offline_bc")
_CLONING = ("brain_to_imitate", "batches_per_epoch", "demo_path")
# Each was a setting in its day, and has no counterpart here.
_RETIRED = {
    "summary_path": "metrics go to the run's folder",
    "model_path": "models go to the run's folder",
    "output_path": "everything goes to the run's folder",
    "reward_signal_num_update": "the signals' pace is reward_signal_steps_per_update",
    "graph_scope": "each behavior has a model of its own",
}
_PACE = ("train_interval", "num_update")
_FLAT = (
    *("trainer", "use_recurrent", "gamma", *_NETWORK, *_MEMORY, *_KEPT),
    *("use_curiosity", *_CURIOSITY, "pretraining", *_CLONING, *_RETIRED, *_PACE),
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
        # Each of a behaviour's keys took the place of the default's whole, even a section such as reward_signals.
        inherited = default.entries if default else {}
        own = {name: _own_keys(name, flat | ({"default": default} if default else {})) for name in flat}
        top["behaviors"] = root.like(
            {name: _sectioned(node.like(inherited | own[name]), out) for name, node in flat.items()}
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


def _own_keys(name: str, sections: dict[str, Node]) -> dict[str, Node]:
    """A behaviour may give another's name in place of its settings."""
    node = sections[name]
    for _ in sections:
        if not isinstance(node.value, str):
            return node.entries | (node.value or {})
        node = sections[node.choice(*sections)]
    raise node.fail("leads round in a circle of names")


def _sectioned(flat: Node, out: Writer) -> Node:
    out.allow(flat, _FLAT, lenient=True)
    trainer = flat.get("trainer", "ppo")
    if trainer.value in _CLONERS:
        raise trainer.fail(
            f"is {trainer.value}, a trainer that ML-Agents dropped in 0.13. Here that is --algo bc, with --demos for a "
            "recording or learner.teacher for live play. Or use ppo, with a behavioral_cloning section"
        )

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
    if signals := _reward_signals(flat, out):
        sections["reward_signals"] = signals
    if "pretraining" in flat.entries:  # Its name until 0.12.
        sections.setdefault("behavioral_cloning", flat.entries["pretraining"])
    if trainer.value == "sac":
        _sac_pace(flat, sections["hyperparameters"], out)
    for key, node in picked((*_RETIRED, *_CLONING)).items():
        out.warn(node, f"is not used: {_RETIRED.get(key, 'it was for the cloning trainers')}.")
    return flat.like(sections)


def _reward_signals(flat: Node, out: Writer) -> Node | None:
    """Until 0.8 there were only `gamma` and the curiosity keys. A section of signals, where there is one, wins."""
    gamma = {"gamma": flat.entries["gamma"]} if "gamma" in flat.entries else {}
    given = flat.entries.get("reward_signals")
    signals = dict(given.entries | given.value) if given else {"extrinsic": flat.like({})}
    if "extrinsic" in signals:
        signals["extrinsic"] = signals["extrinsic"].like(gamma | signals["extrinsic"].entries)
    if flat.get("use_curiosity", False).flag():
        renamed = {ours: flat.entries[theirs] for theirs, ours in _CURIOSITY.items() if theirs in flat.entries}
        signals.setdefault(
            "curiosity", flat.get("use_curiosity").like({"strength": flat.like(0.01), **gamma, **renamed})
        )
    if "use_curiosity" in flat.entries or "pretraining" in flat.entries:
        key = "use_curiosity" if "use_curiosity" in flat.entries else "pretraining"
        out.warn(
            flat.entries[key],
            "is from before ML-Agents 0.14, whose steps were those of the whole scene. Now each agent's count, so "
            "multiply max_steps by the number of agents.",
        )
    for name, signal in signals.items():
        if "num_epoch" in signal.entries or "samples_per_update" in signal.entries:
            out.warn(signal, "has num_epoch or samples_per_update, which are not used: it learns as the policy does.")
            kept = {key: node for key, node in signal.entries.items() if key not in ("num_epoch", "samples_per_update")}
            signals[name] = signal.like(kept)
    return (given or flat).like(signals)


def _sac_pace(flat: Node, hyperparameters: Node, out: Writer) -> None:
    """Until 0.15, SAC made `num_update` updates in every `train_interval` steps of the whole scene."""
    if flat.entries.keys() & set(_PACE) and "steps_per_update" not in flat.entries:
        interval, updates = (flat.get(key, 1) for key in _PACE)
        hyperparameters.value["steps_per_update"] = interval.like(interval.whole(1) / updates.whole(1))
        out.warn(
            interval,
            "and num_update become steps_per_update. That counts each agent's steps, so for the old pace multiply "
            "train_interval by the number of agents.",
        )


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
