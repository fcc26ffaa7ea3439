"""Prints the steps/s of a trainer that did nothing but step its environment and multiply its matrices.

The products are those of the square hidden layers at SB3's defaults, on whichever number of threads is faster.
"""

import os
import sys
import time

import gymnasium
import torch

# The task, the minibatch, the width, the products in an update, and the updates for each step.
# PPO: two networks, each once forwards and twice backwards. DQN: one such, and its target. SAC: the actor for the next
# state (1), two targets (2), two critics learning (6), the actor learning (3), and back through the critics (4).
WORK = {
    "ppo": ("CartPole-v1", 64, 64, 6, 10 / 64),
    "dqn": ("CartPole-v1", 32, 64, 4, 1 / 4),
    "sac": ("Pendulum-v1", 256, 256, 16, 1),
    "tqc": ("Pendulum-v1", 256, 256, 16, 1),
}
name, batch, width, products, updates = WORK[sys.argv[1]]
env, rows, weights, timings = (
    gymnasium.make(name, disable_env_checker=True),
    torch.rand(batch, width),
    torch.rand(width, width),
    [],
)
for threads in (1, os.cpu_count() or 1):
    torch.set_num_threads(threads)
    began = time.perf_counter()
    for _ in range(2000):
        rows.mm(weights)
    timings.append((time.perf_counter() - began) / 2000)
actions = [env.action_space.sample() for _ in range(20_000)]
_, began = env.reset(seed=0), time.perf_counter()
for action in actions:
    if any(env.step(action)[2:4]):
        env.reset()
print(1 / ((time.perf_counter() - began) / len(actions) + min(timings) * products * updates))
