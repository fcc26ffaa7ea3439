"""Unity as an engine: a build, or the Editor."""

import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gambol.config.layers import Layer
from gambol.config.mlagents.dialect import translate
from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config
from gambol.config.unity import UnityConfig
from gambol.core.errors import InputError
from gambol.envs.engine import Engine, TryOut
from gambol.envs.unity.build import find_executable, looks_like_path

if TYPE_CHECKING:
    from gambol.core.world import World

log = logging.getLogger(__name__)

EDITOR = "editor"
_FOR_PYTHON = ("workers", "kwargs", "wrappers", "info_keys", "agents", "observations")
_PORTS = 4000  # That an experiment's Unity players take in turn.


class UnityEngine(Engine):
    external = True

    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        """It is asked first, so that `C:\\Games\\Ball` is never read as module:callable."""
        if name is None or name == EDITOR or find_executable(name) or looks_like_path(name):
            return True
        # What is left is an id or a build that is not there: a folder of that name tells them apart.
        if "/" not in name or name.startswith("arena/") or ":" in name or not Path(name).parent.is_dir():
            return False
        from gambol.envs.gymnasium.maker import find_spec

        return not find_spec(name)

    @classmethod
    def default_config(cls, algo: str) -> tuple[list[Layer], str] | None:
        if algo not in ("ppo", "sac", "poca"):
            return None
        layers = translate(Layer({"default_settings": {"trainer_type": algo}}))
        return layers, "With no config file, every behavior gets ML-Agents' defaults."

    @classmethod
    def changes_on_resume(cls, request: Request) -> list[Layer]:
        """Settings that were for training with builds would hinder the Editor, or someone who wants to watch."""
        keys = ["no_graphics", "no_graphics_monitor"]
        if request.stated("env", "id") == EDITOR:
            keys += ["args", "base_port"]
        elif not request.run().inference:
            return []
        defaults = {key: UnityConfig.model_fields[key].default for key in keys}
        return [Layer({"env": {"num_envs": None}, "unity": defaults})]

    @property
    def is_editor(self) -> bool:
        return self.name in (None, EDITOR)

    @property
    def label(self) -> str:
        return "the Unity Editor" if self.is_editor else super().label

    @property
    def can_open_twice(self) -> bool:
        return not self.is_editor

    @property
    def runs_users_code(self) -> bool:
        return not self.is_editor

    @property
    def processes(self) -> int:
        return self.copies

    def review(self, resolved: Resolved) -> None:
        for key in _FOR_PYTHON:
            if getattr(self.config.env, key):
                raise InputError(
                    f"{resolved.place_of('env', key)}env.{key} is for Python environments, not Unity. Remove it, or "
                    "name an environment with --env."
                )
        unity = self.config.unity
        if self.is_editor and unity.base_port != UnityConfig().base_port:
            log.warning(f"--base-port is for builds. The Editor uses port {unity.editor_port} (--editor-port).")
        if self.is_editor and (unity.args or unity.no_graphics or unity.no_graphics_monitor):
            log.warning("env_args and no_graphics are for builds, and do not apply to the Editor.")

    def make_world(self) -> "World":
        from gambol.envs.unity.opening import open_unity  # gRPC is slow to import.

        return open_unity(self)

    def for_pictures(self) -> Config:
        raise InputError("Unity sends no picture of its scene. To watch it, use `gambol train --resume --inference`.")

    def for_experiment(self, number: int) -> Config:
        """On ports of its own."""
        if self.is_editor:
            raise InputError(
                "An experiment makes many runs, and there is one Unity Editor. Name a build or a task with --env."
            )
        needed = self.copies + 1  # One is for evaluation.
        port = self.config.unity.base_port + number % max(_PORTS // needed, 1) * needed
        return self.config.model_copy(update={"unity": self.config.unity.model_copy(update={"base_port": port})})

    def describe(self, try_out: TryOut) -> dict[str, Any]:
        """The behaviours that ask for the scene's first decisions."""
        with contextlib.closing(self.open({})) as world:
            tick = world.reset(0)
            behaviors = {key: f"{len(steps.deciding)} agents; {world.specs[key]}" for key, steps in tick.items()}
        return {"kind": "unity", "env": self.name, "behaviors": behaviors}
