"""Gambol against the real ML-Agents 1.1.0: `python benchmarks/mlagents_interop.py [CHECK...]`.

player    a player made of the real message classes trains against `gambol train`
learning  both trainers learn the official 3DBall file against `gambol serve`, on 3 seeds
networks  the reference's own networks of every kind are saved as it saves them, imported, and compared
demo      the real loader reads a recording that `gambol record` wrote
takeover  runs of the real trainer are resumed by Gambol, whose policy must give the same actions
teams     the same for a POCA self-play run on arena/Soccer, with its rating
budget    one short file with `normalize` and curiosity: the decisions that each trainer gets, and what curiosity pays

The exit code is 1 if a check fails.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil
from peers import HERE, official_config, peer_python, trainer_command

import gambol
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.experiments.histories import read_history
from gambol.policy.onnx_model import open_session
from gambol.storage.run_folder import find_checkpoint

SEEDS = (101, 102, 103)
PORT = 5105
SIGN_CONFIG = """
behaviors:
  Sign:
    trainer_type: ppo
    hyperparameters: {batch_size: 64, buffer_size: 256, learning_rate: 0.003, shared_critic: SHARED}
    network_settings: {hidden_units: 16, normalize: true}
    max_steps: 6000
    summary_freq: 3000
environment_parameters:
  size: 2.5
  mass: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}}
  wind: {sampler_type: gaussian, sampler_parameters: {mean: 0, st_dev: 3}}
  gap: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[0, 1], [4, 5]]}}
"""


SOCCER_CONFIG = """
behaviors:
  SoccerTwos:
    trainer_type: poca
    hyperparameters: {batch_size: 256, buffer_size: 2048}
    network_settings: {hidden_units: 16}
    max_steps: 12000
    self_play: {save_steps: 2000, play_against_latest_model_ratio: 0}
