"""The standard preprocessing of Atari games (Mnih et al. 2015). Frames are stacked by `network.stack`."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from gambol.core.errors import InputError
from gambol.core.types import Array

_NOTHING, _FIRE = 0, 1

# What a game's score should not depend on.
FOR_EVALUATION = {"terminal_on_life_loss": False, "clip_reward": False}


class Atari(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Repeats each action for some frames, and shows the brighter of the last two, small and grey.

    A game starts with a random wait, and a press of any fire button. The arguments have Stable-Baselines3's names.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = False,
        clip_reward: bool = False,
    ) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        if not hasattr(game, "ale"):
            raise InputError("The Atari wrapper is for games such as ALE/Pong-v5. Remove it.")
        own_skip = game.spec.kwargs.get("frameskip", 4) if game.spec else 1
        if not isinstance(own_skip, int) or frame_skip < 1 or frame_skip % own_skip:
            raise InputError(
                f"The game skips {own_skip} frames by itself, which cannot make a frame_skip of {frame_skip}. "
                "Set env.kwargs.frameskip to 1."
            )
        self._ale, self._repeats, self._longest_wait = game.ale, frame_skip // own_skip, noop_max // own_skip
        self._has_fire = game.get_action_meanings()[_FIRE] == "FIRE"
        self._ends_with_life, self._clips, self._side = terminal_on_life_loss, clip_reward, screen_size
        self._lives, self._is_over = 0, True
        self.observation_space = spaces.Box(0, 255, (1, screen_size, screen_size), np.uint8)

    def _shrunk(self, screen: Array) -> Array:
        return np.array(Image.fromarray(screen).resize((self._side, self._side), Image.Resampling.BOX))[None]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """After a lost life that ended an episode, the game goes on."""
        info: dict[str, Any] = {}
        if self._is_over or seed is not None:
            _, info = self.env.reset(seed=seed, options=options)
            for _ in range(self.np_random.integers(self._longest_wait + 1)):
                self.env.step(_NOTHING)
        for _ in range(self._repeats if self._has_fire else 0):
            self.env.step(_FIRE)
        self._lives, self._is_over = self._ale.lives(), True
        return self._shrunk(self._ale.getScreenGrayscale()), info

    def step(self, action: Any) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        total, screens = 0.0, []
        for frames_left in reversed(range(self._repeats)):
            _, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if frames_left < 2 or terminated or truncated:  # Some sprites are drawn only on every other frame.
                screens.append(self._ale.getScreenGrayscale())
            if terminated or truncated:
                break
        if self._ends_with_life and 0 < self._ale.lives() < self._lives and not (terminated or truncated):
            terminated, self._is_over = True, False
        self._lives = self._ale.lives()
        paid = float(np.sign(total)) if self._clips else total
        return self._shrunk(np.maximum.reduce(screens)), paid, terminated, truncated, info
