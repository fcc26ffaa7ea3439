"""Prints one library's steps/s for PPO at SB3's default settings on 8 CartPole environments.

Each does one update that is not timed, which covers compilation, and then the same number that are.
"""

import sys
import time

from laps import SEED, timed_laps

ENVS, ROLLOUT, TIMED_UPDATES = 8, 2048, 3
BUFFER = ENVS * ROLLOUT


def time_gambol() -> float:
    # Gambol's other defaults are SB3's too: 64-64 tanh, batches of 64, 10 epochs.
    return timed_laps({"env": "CartPole-v1", "learner": {"buffer_size": BUFFER}}, BUFFER, TIMED_UPDATES, ENVS)


def time_peer(library: str, threads: int) -> float:
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    if library == "sbx":
        from sbx import PPO
    else:
        from stable_baselines3 import PPO
    torch.set_num_threads(threads)
    envs = make_vec_env("CartPole-v1", ENVS, seed=SEED)
    model = PPO("MlpPolicy", envs, n_steps=ROLLOUT, batch_size=64, n_epochs=10, seed=SEED, device="cpu")
    model.learn(BUFFER)
    started = time.perf_counter()
    model.learn(BUFFER * TIMED_UPDATES, reset_num_timesteps=False)
    return time.perf_counter() - started


if __name__ == "__main__":
    seconds = time_gambol() if sys.argv[1] == "gambol" else time_peer(sys.argv[1], int(sys.argv[2]))
    print(BUFFER * TIMED_UPDATES / seconds)
