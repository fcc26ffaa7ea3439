"""Godot as an engine: the editor, a project's folder or an exported game."""

import logging
import os
import sys
from typing import TYPE_CHECKING, Any

from gambol.config.layers import Layer
from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.envs.engine import GameEngine, temporary_logs
from gambol.envs.godot.games import find_game, find_project, is_game

if TYPE_CHECKING:
    from gambol.core.world import World

log = logging.getLogger(__name__)

EDITOR = "godot"
_FOR_PYTHON = ("workers", "kwargs", "wrappers", "agents", "observations")
_FOR_LAUNCHING = ("scene", "args", "no_graphics")


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


class GodotEngine(GameEngine):
    section = "godot"
    game_format = "gdscript"
    flags = {  # noqa: RUF012 (a ClassVar of Engine)
        "--no-graphics": "godot.no_graphics",
        "--base-port": "godot.port",
        "--editor-port": "godot.port",
        "--time-scale": "godot.speed_up",
        "--env-args": "godot.args",
    }

    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        return name is not None and (name.lower() == EDITOR or is_game(name))

    @classmethod
    def changes_on_resume(cls, request: Request) -> list[Layer]:
        """Settings that were for training at full speed would hinder the editor, or someone who wants to watch."""
        changes: dict[str, Any] = {}
        if str(request.stated("env", "id")).lower() == EDITOR:
            changes |= {"no_graphics": False, "scene": None, "args": [], "port": None}
        if request.run().inference:
            changes |= {"no_graphics": False, "real_time": True, "speed_up": 1}
        return [Layer({"env": {"num_envs": None}, "godot": changes})] if changes else []

    @property
    def is_editor(self) -> bool:
        return (self.name or EDITOR).lower() == EDITOR

    @property
    def label(self) -> str:
        return "the Godot editor" if self.is_editor else super().label

    def review(self, resolved: Resolved) -> None:
        self._refuse_python_settings(resolved, _FOR_PYTHON)
        self._warn_of_other_engines_settings()
        godot = self.config.godot
        if self.is_editor and (unused := [key for key in _FOR_LAUNCHING if getattr(godot, key)]):
            log.warning(f"These godot settings are for games that Gambol starts, not the editor: {', '.join(unused)}.")
        if godot.scene and not self.is_editor and not find_project(str(self.name)):
            raise InputError(
                f"{resolved.place_of('godot', 'scene')}godot.scene is for a project's folder. An exported game starts "
                "with its main scene."
            )

    def make_world(self) -> "World":
        from gambol.envs.godot.importing import import_project
        from gambol.envs.godot.settings import GodotSettings
        from gambol.envs.godot.world import GodotWorld

        env, godot, options = self.config.env, self.config.godot, self.options
        if self.config.run.ray:
            raise InputError("--ray cannot start Godot games. Leave it out, and use --num-envs.")
        if self.is_editor and self.copies > 1:
            raise InputError("The editor plays one game. Give the project's folder with --env, or use --num-envs 1.")
        game = None if self.is_editor else find_game(str(self.name), godot.executable)
        if game and game.project:
            import_project(game.program, game.project, temporary_logs(), options.while_waiting)
        if game and not godot.no_graphics and not _has_display():
            log.info("There is no display, so the game runs without graphics.")
            godot = godot.model_copy(update={"no_graphics": True})
        numbers = range(self.copies, self.copies + 1) if self.second else range(self.copies)
        settings = GodotSettings(game, godot, numbers, self.logs, env.timeout, env.max_restarts, env.info_keys)
        return GodotWorld(settings, options.while_waiting)

    def _with_godot(self, config: Config, **changes: Any) -> Config:
        return config.model_copy(update={"godot": config.godot.model_copy(update=changes)})

    def for_person(self, slowness: float) -> Config:
        return self._with_godot(self._with_env(num_envs=None), no_graphics=False, real_time=True, speed_up=1 / slowness)

    def for_experiment(self, number: int) -> Config:
        """On whichever ports are free."""
        self._require_launchable()
        return self._with_godot(self.config, port=None)
