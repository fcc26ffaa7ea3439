"""Seeds by settings by environments."""

import json
import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from gambol.config.fields import file_name
from gambol.config.layers import setting_layer
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.config.yaml_reader import parse_yaml
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.experiments.experiment_folder import ExperimentFolder, trains_alike, without_place
from gambol.experiments.jobs import WAITING, Job, Outcome, Runner, placed
from gambol.storage import record
from gambol.training.configuring import configure, review

MOST_RUNS = 10_000

Watcher = Callable[[Sequence[Job], dict[Path, Outcome]], None]


def _axis(text: str) -> tuple[str, list[Any]]:
    key, equals, listed = (part.strip() for part in text.partition("="))
    if not (key and equals and listed):
        raise InputError(f"--vary {text}: write it as KEY=A,B, such as learner.optimizer.name=adam,adamw.")
    if key == "seed" or key.partition(".")[0] == "run":
        raise InputError(f"--vary {key}: the sweep sets that itself. Use --seeds, or --run-id.")
    if key in ("env", "env.id"):  # Paths and ids are not YAML.
        key, values = "env.id", [each.strip() for each in listed.split(",")]
    else:
        values = parse_yaml(f"[{listed}]", f"--vary {key}").data
    if len({json.dumps(each) for each in values}) < len(values):
        raise InputError(f"--vary {text} has a value twice.")
    return key, values


def told(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _variants(request: Request, varied: Sequence[str]) -> list[State]:
    """Every combination, checked before any of them trains."""
    if len(axes := dict(map(_axis, varied))) < len(varied):
        raise InputError("--vary names a key twice. Give all its values at once, as KEY=A,B,C.")
    if math.prod(map(len, axes.values())) > MOST_RUNS:
        raise InputError(f"A sweep can have up to {MOST_RUNS:,} runs. Vary less, or use `gambol tune`.")
    variants: list[State] = []
    for values in product(*axes.values()):
        settings = dict(zip(axes, values, strict=True))
        layers = [setting_layer(key, value, "--vary") for key, value in settings.items()]
        resolved = configure(Request(request.file, [*request.overrides, *layers]))
        review(resolved)
        parts = [f"{key.rpartition('.')[2]}={told(value)}" for key, value in settings.items()]
        name = file_name(",".join(each.removeprefix("id=") for each in parts)[:80]) if parts else ""
        if name.lower() in {each["name"].lower() for each in variants}:
            name += f"-{len(variants)}"
        variants.append({"name": name, "settings": settings, "config": without_place(resolved.config)})
    return variants


def _plan(home: ExperimentFolder, varied: Sequence[str], seeds: int | None, episodes: int | None) -> State:
    plan: State = {"seeds": 5, "episodes": 100, "variants": []} | home.saved
    if not home.saved or home.restated or varied:
        plan["varied"] = list(varied) or plan.get("varied", [])
        variants = {each["name"]: each for each in _variants(home.request, plan["varied"])}
        for old in plan["variants"]:
            if not trains_alike(variants.setdefault(old["name"], old)["config"], old["config"]):
                raise InputError(
                    f"The settings of {home.path / old['name']} have changed since it began, so its seeds would not "
                    "compare. Resume with only --run-id, or start another sweep."
                )
        plan["variants"] = list(variants.values())
    plan |= {"seeds": seeds or plan["seeds"], "episodes": episodes or plan["episodes"]}
    if plan["seeds"] * len(plan["variants"]) > MOST_RUNS:
        raise InputError(f"A sweep can have up to {MOST_RUNS:,} runs. Lower --seeds.")
    return plan


def _jobs(home: ExperimentFolder, plan: State) -> list[Job]:
    """Seed by seed, so that a sweep that is stopped has something of every variant."""
    jobs: list[Job] = []
    origin, configs = record.provenance(), [Config.model_validate(each["config"]) for each in plan["variants"]]
    for offset in range(plan["seeds"]):
        for variant, config in zip(plan["variants"], configs, strict=True):
            seed = (1 if config.seed is None else config.seed) + offset
            name = f"{variant['name']}/seed-{seed}".lstrip("/")
            notes = {
                "command": origin["command"],
                "git": origin["git"],
                "sweep": home.path.name,
                "sweep_id": home.identity,
                "variant": variant["settings"],
                "place": len(jobs),
            }
            jobs.append(Job(placed(config, home.path, name, seed, len(jobs)), plan["episodes"], notes=notes))
    return jobs


def sweep(
    request: Request,
    varied: Sequence[str],
    watch: Watcher,
    *,
    seeds: int | None,
    episodes: int | None,
    jobs: int | None,
) -> tuple[Path, dict[Path, Outcome]]:
    """Returns its folder, and how each run ended."""
    home = ExperimentFolder(request, "sweep")
    plan = _plan(home, varied, seeds, episodes)
    everything = _jobs(home, plan)
    with home.working(plan, [job.config for job in everything[: len(plan["variants"])]], jobs) as runner:
        return home.path, run_all(everything, runner, watch)


def _settled(job: Job) -> Outcome | None:
    """How it ended, unless it is to run again: a run that failed is, and one that diverged is not."""
    outcome = Outcome.recorded(job)
    scored = outcome.score is not None and record.read_record(job.path).get("episodes") == job.episodes
    return outcome if outcome.status == record.DIVERGED or (outcome.status == record.FINISHED and scored) else None


def run_all(jobs: Sequence[Job], runner: Runner, watch: Watcher) -> dict[Path, Outcome]:
    outcomes = {job.path: _settled(job) or Outcome(WAITING) for job in jobs}
    waiting, running = deque(job for job in jobs if outcomes[job.path].status == WAITING), 0
    while True:
        while waiting and running < runner.capacity:
            runner.start(job := waiting.popleft())
            outcomes[job.path], running = Outcome(record.RUNNING), running + 1
        watch(jobs, outcomes)
        if not running:
            return outcomes
        for job, outcome in runner.wait(0.5):
            if outcome.status == record.STOPPED:
                raise KeyboardInterrupt  # The run heard it first.
            outcomes[job.path], running = outcome, running - 1
