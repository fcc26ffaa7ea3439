"""A simulator that takes its time, and uses no processor for it."""

import time

from gymnasium.envs.classic_control import CartPoleEnv


class Sleeper(CartPoleEnv):
    def __init__(self, seconds: float = 0.01) -> None:
        super().__init__()
        self._seconds = seconds

    def step(self, action: int) -> tuple:
        time.sleep(self._seconds)
        return super().step(action)
