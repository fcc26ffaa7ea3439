"""Steps a second on BallChase, with the PPO of godot-rl's own example: `godot_ppo.py TRAINER GAME STEPS`.

The clock starts after a warm-up, which covers launching and compiling.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

AGENTS, ROLLOUT, SPEED_UP, WARM_UP = 16, 32, 8, 5120


def godot_rl(game: str, steps: int) -> float:
    import torch
    from godot_rl.wrappers.stable_baselines_wrapper import StableBaselinesGodotEnv
    from stable_baselines3 import PPO

    torch.set_num_threads(1)  # It is faster so.
    env = StableBaselinesGodotEnv(env_path=game, speedup=SPEED_UP)
    model = PPO("MultiInputPolicy", env, n_steps=ROLLOUT, ent_coef=0.0001).learn(WARM_UP)
    started = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    rate: float = (model.num_timesteps - WARM_UP) / (time.perf_counter() - started)
    env.close()
    return rate


def ours(game: str, steps: int) -> float:
    import gambol

    marks: list[tuple[int, float]] = []

    class Clock(gambol.Callback):
        def on_episode(self, progress: Any, episode: Any) -> None:
            if progress.step >= WARM_UP:
                marks.append((progress.step, time.perf_counter()))

    learner = {"buffer_size": AGENTS * ROLLOUT, "batch_size": 64, "epochs": 10, "entropy_weight": 0.0001}
    config = {"learner": learner, "network": {"hidden": [64, 64]}, "godot": {"no_graphics": True, "speed_up": SPEED_UP}}
    with tempfile.TemporaryDirectory() as folder:
        run = gambol.train(config, env=game, steps=WARM_UP + steps, results_dir=folder, callbacks=[Clock()], quiet=True)
    # The plug-in has another name for its agents, so this shows which protocol was timed.
    assert ("Agent" in run.models) == Path(game, "override.cfg").exists()
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def instant(game: str, steps: int) -> float:
    """It reads no message, and sends actions that were drawn beforehand."""
    import random

    def framed(message: dict) -> bytes:
        data = json.dumps(message).encode()
        return len(data).to_bytes(4, "little") + data

    def action() -> dict:
        return {"type": "action", "action": [{"move": [random.uniform(-1, 1) for _ in "xy"]} for _ in range(AGENTS)]}

    answers = [framed(action()) for _ in range(100)]
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [game, "--headless", f"--port={server.getsockname()[1]}", f"--speedup={SPEED_UP}"]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL),
            server.accept()[0] as link,
            link.makefile("rb") as stream,
        ):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def exchange(message: bytes) -> None:
                link.sendall(message)
                stream.read(int.from_bytes(stream.read(4), "little"))

            exchange(
                framed({"type": "handshake", "major_version": "0", "minor_version": "7"}) + framed({"type": "env_info"})
            )
            exchange(framed({"type": "reset"}))
            started = time.perf_counter()
            for tick in range(steps // AGENTS):
                exchange(answers[tick % len(answers)])
            rate = steps / (time.perf_counter() - started)
            link.sendall(framed({"type": "close"}))
    return rate


if __name__ == "__main__":
    trainer, game, steps = sys.argv[1:]
    print({"godot-rl": godot_rl, "gambol": ours, "instant": instant}[trainer](game, int(steps)))
