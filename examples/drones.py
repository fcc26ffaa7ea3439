"""A batched simulator in plain torch, with Isaac Lab's conventions: drones that hold a position in gusty wind.

A drone knows its position and speed only through noise, and cannot feel the wind. The `critic` group has the truth.

    gambol train --env drones:Drones --steps 3000000 --set "network.critic_only=[critic]"
"""

from typing import Any

import torch
from torch import Tensor

SECONDS, STEPS = 0.05, 100  # Of a step, and in an episode.
THRUST, DRAG, NOISE, GUSTS = 6.0, 0.5, 1.5, 3.0
LOST = 8.0  # Metres from the target.


class Drones:
    num_actions = 2

    def __init__(self, num_envs: int = 4096, device: str = "cpu") -> None:
        self.num_envs, self.device = num_envs, device
        self.position, self.velocity, self.wind = torch.zeros(3, num_envs, 2, device=device)
        self.age = torch.zeros(num_envs, dtype=torch.long, device=device)

    def _restart(self, which: Tensor) -> None:
        rows = which[:, None]
        self.position = torch.where(rows, 1.5 * torch.randn_like(self.position), self.position)
        self.velocity = torch.where(rows, 0.0, self.velocity)
        self.wind = torch.where(rows, GUSTS * torch.randn_like(self.wind), self.wind)
        self.age = torch.where(which, 0, self.age)

    def _observe(self) -> dict[str, Tensor]:
        motion = torch.cat([self.position, self.velocity], 1)
        return {"policy": motion + NOISE * torch.randn_like(motion), "critic": torch.cat([motion, self.wind], 1)}

    def reset(self, seed: int | None = None) -> tuple[dict[str, Tensor], dict[str, Any]]:
        if seed is not None:
            torch.manual_seed(seed)
        self._restart(torch.ones_like(self.age, dtype=torch.bool))
        return self._observe(), {}

    def step(self, actions: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor, dict[str, Any]]:
        thrust = actions.clamp(-1, 1)
        self.wind = 0.99 * self.wind + GUSTS * (1 - 0.99**2) ** 0.5 * torch.randn_like(self.wind)
        self.velocity = self.velocity + SECONDS * (THRUST * thrust + self.wind - DRAG * self.velocity)
        self.position = self.position + SECONDS * self.velocity
        self.age = self.age + 1
        distance = self.position.norm(dim=1)
        terms = {"near": 1 - distance / LOST, "effort": -0.02 * thrust.square().sum(1)}
        terminated, truncated = distance > LOST, self.age >= STEPS
        info = {"reward_terms": terms, "final_obs": self._observe()}
        self._restart(terminated | truncated)
        return self._observe(), terms["near"] + terms["effort"], terminated, truncated, info
