"""Every sample config trains over the wire, resumes and exports: `python benchmarks/sample_configs.py [NAME...]`.

The player is a stand-in with the sensors, actions, teams and groups of the game that the file is for. The networks are
as the file has them. Only the buffers and the length of the run are cut down, and `demo_path` is pointed at a recording
of that player.
"""

import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import sample_folder

import gambol
from gambol.config.resolve import Request, read_config
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Rows, Steps, Tick
from gambol.envs.unity.player import play_for_trainer
from gambol.evaluation.recording import record
from gambol.policy.players import RandomPlayer
from gambol.storage.run_folder import find_checkpoint

KINDS = {1: "vector", 2: "entities", 3: "image"}
EPISODE = 12


class Shape(NamedTuple):
    sensors: list[tuple[int, ...]]
    continuous: int = 0
    branches: tuple[int, ...] = ()
    teams: tuple[int, ...] = (0, 0, 0, 0)
    goal: int | None = None

    @property
    def spec(self) -> BehaviorSpec:
        sensors = (SensorSpec(f"s{i}", each, KINDS[len(each)], i == self.goal) for i, each in enumerate(self.sensors))
        return BehaviorSpec(tuple(sensors), ActionSpec.unit(self.continuous, self.branches))


# The users' games are not public, so these are guesses from their settings.
UNKNOWN = Shape([(3, 20, 20), (10,)], 2, (3, 2))
SHAPES = {
    "3DBall": Shape([(8,)], 2),
    "Visual3DBall": Shape([(3, 84, 84)], 2),
    "Basic": Shape([(20,)], 0, (3,)),
    "Crawler": Shape([(126,), (32,)], 20),
    "Walker": Shape([(243,)], 39),
    "GridFoodCollector": Shape([(5, 40, 40)], 3, (2,)),
    "GridWorld": Shape([(3, 64, 84), (2,)], 0, (5,), goal=1),
    "Hallway": Shape([(105,), (3,)], 0, (5,)),
    "PushBlock": Shape([(105,), (105,)], 0, (7,)),
    "Pyramids": Shape([(56,), (56,), (56,), (4,)], 0, (5,)),
    "Sorter": Shape([(20, 23), (40,), (4,)], 0, (3, 3, 3)),
    **dict.fromkeys(["Match3SimpleHeuristic", "Match3SmartHeuristic"], Shape([(6, 9, 8), (3, 9, 8)], 0, (127,))),
    **dict.fromkeys(["BigWallJump", "SmallWallJump"], Shape([(210,), (210,), (24,)], 0, (3, 3, 3, 2))),
    "DungeonEscape": Shape([(120,), (1,)], 0, (7,), (0, 0, 0)),
    "PushBlockCollab": Shape([(6, 20, 20)], 0, (7,), (0, 0, 0)),
    "SoccerTwos": Shape([(264,), (72,)], 0, (3, 3, 3), (0, 0, 1, 1)),
    "Goalie": Shape([(738,)], 0, (3, 3, 3), (0, 0)),
    "Striker": Shape([(231,), (63,)], 0, (3, 3, 3), (1, 1)),
    "Volleyball": Shape([(11,)], 0, (3, 3, 3, 2), (0, 0, 1, 1)),
}


class StandIn:
    """Its observations are noise. A team is a group, whose first member leaves early, and the teams win in turn."""

    def __init__(self, behaviors: list[str]) -> None:
        self._shapes = {name: SHAPES.get(name, UNKNOWN) for name in behaviors}
        self.specs = {name: shape.spec for name, shape in self._shapes.items()}

    def reset(self, seed: int) -> Tick:
        self._rng, self._time = np.random.default_rng(seed), -1
        return self.step({})

    def step(self, actions: object) -> Tick:
        self._time += 1
        return {name: self._steps(name, 100 * index) for index, name in enumerate(self.specs)}

    def _steps(self, name: str, first_id: int) -> Steps:
        teams, (game, age) = np.array(self._shapes[name].teams), divmod(self._time, EPISODE)
        seen = tuple(
            (self._rng.random((len(teams), *each.shape)) * (255 if each.kind == "image" else 1)).astype(each.dtype)
            for each in self.specs[name].sensors
        )
        ids = np.arange(len(teams))
        shared = np.where(teams == game % 2, 1, -1).astype(np.float32) * (age == 0)
        rows = Rows(ids + first_id, seen, shared * 0, ids < 0, team=teams, group=teams + 1, group_reward=shared)
        ending = (ids == 0) if age == EPISODE // 2 else (ids > 0) & (age == 0 < game)
        return Steps(rows.select(ending), rows.select((ids > 0) | (age < EPISODE // 2)))

    def close(self) -> None:
        """There is nothing to release."""


def _cut_down(file: Path, folder: Path) -> tuple[list[str], dict]:
    config = Request(read_config(file), []).resolve([]).config
    settings = {"steps": 150, "learner.batch_size": 16, "learner.buffer_size": 32, "env.id": "editor", "threads": 1}
    for name, behavior in config.behaviors.items():
        own = {"learner.time_horizon": 8}
        if behavior.algo == "sac":
            own = {"learner.buffer_size": 500, "learner.warmup_steps": 20, "learner.steps_per_update": 20}
        if behavior.self_play:
            own |= {"self_play": {"save_steps": 20, "team_change": 40, "swap_steps": 10}}
        for key, used in (("cloning", behavior.cloning), ("rewards.gail", behavior.rewards.gail)):
            if used:
                world, path = StandIn([name]), folder / f"{name}.demo"
                player = RandomPlayer(name, world.specs[name], np.random.default_rng(0))
                gambol.write_demonstrations(record(world, {name: player}, name, episodes=4, seed=0), path)
                own[f"{key}.demo_path"] = str(path)
        settings |= {f"behaviors.{name}.{key}": value for key, value in own.items()}
    return list(config.behaviors), settings | {"run.initialize_from": None, "device": "cpu"}


def try_out(file: Path, folder: Path) -> dict[str, int]:
    """Each behaviour's updates, after a stop, a resume and an export."""
    behaviors, settings = _cut_down(file, folder)
    for resume, stop_at in ((False, 70), (True, None)):
        with socket.socket() as trial:
            trial.bind(("127.0.0.1", 0))
            port = trial.getsockname()[1]
        with ThreadPoolExecutor(1) as thread:
            playing = thread.submit(play_for_trainer, lambda _: StandIn(behaviors), port, patience=60)
            more = settings | {"unity.editor_port": port, "run.resume": resume, "run.force": False}
            run = gambol.train(file, settings=more, results_dir=folder, run_id="run", stop_at=stop_at, quiet=True)
            playing.result()
    for name in behaviors:
        gambol.export(gambol.load(run, behavior=name), folder / f"{name}.onnx")
    return {name: facts["updates"] for name, facts in find_checkpoint(run.path).manifest["behaviors"].items()}


def main() -> int:
    files = sorted(sample_folder().rglob("*.yaml"))
    failed = 0
    for file in (each for each in files if each.stem in sys.argv[1:] or not sys.argv[1:]):
        updates: dict[str, int] = {}
        try:
            with tempfile.TemporaryDirectory() as folder:
                updates = try_out(file, Path(folder))
        except gambol.GambolError as error:
            print(error)
        failed += min(updates.values(), default=0) < 2
        print(f"{file.parent.name}/{file.name}: updates {updates}", flush=True)
    print(f"{failed} failed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
