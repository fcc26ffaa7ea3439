"""The short, commented config that `gambol init` writes."""

import json
from collections.abc import Mapping

from gambol.core.specs import BehaviorSpec

_STEPS, _STEPS_WITH_PICTURES = 500_000, 2_000_000


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too. Whatever could end a line is escaped, so a name cannot leave its comment."""
    return "".join(
        character if character.isprintable() else f"\\U{ord(character):08x}"
        for character in json.dumps(text, ensure_ascii=False)
    )


def _behavior(name: str, spec: BehaviorSpec, teams: int) -> list[str]:
    lines = [f"  {_quoted(name)}:"]
    for index, sensor in enumerate(spec.sensors):
        lines.append(f"    # It sees {_quoted(sensor.name or f'obs_{index}')}: {sensor.kind} {list(sensor.shape)}.")
    lines.append(f"    # Its actions: {spec.actions}.")
    if teams > 1:
        lines.append(f"    # It has {teams} teams, so auto trains it by self-play.")
    has_pictures = any(sensor.kind == "image" for sensor in spec.sensors)
    return [
        *lines,
        f"    steps: {_STEPS_WITH_PICTURES if has_pictures else _STEPS}  # Decisions, over all of its agents.",
        "    # network: {memory: true}  # If it must remember what it can no longer see.",
    ]


def starter_config(
    env: Mapping[str, str], specs: Mapping[str, BehaviorSpec], teams: Mapping[str, int], file: str
) -> str:
    """`env` holds the keys of that section which name the game."""
    where = ", ".join(f"{key}: {_quoted(value)}" for key, value in env.items())
    lines = [
        f"# Train:     gambol train {_quoted(file)} --run-id first",
        "# In doubt:  gambol diagnose results/first",
        f"# Every setting, with its default:  gambol check {_quoted(file)}",
        "",
        f"env: {{{where}}}" if env else "# env: Builds/Game  # Without this, it waits for Play in the Unity Editor.",
        "algo: auto  # It picks the learner and its settings from the task, and says why.",
        "# export_to: Assets/Models  # Each new best model is copied there.",
        "",
        "other_behaviors: defaults  # For any that appear later in the game.",
        "behaviors:",
    ]
    for name, spec in specs.items():
        lines += _behavior(name, spec, teams.get(name, 1))
    return "\n".join(lines) + "\n"
