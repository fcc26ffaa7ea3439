"""Godot, in the real engine: `python benchmarks/godot.py example|theirs|speed`.

`example` trains our game, and plays its exported script with no Python running. `theirs` trains three of the games of
Godot RL Agents as they are, and `speed` times one of them. Those two need GAMBOL_GODOT_EXAMPLES set to the `examples`
folder of edbeeching/godot_rl_agents_examples. Each works on a copy. The exit code is 1 if a target is missed.
"""

import argparse
import json
import multiprocessing
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

from peers import HERE, peer_python
from speed import script

import gambol
from gambol.cli.main import main as gambol_command
from gambol.envs.godot.games import find_engine
from gambol.evaluation.scores import evaluate_players
from gambol.evaluation.setup import EvaluationSetup

THEIR_GAMES = ("ScoreTheGoal", "TestExamples/SimpleReachGoal/GDScript", "BallChase")
THEIR_STEPS = 300_000
FAST = {"godot.no_graphics": True, "godot.speed_up": 8}
TIMED_STEPS, ROUNDS = 40_000, 3
TIME_ONE_ACT = """extends SceneTree
func _init():
	var brain = load("res://brains/Pilot.gd").new()
	var obs = {"ship": range(6), "rays": range(22), "action_mask": [true, true, false]}
	var started = Time.get_ticks_usec()
	for i in 2000:
		brain.act(obs)
	print("act takes %f" % ((Time.get_ticks_usec() - started) / 2000.0))
	quit()
"""


def godot(project: Path, *arguments: object) -> str:
    command = [find_engine(None), "--headless", "--path", project, *arguments]
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


def copy_of(source: Path, target: Path) -> Path:
    return Path(shutil.copytree(source, target, ignore=shutil.ignore_patterns(".godot", "brains")))


def their_game(name: str, target: Path) -> Path:
    examples = os.environ.get("GAMBOL_GODOT_EXAMPLES") or sys.exit("Set GAMBOL_GODOT_EXAMPLES, as --help says.")
    return copy_of(Path(examples, name), target)


def number_after(words: str, text: str) -> float:
    found = re.search(rf"{words} ([\d.]+)", text)
    assert found, text
    return float(found[1])


def score(
    source: Path, checkpoint: str = "latest", *, random: bool = False, sampled: bool = False
) -> gambol.Evaluation:
    setup = EvaluationSetup.of(str(source), checkpoint, None, [], 0, random=random)
    with replace(setup, stochastic=sampled).opened(100) as (world, players):
        (result,) = evaluate_players(world, players, episodes=100, seed=0).values()
    return result


def example(folder: Path, seeds: list[int]) -> bool:
    print("| Seed | Seconds | Success | The script's, of 500 | Microseconds for `act` |\n" + "|---" * 5 + "|")
    missed = False
    for seed in seeds:
        project = copy_of(HERE.parent / "examples" / "godot", folder / str(seed))
        gambol_command(["init", "godot", str(project), "--force"])
        started, settings = time.monotonic(), {"export_to": str(project / "brains")}
        run = gambol.train(
            project / "train.yaml",
            env=str(project),
            seed=seed,
            results_dir=project / ".runs",
            settings=settings,
            quiet=True,
        )
        seconds = time.monotonic() - started
        success = score(run.path, "best").success_rate or 0.0
        alone = number_after("Won", godot(project, "--fixed-fps", 60, "--", "--episodes=500")) / 500
        (project / "timing.gd").write_text(TIME_ONE_ACT)
        act = number_after("act takes", godot(project, "--script", "timing.gd"))
        print(f"| {seed} | {seconds:.0f} | {success:.0%} | {alone:.0%} | {act:.0f} |", flush=True)
        missed |= seconds > 180 or min(success, alone) < 0.9
    return missed


def train_and_score(project: Path, seed: int) -> tuple[float, float]:
    """Deterministic, and sampling."""
    settings = FAST | {"threads": 1}
    options = {"algo": "auto", "steps": THEIR_STEPS, "results_dir": project / ".runs", "settings": settings}
    run = gambol.train(env=str(project), seed=seed, run_id=str(seed), quiet=True, **options).path
    return score(run).mean_return, score(run, sampled=True).mean_return


def theirs(folder: Path, seeds: list[int]) -> bool:
    """Two games must beat random play on every seed, by more than its own returns vary."""
    print("| Game | Random | Score of each seed | When it samples |\n" + "|---" * 4 + "|")
    learned, projects = 0, {name: their_game(name, folder / name) for name in THEIR_GAMES}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = {name: [pool.submit(train_and_score, each, seed) for seed in seeds] for name, each in projects.items()}
        for name, project in projects.items():
            scores, sampled = zip(*(job.result() for job in jobs[name]), strict=True)
            at_random = score(project, random=True)
            cells = [", ".join(f"{each:.4g}" for each in row) for row in ([at_random.mean_return], scores, sampled)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            learned += min(scores) > at_random.mean_return + at_random.std_return
    return learned < 2


def with_our_addon(project: Path) -> Path:
    """The same game and controllers, with our add-on in place of its Sync node."""
    gambol_command(["init", "godot", str(project)])
    shutil.copy(HERE / "contenders" / "godot_adapter.gd", project)
    (project / "override.cfg").write_text('[autoload]\nPort="*res://godot_adapter.gd"\n')
    return project


def speed(folder: Path, seeds: list[int]) -> bool:
    project = their_game("BallChase", folder / "theirs")
    godot(project, "--import")
    # What godot-rl takes for an exported game. Every contender's engine gets the same flags.
    launcher, engine = folder / "game.x86_64", [str(find_engine(None)), "--path", str(project), "--fixed-fps", "60"]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(engine)} "$@"\n')
    launcher.chmod(0o755)
    ported = with_our_addon(their_game("BallChase", folder / "ours"))
    contenders = {
        "godot-rl with SB3": script(peer_python("godot-rl"), "godot_ppo.py", "godot-rl", launcher, TIMED_STEPS),
        "Gambol": script(sys.executable, "godot_ppo.py", "gambol", project, TIMED_STEPS),
        "Gambol, with our add-on": script(sys.executable, "godot_ppo.py", "gambol", ported, TIMED_STEPS),
        "A trainer that answers at once": script(sys.executable, "godot_ppo.py", "instant", launcher, TIMED_STEPS),
    }
    rounds = [{name: measure()[0] for name, measure in contenders.items()} for _ in range(ROUNDS)]
    print(json.dumps(rounds), "\n\n| Trainer | Steps a second | Times godot-rl |\n|---|---|---|")
    peer, plug_in, addon, ceiling = rates = [median(each[name] for each in rounds) for name in contenders]
    for name, rate in zip(contenders, rates, strict=True):
        print(f"| {name} | {rate:,.0f} | {rate / peer:.1f} |")
    return plug_in < min(2 * peer, 0.85 * ceiling) or addon <= plug_in


def main() -> int:
    parts = {"example": example, "theirs": theirs, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return parts[arguments.part](Path(folder), arguments.seeds)


if __name__ == "__main__":
    sys.exit(main())
