"""Import each of the RL Zoo's trained agents, and compare its actions with SB3's own.

    python benchmarks/sb3_agents.py FOLDER

FOLDER is a clone of DLR-RM/rl-trained-agents. Run it with the Python of `python benchmarks/peers.py zoo`, which has
the tasks and the old `gym` that those files were pickled with. SB3 unpickles them, so use only files that you trust.
"""

import argparse
import importlib
import pickle
import re
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import yaml
from rl_zoo3 import ALGOS
from rl_zoo3.utils import get_wrapper_class
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import gambol

OBSERVATIONS, TOLERANCE = 200, 1e-4
# Today's version of each task that is gone, with the arguments that give it the old observations.
SUCCESSORS: dict[str, tuple[str, dict[str, Any]]] = {
    r"Ant-v3": ("Ant-v4", {"use_contact_forces": True}),
    r"(HalfCheetah|Hopper|Humanoid|Swimmer|Walker2d)-v3": (r"\1-v4", {}),
    r"(LunarLander\w*)-v2": (r"\1-v3", {}),
    r"(\w+BulletEnv-v0)": (r"pybullet_envs_gymnasium:\1", {}),
    r"(Panda\w+)-v1": (r"panda_gym:\1-v3", {}),
    r"(Fetch\w+)-v1": (r"gymnasium_robotics:\1-v4", {}),
    r"(\w+NoFrameskip-v4)": (r"ale_py:\1", {}),
}
# They are pickled code for an old Python, and acting does not use them.
UNUSED = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": lambda _: 0.0, "buffer_size": 10}
UNUSED |= {"delta_std_schedule": lambda _: 0.0, "replay_buffer_class": None, "replay_buffer_kwargs": {}}


def task_of(name: str) -> tuple[str, dict[str, Any]]:
    for old, (new, arguments) in SUCCESSORS.items():
        if re.fullmatch(old, name):
            return re.sub(old, new, name), arguments
    return name, {}


def play(archive: Path, task: str, arguments: dict[str, Any]) -> list[tuple[Any, Any, bool]]:
    """Each observation before `VecNormalize`, SB3's action for it, and whether that ended the episode."""
    folder = archive.parent / archive.stem
    saved = yaml.unsafe_load((folder / "config.yml").read_text())
    wrap = get_wrapper_class(saved) or (lambda env: env)
    env: Any = DummyVecEnv([lambda: wrap(gymnasium.make(task, **arguments))])
    frames = saved.get("frame_stack", 1)
    env = VecFrameStack(env, frames) if frames > 1 else env
    statistics = pickle.loads((folder / "vecnormalize.pkl").read_bytes()) if saved.get("normalize") else None
    if statistics and isinstance(statistics.obs_rms, dict):  # SB3 has not read its own earliest ones since 1.3.
        vars(statistics).setdefault("norm_obs_keys", list(statistics.obs_rms))
    algo = archive.parent.parent.name
    model = ALGOS["sac" if algo == "her" else algo].load(archive, custom_objects=UNUSED, device="cpu")
    env.seed(0)
    observation, state, steps = env.reset(), None, []
    done = np.ones(1, bool)
    for _ in range(OBSERVATIONS):
        seen = statistics.normalize_obs(observation) if statistics else observation
        action, state = model.predict(seen, state, done, deterministic=True)
        newest = observation if frames == 1 else np.split(observation, frames, -1)[-1]
        observation, _, done, _ = env.step(action)
        steps.append((newest, action, bool(done[0])))
    env.close()
    return steps


def judge(archive: Path, results: str) -> tuple[str, str]:
    task, arguments = task_of(archive.stem)
    try:
        importlib.import_module(task.rpartition(":")[0] or "gymnasium")
        gymnasium.make(task, **arguments).close()
    except Exception as error:
        return "no task", repr(error)
    try:
        settings = {f"env.kwargs.{key}": value for key, value in arguments.items()}
        options = {"results_dir": results, "settings": settings, "num_envs": 1, "stop_at": 0, "quiet": True}
        policy = gambol.load(gambol.train(env=task, initialize_from=archive, **options))
    except gambol.InputError as error:
        return "refused", str(error)
    try:
        steps = play(archive, task, arguments)
    except Exception as error:
        return "SB3 cannot load it", repr(error)
    gap = 0.0
    for observation, action, done in steps:
        gap = max(gap, float(np.abs(policy.act(observation) - action).max()))
        policy.reset(done)
    return "same" if gap <= TOLERANCE else "WRONG", f"{gap:.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the paths to try")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for archive in sorted(arguments.folder.glob("*/*/*.zip")):
        if archive.parent.name.startswith(archive.stem) and re.search(arguments.only, archive.as_posix()):
            with tempfile.TemporaryDirectory() as results:
                verdict, detail = judge(archive, results)
            counts[verdict] += 1
            print(f"| {archive.parent.parent.name} | {archive.stem} | {verdict} | {detail} |", flush=True)
    print(dict(counts))
    raise SystemExit(bool(counts["WRONG"]))


if __name__ == "__main__":
    main()
