"""One behaviour's settings, with ML-Agents' defaults and meanings."""

from typing import Any

from gambol.config.behavior import AUTO
from gambol.config.nodes import Node, Writer
from gambol.config.self_play import SelfPlayConfig

BEHAVIOR_KEYS = (
    *("trainer_type", "max_steps", "time_horizon", "summary_freq", "checkpoint_interval", "keep_checkpoints"),
    *("even_checkpoints", "init_path", "threaded", "hyperparameters", "network_settings", "reward_signals"),
    *("self_play", "behavioral_cloning", "framework"),
)


def _same(*keys: str) -> dict[str, str]:
    return {key: key for key in keys}


_COMMON = _same("batch_size", "buffer_size", "learning_rate")
_ON_POLICY = _COMMON | {"beta": "entropy_weight", "epsilon": "clip_range", "lambd": "gae_lambda", "num_epoch": "epochs"}
_SAC = (
    _COMMON
    | _same("tau", "steps_per_update", "save_replay_buffer")
    | {"buffer_init_steps": "warmup_steps", "init_entcoef": "initial_temperature"}
    | {"reward_signal_steps_per_update": "reward_steps_per_update"}
)
# Each linear schedule ends at a floor of its own.
_SCHEDULES = {
    "learning_rate_schedule": ("learning_rate_end", 1e-10),
    "beta_schedule": ("entropy_weight_end", 1e-5),
    "epsilon_schedule": ("clip_range_end", 0.1),
}
HYPERPARAMETERS = {
    "ppo": (*_ON_POLICY, *_SCHEDULES, "shared_critic"),
    "poca": (*_ON_POLICY, *_SCHEDULES),
    "sac": (*_SAC, "learning_rate_schedule"),
}
_ON_POLICY_DEFAULTS = {
    "batch_size": 1024,
    "buffer_size": 10_240,
    "learning_rate": 3e-4,
    "entropy_weight": 0.005,
    "clip_range": 0.2,
    "gae_lambda": 0.95,
    "epochs": 3,
    "max_gradient_norm": None,
    "normalize_advantages": "buffer",
    "ratio": "separate",
    "entropy": "mean",
    "optimizer": {"epsilon": 1e-8},
}
_SAC_DEFAULTS = {"batch_size": 128, "buffer_size": 50_000, "warmup_steps": 0, "warmup_actions": "policy"}
_NETWORK_DEFAULTS = {
    "activation": "swish",
    "init": "normal",
    "normalize_limit": 5.0,
    "entity_encoder": "attention",
}
_NETWORK_KEYS = (
    "normalize",
    "hidden_units",
    "num_layers",
    "vis_encode_type",
    "goal_conditioning_type",
    "deterministic",
    "memory",
)
_SIGNALS = {
    "extrinsic": _same("gamma", "strength"),
    "curiosity": _same("gamma", "strength", "learning_rate"),
    "rnd": _same("gamma", "strength", "learning_rate"),
    "gail": _same("gamma", "strength", "learning_rate", "demo_path", "use_actions", "use_vail"),
}
_CLONING = _same("demo_path", "strength", "steps", "batch_size", "samples_per_update") | {"num_epoch": "epochs"}
_SELF_PLAY = _same(*SelfPlayConfig.model_fields)
_WHOLE = (
    *("batch_size", "buffer_size", "num_epoch", "buffer_init_steps", "steps", "samples_per_update"),
    *("save_steps", "team_change", "swap_steps", "window"),
)


def trainer_type(settings: Node) -> str:
    return settings.get("trainer_type", "ppo").choice(*HYPERPARAMETERS, AUTO)


def inherit(settings: Node, defaults: Node) -> Node:
    """A behaviour over `default_settings`.

    ML-Agents fills the defaults out first, so their reward signals and schedules are inherited even when unstated.
    """
    filled = defaults.entries | {"reward_signals": _signals(defaults)}
    hyperparameters = defaults.get("hyperparameters", {})
    if settings.get("trainer_type", trainer_type(defaults)).value != trainer_type(defaults):
        filled.pop("hyperparameters", None)  # They belong to another algorithm.
    elif trainer_type(defaults) in ("ppo", "poca"):
        schedules = dict.fromkeys(_SCHEDULES, hyperparameters.get("learning_rate_schedule", "linear"))
        filled["hyperparameters"] = hyperparameters.like(schedules | hyperparameters.entries)
    return settings.like(settings.entries | (settings.value or {})).over(defaults.like(filled))


def _signals(settings: Node) -> Node:
    return settings.get("reward_signals", {"extrinsic": settings.like({})})


def translate_behavior(settings: Node, out: Writer) -> None:
    out.allow(settings, BEHAVIOR_KEYS)
    if framework := settings.entries.get("framework"):
        out.warn(framework, "has no effect, as in ML-Agents.")
    algo = trainer_type(settings)
    out.put("algo", settings.get("trainer_type", algo))
    for theirs, ours, default in (("max_steps", "steps", 500_000), ("summary_freq", "summary_every", 50_000)):
        node = settings.get(theirs, default)
        out.put(ours, node.like(node.whole()))
    out.put("threaded", settings.get("threaded", False))
    out.put("init_path", settings.get("init_path"))
    if algo == AUTO:
        _stated_to_auto(settings, out)
    else:
        horizon = settings.get("time_horizon", 64)
        out.put("count_steps_every", horizon.like(horizon.whole(1)))
        _learner(algo, settings, out.under("learner"))
        _network(algo, settings, out)
        _rewards(algo, _signals(settings), out.under("rewards"))
    for theirs, ours, keys in (("behavioral_cloning", "cloning", _CLONING), ("self_play", "self_play", _SELF_PLAY)):
        section = settings.get(theirs)
        if algo != AUTO or ours == "cloning" or section.value is not None:
            out.put(ours, section.like(None if section.value is None else {}))
        out.allow(section, keys, lenient=True)
        out.under(ours).copy(section, keys, whole=_WHOLE)


