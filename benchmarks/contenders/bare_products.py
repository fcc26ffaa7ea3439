"""Prints the steps/s of a trainer that did nothing but step its environment and multiply its matrices.

The products are those of the square hidden layers, by torch or by Gambol's kernel, on whichever threads are fastest.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial

import gymnasium
import torch

from gambol.kernels.graph import Graph, Weight
from gambol.kernels.linear import linear

CORES, REPEATS = os.cpu_count() or 1, 2000
# The task, the minibatch, the width, the products in an update, the updates for each step, and the cores.
# PPO: two networks, each once forwards and twice backwards. DQN: one such, and its target. SAC: the actor for the next
# state (1), two targets (2), two critics learning (6), the actor learning (3), and back through the critics (4).
WORK = {
    "ppo": ("CartPole-v1", 64, 64, 6, 10 / 64, CORES),
    "dqn": ("CartPole-v1", 32, 64, 4, 1 / 4, CORES),
    "sac": ("Pendulum-v1", 256, 256, 16, 1, CORES),
    "tqc": ("Pendulum-v1", 256, 256, 16, 1, CORES),
    "small-ppo": ("Pendulum-v1", 64, 64, 6, 10 / 64, 1),
    "small-sac": ("Pendulum-v1", 100, 64, 16, 1, 1),
}


def by_torch(batch: int, width: int, threads: int) -> Callable[[], object]:
    torch.set_num_threads(threads)
    rows, weights = torch.rand(batch, width), torch.rand(width, width)
    return lambda: all(rows.mm(weights) is not None for _ in range(REPEATS))


def by_kernel(batch: int, width: int, threads: int) -> Callable[[], object]:
    graph = Graph(threads)
    weight, bias = Weight(torch.rand(width, width).numpy()), Weight(torch.rand(width).numpy())
    linear(graph, graph.zeros(width, batch, batch), weight, bias)
    graph.finish()
    return partial(graph.run, REPEATS)


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def play(env: gymnasium.Env, actions: list) -> None:
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()


name, batch, width, products, updates, cores = WORK[sys.argv[1]]
product = min(seconds_of(way(batch, width, threads)) for way in (by_kernel, by_torch) for threads in {1, cores})
env = gymnasium.make(name, disable_env_checker=True)
env.reset(seed=0)
actions = [env.action_space.sample() for _ in range(20_000)]
step = seconds_of(partial(play, env, actions)) / len(actions)
print(1 / (step + product / REPEATS * products * updates))
