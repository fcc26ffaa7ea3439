"""One tiny task in the conventions of each library of tensor simulators."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces


class Clock:
    """Isaac Lab's. Copy i lasts i + 2 steps: the odd ones time out, and the even ones end. It reuses its tensors."""

    single_action_space = spaces.Box(-1, 1, (1,))
    tells_final = True

    def __init__(self, num_envs=4, device="cpu"):
        self.num_envs, self.device = num_envs, device
        self.lengths = torch.arange(num_envs, device=device) % 4 + 2
        self.time = torch.zeros(num_envs, 1, device=device)
        self.hidden = torch.ones(num_envs, 2, device=device)

    def observe(self):
        return {"policy": self.time, "critic": self.hidden}

    def reset(self, seed=None):
        self.time.zero_()
        return self.observe(), {}

    def step(self, actions):
        assert torch.is_tensor(actions) and actions.device == self.time.device
        self.time += 1
        done, odd = self.time[:, 0] >= self.lengths, self.lengths % 2 == 1
        reward = torch.ones(self.num_envs, device=self.device)
        info = {"reward_alive": reward, "is_success": done & odd, "log": {"Episode_Reward/alive": reward * 7}}
        if self.tells_final:
            info["final_obs"] = {key: each.clone() for key, each in self.observe().items()}
        self.time[done] = 0
        return self.observe(), reward, done & ~odd, done & odd, info


class RslClock:
    """RSL-RL's: no reset, four results, and no last observation."""

    num_actions = 1

    def __init__(self, num_envs=4):
        self._clock, self.num_envs, self.device = Clock(num_envs), num_envs, torch.device("cpu")

    def get_observations(self):
        return self._clock.observe()

    def step(self, actions):
        observation, reward, terminated, truncated, info = self._clock.step(actions)
        extras = {"time_outs": truncated, "reward_alive": reward, "is_success": info["is_success"], "log": info["log"]}
        return observation, reward, (terminated | truncated).long(), extras


class OldRslClock(RslClock):
    """Version 2's, with the groups in the extras."""

    def get_observations(self):
        groups = self._clock.observe()
        return groups["policy"], {"observations": groups}

    def step(self, actions):
        groups, reward, done, extras = super().step(actions)
        return groups["policy"], reward, done, extras | {"observations": groups}


class ManiClock(Clock, gymnasium.vector.VectorEnv):
    """ManiSkill's vector wrapper: after a reset, the step's `info` is under `final_info`."""

    metadata = {}  # noqa: RUF012

    def step(self, actions):
        *results, info = super().step(actions)
        final = info.pop("final_obs")
        if not (results[2] | results[3]).any():
            return *results, info
        return *results, {"final_observation": final, "final_info": info, "log": info["log"]}


class Target:
    """It pays for a push that equals what it shows, and for the choice of that's sign. It may show a picture too."""

    def __init__(self, num_envs=64, device="cpu", discrete=False, camera=False):
        self.num_envs, self.device, self.discrete, self.camera = num_envs, device, discrete, camera
        self.single_action_space = spaces.Discrete(2) if discrete else spaces.Box(-2, 2, (1,), np.float32)

    def reset(self, seed=None):
        self.wanted = torch.rand(self.num_envs, 1, device=self.device) * 2 - 1
        seen = {"state": 100 + 50 * self.wanted}
        if self.camera:
            seen["rgb"] = torch.randint(256, (self.num_envs, 20, 24, 3), dtype=torch.uint8, device=self.device)
        self.seen = seen
        return seen, {}

    def step(self, actions):
        if self.discrete:
            reward = -(actions != (self.wanted[:, 0] > 0)).float()
        else:
            reward = -(actions - self.wanted)[:, 0].abs()
        done = torch.ones_like(reward, dtype=torch.bool)
        return self.reset()[0], reward, done, ~done, {}