def _stated_to_auto(settings: Node, out: Writer) -> None:
    """Only what the file says, and none of ML-Agents' defaults."""
    for key in settings.entries.keys() & {"hyperparameters", "time_horizon"}:
        out.warn(settings.entries[key], "has no effect with trainer_type auto, which makes its own choice. Remove it.")
    network, own = settings.get("network_settings"), out.under("network")
    out.allow(network, _NETWORK_KEYS, lenient=True)
    if network.entries.keys() & {"hidden_units", "num_layers"}:
        _hidden(network, own, 128)
    own.copy(network, _same("normalize") | {"vis_encode_type": "image_encoder"})
    own.copy(network, {"goal_conditioning_type": "goal_conditioning"})
    out.copy(network, _same("deterministic"))
    if "memory" in network.entries:
        _memory(network, own)
    _rewards(AUTO, _signals(settings), out.under("rewards"))


def _fill(values: dict[str, Any], section: Node, out: Writer) -> None:
    for key, value in values.items():
        out.layer.put((*out.prefix, key), dict(value) if isinstance(value, dict) else value, section.origin)


def _learner(algo: str, settings: Node, out: Writer) -> None:
    given = settings.get("hyperparameters")
    out.allow(given, HYPERPARAMETERS[algo])
    horizon = settings.get("time_horizon", 64)
    if algo == "sac":
        _fill(_SAC_DEFAULTS, given, out)
    else:
        _fill(_ON_POLICY_DEFAULTS | ({"clip_baseline": True} if algo == "poca" else {}), given, out)
        out.put("time_horizon", horizon.like(horizon.whole()))
    out.layer.origins[out.prefix] = given.origin
    out.copy(given, _SAC if algo == "sac" else _ON_POLICY, whole=_WHOLE)
    overall = given.get("learning_rate_schedule", "constant" if algo == "sac" else "linear")
    for key, (ours, floor) in _SCHEDULES.items():
        if key in HYPERPARAMETERS[algo]:
            node = given.entries.get(key, overall)
            out.put(ours, node.like(floor if node.choice("linear", "constant") == "linear" else None))


def _body(network: Node, out: Writer, width: int = 128) -> None:
    """What a behaviour's network and a reward signal's have in common."""
    out.allow(network, _NETWORK_KEYS, lenient=True)
    _hidden(network, out, width)
    out.put("normalize", network.get("normalize", False))
    out.put("normalize_prior", network.like(True))
    out.put("image_encoder", network.get("vis_encode_type", "simple"))
    out.put("goal_conditioning", network.get("goal_conditioning_type", "hyper"))


def _hidden(network: Node, out: Writer, width: int) -> None:
    units = network.get("hidden_units", width)
    layers = max(network.get("num_layers", 2).whole(0, 64), 1)
    out.put("hidden", units.like([units.like(units.whole(1, 16_384))] * layers))


def _action_range(algo: str) -> float:
    return 1.0 if algo == "sac" else 3.0


def _network(algo: str, settings: Node, behavior: Writer) -> None:
    network, out = settings.get("network_settings"), behavior.under("network")
    _fill(_NETWORK_DEFAULTS | {"action_range": _action_range(algo)}, network, out)
    _body(network, out)
    out.put("shared_critic", settings.get("hyperparameters").get("shared_critic", False))
    behavior.copy(network, _same("deterministic"))
    _memory(network, out)


def _memory(network: Node, out: Writer) -> None:
    memory = network.get("memory")
    out.put("memory", memory.like(None if memory.value is None else {"sequence_length": 64}))
    out.allow(memory, ("sequence_length", "memory_size"), lenient=True)
    if (size := memory.get("memory_size", 128)).whole(2) % 2:
        raise size.fail("must be even")
    out.under("memory").copy(
        memory, {"sequence_length": "sequence_length", "memory_size": "size"}, whole=memory.entries
    )


def _rewards(algo: str, signals: Node, rewards: Writer) -> None:
    rewards.allow(signals, _SIGNALS)
    for name, keys in _SIGNALS.items():
        if (signal := (signals.value or {}).get(name)) is None:
            if algo != AUTO or name == "extrinsic":
                rewards.put(name, signals.like(None))
            continue
        out = rewards.under(name)
        out.allow(signal, (*keys, "network_settings", *(["encoding_size"] if name != "extrinsic" else [])))
        rewards.put(
            name, signal.like({} if algo == AUTO else {"gamma": signal.like(0.99), "strength": signal.like(1.0)})
        )
        if name == "rnd":
            out.put("learning_rate", signal.like(1e-4))
        out.copy(signal, keys)
        if name != "extrinsic":  # Its network settings are written out by ML-Agents, and never read.
            width = 128 if "network_settings" in signal.entries else signal.get("encoding_size", 128).whole(1)
            _body(signal.get("network_settings"), out.under("network"), width)
        if name == "curiosity":  # ML-Agents shows it unscaled samples, and never updates its normaliser.
            out.put("action_scale", signal.like(_action_range(algo)))
            out.put("network.normalize_frozen", signal.like(True))
