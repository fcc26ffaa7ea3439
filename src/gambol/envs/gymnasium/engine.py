"""Gymnasium and PettingZoo as one engine, since only making an environment shows which of the two it is."""

import contextlib
from typing import TYPE_CHECKING, Any

from gambol.config.fields import file_name
from gambol.config.resolve import Resolved
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.envs.engine import Engine, TryOut

if TYPE_CHECKING:
    from gambol.core.world import World


class GymnasiumEngine(Engine):
    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        """It is asked last, and its errors say what else a name could have been."""
        return True

    @property
    def can_open_twice(self) -> bool:
        """Not if the caller gave the environment itself."""
        return self.options.source is None or callable(self.options.source)

    @property
    def runs_users_code(self) -> bool:
        return ":" in str(self.name)

    @property
    def is_known_to_allow_copies(self) -> bool:
        from gambol.envs.gymnasium.maker import find_spec
        from gambol.envs.gymnasium.packages import package_of

        spec = find_spec(str(self.name))
        return bool(package_of(str(self.name)) or (spec and str(spec.entry_point).startswith("gymnasium.envs.")))

    def review(self, resolved: Resolved) -> None:
        try:
            self._require_exists()
        except InputError as error:
            raise InputError(f"{resolved.place_of('env', 'id')}{error}") from None
        self._warn_of_other_engines_settings()

    def _require_exists(self) -> None:
        if self.name is not None and not self.runs_users_code:
            from gambol.envs.gymnasium.maker import locate  # Gymnasium is slow to import.

            locate(self.name)

    def _behavior_name(self) -> str:
        return self.options.behavior or file_name(self.label.rpartition(":")[2].rpartition("/")[2])

    def make_world(self) -> "World":
        from gambol.envs.gymnasium.configured import open_configured

        return open_configured(self, self._behavior_name())

    def for_pictures(self) -> Config:
        return self._with_env(num_envs=None, workers=0, kwargs={**self.config.env.kwargs, "render_mode": "rgb_array"})

    def describe(self, try_out: TryOut) -> dict[str, Any]:
        from gambol.envs.gymnasium.checker import check_env
        from gambol.envs.gymnasium.configured import maker_of
        from gambol.envs.pettingzoo.games import is_pettingzoo

        maker = maker_of(self)
        has_several_agents = False
        with contextlib.suppress(InputError), contextlib.closing(maker()) as env:  # The checker says why not.
            has_several_agents = is_pettingzoo(env)
        if has_several_agents:
            return super().describe(try_out) | {"kind": "pettingzoo"}
        return {"kind": "environment", "env": self.name, **check_env(maker)}
