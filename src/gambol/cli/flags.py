"""The flags that stand for settings."""

from typing import NamedTuple


class Flag(NamedTuple):
    """`takes` is `N` for a number, `...` for the rest of the line, `TEXT...` for text that may be given many times,
    another word for text, or empty for a switch.
    """

    name: str
    key: str | None
    takes: str
    help: str
    none_at_minus_one: bool = False


SETTING_FLAGS = (
    Flag("--env", "env.id", "ENV", "an arena, a Gymnasium id, module:callable, a game, or `godot` (default: Unity)"),
    Flag("--algo", "algo", "ALGO", "the algorithm, or your own as module:Name (default: ppo)"),
    Flag("--engine", "env.engine", "NAME", "your own engine, as module:Name"),
    Flag("--demos", "learner.demo_path", "PATH", "demonstrations: for --algo bc to learn from, or to seed a replay"),
    Flag("--steps", "steps", "N", "length of training and of its schedules, in agent decisions"),
    Flag("--seed", "seed", "N", "makes the run repeatable (default: picked and recorded)", none_at_minus_one=True),
    Flag("--num-envs", "env.num_envs", "N", "copies of the environment or game"),
    Flag("--workers", "env.workers", "N", "processes to step the copies in (default: 0, the trainer's own)"),
    Flag("--run-id", "run.id", "ID", "the run's name (default: ppo)"),
    Flag("--results-dir", "run.results_dir", "DIR", "where runs are kept (default: results)"),
    Flag("--initialize-from", "run.initialize_from", "ID", "start from another run's weights, at step 0"),
    Flag("--checkpoint-every", "checkpoints.every", "N", "steps between checkpoints"),
    Flag("--device", "device", "DEVICE", "auto, cpu, cuda or mps"),
    Flag("--tag", "tags", "TEXT...", "a label for the run; give it again for more"),
    Flag("--track", "tracking", "", "send the metrics to Weights & Biases too"),
    Flag("--project", "tracking.project", "NAME", "the same, in this project"),
    Flag("--ray", "run.ray", "ADDRESS", "a Ray cluster, or `local`, for train's simulators or for a sweep's runs"),
)
TRAIN_FLAGS = (
    Flag("--resume", "run.resume", "", "go on from the run's last checkpoint"),
    Flag("--force", "run.force", "", "move an existing run of this name aside"),
    Flag("--inference", "run.inference", "", "act without learning or saving, until Ctrl-C; use with --resume"),
    Flag("--max-time", "run.max_time", "TIME", "save and leave after so long, such as 20m or 1h30m"),
    Flag("--until-plateau", "run.until_plateau", "N", "save and leave once the score has not risen in so many steps"),
    Flag("--export-to", "export_to", "FOLDER", "copy each new best model there, such as into the game's Assets"),
)
INIT_FLAGS = ("--env", "--engine", "--base-port", "--editor-port", "--timeout-wait", "--no-graphics")
MLAGENTS_FLAGS = (
    Flag("--env-args", "unity.args", "...", "the rest of the line goes to the build"),
    Flag("--base-port", "unity.base_port", "N", "the first build's port (default: 5005)"),
    Flag("--editor-port", "unity.editor_port", "N", "the Editor's port (default: 5004)"),
    Flag("--num-areas", "unity.num_areas", "N", "copies for the scene's training-area replicator"),
    Flag("--timeout-wait", "env.timeout", "N", "seconds to wait for a player (default: 60; for the Editor, no limit)"),
    Flag("--max-lifetime-restarts", "env.max_restarts", "N", "for each player (default: 10)", none_at_minus_one=True),
    Flag("--restarts-rate-limit-n", "unity.restart_burst", "N", "in any period (default: 1)", none_at_minus_one=True),
    Flag("--restarts-rate-limit-period-s", "unity.restart_period", "N", "that period (default: 60)"),
    Flag("--width", "unity.width", "N", "window width (default: 84)"),
    Flag("--height", "unity.height", "N", "window height (default: 84)"),
    Flag("--quality-level", "unity.quality_level", "N", "default: 5"),
    Flag("--time-scale", "unity.time_scale", "N", "default: 20"),
    Flag("--target-frame-rate", "unity.target_frame_rate", "N", "default: -1"),
    Flag("--capture-frame-rate", "unity.capture_frame_rate", "N", "default: 60"),
    Flag("--no-graphics", "unity.no_graphics", "", "run builds without rendering"),
    Flag("--no-graphics-monitor", "unity.no_graphics_monitor", "", "render only the first build"),
    Flag("--deterministic", "deterministic", "", "act with the mean or the likeliest choice"),
    Flag("--torch-device", "device", "DEVICE", "the same as --device"),
    Flag("--load", "run.resume", "", "the old name of --resume"),
    *(Flag(name, None, "", "has no effect") for name in ("--train", "--torch", "--tensorflow")),
)
