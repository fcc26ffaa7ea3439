"""The plug-ins that a stored config names, found without importing any of them."""

from collections.abc import Mapping
from typing import Any

from gambol.config.algorithms import ALGORITHMS
from gambol.config.engines import ENGINES
from gambol.config.rewards import REWARD_SIGNALS


def plug_ins_in(config: Mapping[str, Any]) -> set[str]:
    """Each as a message shows it. `config` is plain values, as `Config.to_data` gives."""
    named = [(ENGINES.kind, ENGINES.built_in, config["env"].get("engine"))]
    for behavior in (config, *config["behaviors"].values()):
        named.append((ALGORITHMS.kind, ALGORITHMS.built_in, behavior.get("algo")))
        named += [(REWARD_SIGNALS.kind, REWARD_SIGNALS.built_in, name) for name in behavior.get("rewards", ())]
    return {f"the {kind} {name!r}" for kind, ours, name in named if name is not None and name not in ours}
