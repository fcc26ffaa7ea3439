"""Prints an arena's agent decisions/s under random actions, with 256 agents: `arena_steps.py ARENA`."""

import sys
import time

import numpy as np

from gambol.buffers.episodes import EpisodeTracker
from gambol.envs.arenas import make_arena
from gambol.policy.players import RandomPlayer

if __name__ == "__main__":
    world = make_arena(sys.argv[1], -(-256 // make_arena(sys.argv[1], 1).task.agents))
    players = {name: RandomPlayer(name, spec, np.random.default_rng(0)) for name, spec in world.specs.items()}
    trackers = {name: EpisodeTracker() for name in players}
    tick, decisions, started = world.reset(0), 0, time.perf_counter()
    for _ in range(500):
        turns = {name: trackers[name].observe(steps).turn for name, steps in tick.items()}
        decisions += sum(len(turn.rows) for turn in turns.values())
        tick = world.step({name: players[name].act(turn) for name, turn in turns.items()})
    print(decisions / (time.perf_counter() - started))
