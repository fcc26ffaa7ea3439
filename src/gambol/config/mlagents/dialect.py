"""Recognising a whole ML-Agents file, and translating what surrounds its behaviours."""

from typing import Any

from gambol.config.fields import Section
from gambol.config.layers import Layer
from gambol.config.mlagents.behavior import BEHAVIOR_KEYS, inherit, translate_behavior
from gambol.config.mlagents.legacy import is_flat, upgrade
from gambol.config.mlagents.parameters import translate_parameters
from gambol.config.nodes import Node, Writer
from gambol.config.rewards import CloningConfig, CuriosityConfig, GailConfig, RndConfig
from gambol.config.schema import Config
from gambol.config.self_play import SelfPlayConfig

_ENGINE = (
    "width",
    "height",
    "quality_level",
    "time_scale",
    "target_frame_rate",
    "capture_frame_rate",
    "no_graphics",
    "no_graphics_monitor",
)
_SECTIONS = {
    "env_settings": {
        "env_path": "env.id",
        "env_args": "unity.args",
        "base_port": "unity.base_port",
        "num_envs": "env.num_envs",
        "num_areas": "unity.num_areas",
        "timeout_wait": "env.timeout",
        "seed": "seed",
        "max_lifetime_restarts": "env.max_restarts",
        "restarts_rate_limit_n": "unity.restart_burst",
        "restarts_rate_limit_period_s": "unity.restart_period",
    },
    "engine_settings": {key: f"unity.{key}" for key in _ENGINE},
    "checkpoint_settings": {
        "run_id": "run.id",
        "results_dir": "run.results_dir",
        "initialize_from": "run.initialize_from",
        "resume": "run.resume",
        "force": "run.force",
        "inference": "run.inference",
    },
    "torch_settings": {"device": "device"},
}
_SECTION_KINDS: dict[str, type[Section]] = {"self_play": SelfPlayConfig, "cloning": CloningConfig}
_SIGNAL_KINDS: dict[str, type[Section]] = {"curiosity": CuriosityConfig, "rnd": RndConfig, "gail": GailConfig}
_DEPRECATED = ("load_model", "train_model")
_TOP_KEYS = (*_SECTIONS, "behaviors", "default_settings", "environment_parameters", "debug", "gambol")
_ALSO_OURS = (
    "export_to",
    "export_format",
    "transfer",
    "diagnosis",
    "godot",
)  # They may stand outside the `gambol` section too.
_SIGNS = {*_TOP_KEYS, "curriculum", "parameter_randomization"} - Config.model_fields.keys()
_BEHAVIOR_SIGNS = set(BEHAVIOR_KEYS) - Config.model_fields.keys()


def is_mlagents(data: dict[str, Any]) -> bool:
    """Whether any key belongs to ML-Agents' schema and not to ours."""
    behaviors = data.get("behaviors")
    if isinstance(behaviors, dict) and any(
        isinstance(b, dict) and b.keys() & _BEHAVIOR_SIGNS for b in behaviors.values()
    ):
        return True
    return bool(data.keys() & _SIGNS) or (
        not data.keys() & Config.model_fields.keys() and any(map(is_flat, data.values()))
    )


def translate(file: Layer) -> list[Layer]:
    """The file's settings, then those of its `gambol` section, which is in our own terms."""
    out = Writer(Layer(replaces=("behaviors", "parameters")))
    root = upgrade(Node.of(file), out)
    unlisted = root.value.pop("unlisted_defaults", None)
    out.allow(root, (*_TOP_KEYS, *_ALSO_OURS))
    out.copy(root, {key: key for key in _ALSO_OURS})
    defaults = root.entries.get("default_settings")
    behaviors = root.get("behaviors", {})
    listed = {
        name: inherit(node, defaults) if defaults else node
        for name, node in (behaviors.entries | behaviors.value).items()
    }
    others = unlisted or defaults
    translate_behavior(others or root.like({}), out)
    out.put("other_behaviors", root.like("defaults" if others else "refuse"))
    for name, settings in listed.items():
        out.layer.put(("behaviors", name), {}, settings.origin)
        translate_behavior(settings, out.under("behaviors", name))
        if unlisted:
            _stand_alone(out.layer.data["behaviors"][name], out.layer.data)
    _checkpoints([*listed.values()] or [others or root.like({})], out)
    translate_parameters(root.get("environment_parameters"), out.under("parameters"))
    _run_settings(root, out)
    own = {path[1:]: origin for path, origin in file.origins.items() if path[:1] == ("gambol",) and path[1:]}
    return [out.layer, Layer(root.get("gambol").like(root.get("gambol").entries).plain(), own)]


def _stand_alone(behavior: dict[str, Any], top: dict[str, Any]) -> None:
    """In a flat file, what a behaviour's section leaves out is at its default, and not as `default` has it."""
    sections = [(behavior[key], top[key], kind) for key, kind in _SECTION_KINDS.items()]
    sections += [(behavior["rewards"][key], top["rewards"][key], kind) for key, kind in _SIGNAL_KINDS.items()]
    for own, inherited, kind in sections:
        if own is not None and inherited:
            for key in inherited.keys() - own.keys():
                own[key] = None if kind.model_fields[key].is_required() else kind.model_fields[key].default


def _run_settings(root: Node, out: Writer) -> None:
    for name, keys in _SECTIONS.items():
        section = root.get(name)
        out.allow(
            section, (*keys, *(_DEPRECATED if name == "checkpoint_settings" else ())), lenient=name == "torch_settings"
        )
        for key, node in section.entries.items():
            if key in _DEPRECATED:
                if node.flag():
                    out.warn(node, "has no effect, as in ML-Agents. To go on with a run, set resume.")
            elif key == "seed" and node.whole() == -1:
                continue  # Not null, which on resume would drop the seed that the run picked.
            elif key == "timeout_wait" and node.value == 60:
                continue  # The default, which ML-Agents writes into every run. Stated, it would bind the Editor.
            elif key in keys:
                unlimited = key in ("max_lifetime_restarts", "restarts_rate_limit_n") and node.whole() == -1
                out.put(keys[key], node.like(None) if unlimited else node)
    out.copy(root, {"debug": "run.debug"})


def _checkpoints(behaviors: list[Node], out: Writer) -> None:
    """A checkpoint holds all behaviours, so it is as frequent, and as many are kept, as any of them asks."""
    intervals, keeps = [], []
    for settings in behaviors:
        keeps.append(max(settings.get("keep_checkpoints", 5).whole(), 0))
        if settings.get("even_checkpoints", False).flag() and keeps[-1]:
            intervals.append(max(settings.get("max_steps", 500_000).whole() // keeps[-1], 1))
        else:
            intervals.append(settings.get("checkpoint_interval", 500_000).whole(1))
    out.layer.put(("checkpoints",), {"every": min(intervals), "keep": max(keeps) if all(keeps) else 0})
