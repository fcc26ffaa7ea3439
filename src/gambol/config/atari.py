"""The settings that give an Atari game its standard preprocessing."""

import re
from typing import Any

PREPROCESSING: dict[str, Any] = {"env": {"wrappers": ["Atari"], "kwargs": {"frameskip": 1}}, "network": {"stack": 4}}


def is_atari(env: str) -> bool:
    """Not with the prefix `ale_py:`, which asks for the game as that package makes it."""
    return bool(re.fullmatch(r"ALE/\w+(-v\d)?|\w+NoFrameskip-v\d", env))