"""


def play_signs(folder: Path, trainer: list[str], *arguments: str, full: bool = False) -> float:
    """Train against the reference player on the Editor's port, and return what the player earned at the end."""
    command = [*trainer, "sign.yaml", "--seed=7", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        player = [peer_python("mlagents"), HERE / "contenders" / "reference_player.py", "5004", *["full"] * full]
        try:
            earned = float(subprocess.run(player, check=True, stdout=subprocess.PIPE).stdout)
            if process.wait(60):
                sys.exit(f"{command} failed.")
        finally:
            process.kill()
    return earned


def player(folder: Path) -> bool:
    (folder / "sign.yaml").write_text(SIGN_CONFIG.replace("SHARED", "false"))
    earned = play_signs(folder, trainer_command("gambol"), "--set=network.image_encoder=flatten", full=True)
    last = json.loads((folder / "results" / "ppo" / "metrics.jsonl").read_text().splitlines()[-1])
    print(f"The reference player earned {earned:.2f} of 2, and its statistic arrived as {last['Game/Answer']}.")
    return earned > 1.5 and last["Game/Answer"] == 42


def steps_to_95(trainer: str, seed: int, folder: Path) -> tuple[int, int]:
    """At the first summary with a mean reward of 95: the step that it prints, and the decisions that the game has had.

    Only the second compares, since the reference does not count a step until its segment has closed.
    """
    port = PORT + seed % 100 + 100 * (trainer == "gambol")
    flags = ["--env=ball", f"--seed={seed}", f"--run-id={trainer}-{seed}", f"--base-port={port}"]
    command = [*trainer_command(trainer), official_config("ppo/3DBall"), *flags]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            if (found := re.search(r"Step: (\d+)\..*Mean Reward: (-?\d+\.\d+)", line)) and float(found[2]) >= 95:
                family = psutil.Process(process.pid).children(recursive=True)
                games = [each for each in family if "serve" in each.cmdline()]
                for each in [process, *(each for each in family if each not in games)]:
                    each.kill()
                psutil.wait_procs(games, 10)
                log = (folder / "results" / f"{trainer}-{seed}" / "run_logs" / "Player-0.log").read_text()
                return int(found[1]), int(log.split()[-2].replace(",", ""))
    sys.exit(f"{trainer} never reached 95 with seed {seed}.")


def learning(folder: Path) -> bool:
    subprocess.run([sys.executable, "-m", "gambol", "serve", "arena/Ball", "--make-build", folder / "ball"], check=True)
    decisions = {}
    with ThreadPoolExecutor(2) as pool:
        jobs = {
            name: [pool.submit(steps_to_95, name, seed, folder) for seed in SEEDS] for name in ("mlagents", "gambol")
        }
        for name, each in jobs.items():
            printed, decisions[name] = zip(*(job.result() for job in each), strict=True)
            print(f"{name} reached 95 on seeds {SEEDS} after {decisions[name]} decisions, at its steps {printed}.")
    return fmean(decisions["gambol"]) <= max(decisions["mlagents"])


def takeover(folder: Path) -> bool:
    passed = True
    for shared in ("false", "true"):
        (folder / "sign.yaml").write_text(SIGN_CONFIG.replace("SHARED", shared))
        play_signs(folder, trainer_command("mlagents"), f"--run-id={shared}")
        play_signs(folder, trainer_command("gambol"), f"--run-id={shared}", "--resume", "--stop-at=0")
        run = folder / "results" / shared
        observations = np.random.default_rng(0).normal(size=(1000, 1)).astype(np.float32)
        masks = np.ones((1000, 3), np.float32)
        continuous, discrete = open_session((run / "mlagents-backup" / "Sign.onnx").read_bytes()).run(
            ["deterministic_continuous_actions", "deterministic_discrete_actions"],
            {"obs_0": observations, "action_masks": masks},
        )
        push, pick = gambol.load(run).act(observations)
        gap, agree = np.abs(push - continuous).max(), (pick == discrete[:, 0]).mean()
        checkpoint = find_checkpoint(run)
        updates = checkpoint.read("training")["behaviors"]["Sign"]["learner"]["optimizer"]["steps"]
        earned = play_signs(folder, trainer_command("gambol"), f"--run-id={shared}", "--resume", "--steps=7000")
        print(
            f"shared_critic {shared}: took over at step {checkpoint.step} with {updates} optimiser steps. Continuous "
            f"actions differ by at most {gap:.1e}, and {agree:.0%} of choices agree. It went on to earn {earned:.2f}."
        )
        passed &= gap < 1e-5 and agree == 1 and updates > 0 and earned > 1.5
    return passed


def teams(folder: Path) -> bool:
    (folder / "soccer.yaml").write_text(SOCCER_CONFIG)
    subprocess.run(
        [sys.executable, "-m", "gambol", "serve", "arena/Soccer", "--areas=16", "--make-build", folder / "game"],
        check=True,
    )
    for name, more in (("mlagents", ()), ("gambol", ("--resume", "--stop-at=0"))):
        command = [*trainer_command(name), "soccer.yaml", "--env=game", f"--base-port={PORT}", "--seed=1", *more]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    run = folder / "results" / "ppo"
    theirs = json.loads((run / "mlagents-backup" / "run_logs" / "training_status.json").read_text())["SoccerTwos"][
        "elo"
    ]
    ours = find_checkpoint(run).manifest["behaviors"]["SoccerTwos"]["rating"]
    observations = np.random.default_rng(0).normal(size=(1000, 18)).astype(np.float32)
    (chosen,) = open_session((run / "mlagents-backup" / "SoccerTwos.onnx").read_bytes()).run(
        ["deterministic_discrete_actions"], {"obs_0": observations, "action_masks": np.ones((1000, 9), np.float32)}
    )
    agree = (gambol.load(run).act(observations) == chosen).mean()
    print(f"The reference's rating was {theirs:.2f}, and Gambol's is {ours:.2f}. {agree:.0%} of choices agree.")
    return ours == theirs != 1200 and agree == 1


CURIOUS_CONFIG = """
behaviors:
  3DBall:
    trainer_type: ppo
    hyperparameters: {batch_size: 128, buffer_size: 2048}
    network_settings: {normalize: true}
    reward_signals:
      extrinsic: {}
      curiosity: {strength: 0.02, network_settings: {normalize: true}}
    time_horizon: 1000
    max_steps: 20000
    summary_freq: 4000
"""


def budget(folder: Path) -> bool:
    """Curiosity's reward is its forward loss times its strength, and both trainers log that loss."""
    (folder / "curious.yaml").write_text(CURIOUS_CONFIG)
    serve = [sys.executable, "-m", "gambol", "serve", "arena/Ball", "--areas=64", "--make-build", folder / "ball"]
    subprocess.run(serve, check=True)
    decisions, losses = {}, {}
    for name in ("mlagents", "gambol"):
        runs = [folder / "results" / f"{name}-{seed}" for seed in SEEDS]
        for run, seed in zip(runs, SEEDS, strict=True):
            flags = ["--env=ball", f"--seed={seed}", f"--run-id={run.name}", f"--base-port={PORT + seed % 100}"]
            subprocess.run(
                [*trainer_command(name), "curious.yaml", *flags], cwd=folder, check=True, capture_output=True
            )
        logs = [(run / "run_logs" / "Player-0.log").read_text() for run in runs]
        decisions[name] = [int(log.split()[-2].replace(",", "")) for log in logs]
        curves = (read_history(run, "Losses/Curiosity Forward Loss").curves["3DBall"] for run in runs)
        losses[name] = [round(float(curve.values.mean()), 3) for curve in curves]
        print(f"{name} got {decisions[name]} decisions, and its curiosity's forward loss was {losses[name]}.")
    ratio = fmean(losses["gambol"]) / fmean(losses["mlagents"])
    return fmean(decisions["gambol"]) > 0.98 * fmean(decisions["mlagents"]) and 2 / 3 < ratio < 3 / 2


class Still:
    """A world that has a behaviour, and no agents yet."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.specs = {"B": spec}

    def reset(self, seed: int) -> dict:
        return {}

    step = reset

    def close(self) -> None:
        """There is nothing to release."""


def networks(folder: Path) -> bool:
    subprocess.run([peer_python("mlagents"), HERE / "contenders" / "reference_networks.py", folder], check=True)
    gaps = {}
    for file in sorted(folder.glob("*.pt")):
        case, played = json.loads(file.with_suffix(".json").read_text()), np.load(file.with_suffix(".npz"))
        sensors = tuple(
            SensorSpec(f"s{index}", tuple(shape), kind, goal)
            for index, (shape, kind, goal) in enumerate(case["sensors"])
        )
        world = Still(BehaviorSpec(sensors, ActionSpec.unit(2, (3,))))
        config = {"behaviors": {"B": {**case["settings"], "init_path": str(file)}}}
        policy = gambol.load(gambol.train(config, env=world, results_dir=folder, stop_at=0, quiet=True))
        steps = (
            {f"obs_{index}": played[f"obs_{index}"][time] for index in range(len(sensors))}
            for time in range(len(played["continuous"]))
        )
        continuous, discrete = map(np.array, zip(*map(policy.act, steps), strict=True))
        gaps[file.stem] = max(
            np.abs(continuous - played["continuous"]).max(), (discrete != played["discrete"][..., 0]).mean()
        )
        print(f"{file.stem}: actions differ by at most {gaps[file.stem]:.1e}.")
    return max(gaps.values()) < 1e-4


def demo(folder: Path) -> bool:
    file = folder / "grid.demo"
    subprocess.run([sys.executable, "-m", "gambol", "record", "arena/GridWorld", "--out", file], check=True)
    script = (
        "import sys; from mlagents.trainers.demo_loader import demo_to_buffer\n"
        "spec, buffer = demo_to_buffer(sys.argv[1], 1)\n"
        "print([[list(each.shape) for each in spec.observation_specs], buffer.num_experiences])"
    )
    output = subprocess.run([peer_python("mlagents"), "-c", script, file], check=True, stdout=subprocess.PIPE).stdout
    (shapes, count), ours = json.loads(output), gambol.read_demonstrations(file)
    print(f"The reference read {count} steps of {ours.records} records, with the shapes {shapes}.")
    return count == ours.records - 1 and shapes == [list(each.shape) for each in ours.spec.sensors]


CHECKS = {
    "player": player,
    "demo": demo,
    "networks": networks,
    "takeover": takeover,
    "teams": teams,
    "budget": budget,
    "learning": learning,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - CHECKS.keys():
        sys.exit(__doc__)
    failed = []
    for check in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as scratch:
            failed += [] if CHECKS[check](Path(scratch)) else [check]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
