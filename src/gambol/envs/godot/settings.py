"""How to reach Godot, and what to tell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gambol.config.godot import GodotConfig
from gambol.envs.godot.games import Game

EDITOR_PORT = 11008
_ADDON_SPEED_UP = 20.0
_FRAMES_A_SECOND = 60


@dataclass(frozen=True)
class GodotSettings:
    """The last three fields are the config's `env` keys of those names.

    Attributes:
        game: None for the editor.
        numbers: those of the games to start.
        logs: the folder for their output.
    """

    game: Game | None
    godot: GodotConfig
    numbers: range
    logs: Path
    timeout: float | None = None
    max_restarts: int | None = 10
    info_keys: Sequence[str] = ()

    def port_of(self, number: int) -> int:
        """0 is any."""
        if self.game is None:
            return self.godot.port or EDITOR_PORT
        return self.godot.port + number if self.godot.port else 0

    def command_line(self, port: int, seed: int) -> list[str]:
        """The plug-in reads those with an `=`, but for the first, which is our add-on's."""
        assert self.game
        godot = self.godot
        arguments = [*self.game.arguments, *([godot.scene] if godot.scene else [])]
        arguments += ["--headless"] * godot.no_graphics
        if not godot.real_time:
            arguments += ["--fixed-fps", str(_FRAMES_A_SECOND), "--disable-vsync"]
        values = {
            "gambol-port": port,
            "port": port,
            "env_seed": seed,
            "speedup": godot.speed_up,
            "action_repeat": godot.action_repeat,
        }
        return [*arguments, *(f"--{key}={value}" for key, value in values.items() if value is not None), *godot.args]

    def for_addon(self, seed: int) -> dict[str, Any]:
        godot = self.godot
        speed_up = godot.speed_up or (1.0 if godot.real_time else _ADDON_SPEED_UP)
        return {"seed": seed, "speed_up": speed_up, "real_time": godot.real_time, "period": godot.action_repeat or 0}
