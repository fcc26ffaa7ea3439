"""Unity as an engine: a build, or the Editor."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from gambol.config.layers import Layer
from gambol.config.mlagents.dialect import translate
from gambol.config.resolve import Request, Resolved
from gambol.config.schema import Config
from gambol.config.unity import UnityConfig
from gambol.envs.engine import GameEngine
from gambol.envs.programs import find_executable
from gambol.envs.unity.build import looks_like_path

if TYPE_CHECKING:
    from gambol.core.world import World

log = logging.getLogger(__name__)

EDITOR = "editor"
_FOR_PYTHON = ("workers", "kwargs", "wrappers", "info_keys", "agents", "observations")
_PORTS = 4000  # That an experiment's Unity players take in turn.


class UnityEngine(GameEngine):
    section = "unity"

    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        """It is asked before Python's, so that `C:\\Games\\Ball` is never read as module:callable."""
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

    def review(self, resolved: Resolved) -> None:
        self._refuse_python_settings(resolved, _FOR_PYTHON)
        self._warn_of_other_engines_settings()
        unity = self.config.unity
        if self.is_editor and unity.base_port != UnityConfig().base_port:
            log.warning(f"--base-port is for builds. The Editor uses port {unity.editor_port} (--editor-port).")
        if self.is_editor and (unity.args or unity.no_graphics or unity.no_graphics_monitor):
            log.warning("env_args and no_graphics are for builds, and do not apply to the Editor.")

    def make_world(self) -> "World":
        from gambol.envs.unity.opening import open_unity  # gRPC is slow to import.

        return open_unity(self)

    def for_experiment(self, number: int) -> Config:
        """On ports of its own."""
        self._require_launchable()
        needed = self.copies + 1  # One is for evaluation.
        port = self.config.unity.base_port + number % max(_PORTS // needed, 1) * needed
        return self.config.model_copy(update={"unity": self.config.unity.model_copy(update={"base_port": port})})
