"""A sweep: one run for every combination of seed, varied settings and environment."""

import json
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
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
        key = "env.id"
        values = [each.strip() for each in listed.split(",")]
    else:
        values = parse_yaml(f"[{listed}]", f"--vary {key}").data
    if len({json.dumps(each) for each in values}) < len(values):
        raise InputError(f"--vary {text} has a value twice.")
    return key, values


def format_value(value: Any) -> str:
    """A setting's value, for a label or a folder name."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _variants(request: Request, varied: Sequence[str]) -> list[State]:
    """Every combination, checked before any of them trains."""
    axes = dict(map(_axis, varied))
    if len(axes) < len(varied):
        raise InputError("--vary names a key twice. Give all its values at once, as KEY=A,B,C.")
    if math.prod(map(len, axes.values())) > MOST_RUNS:
        raise InputError(f"A sweep can have up to {MOST_RUNS:,} runs. Vary less, or use `gambol tune`.")
    variants: list[State] = []
    for values in product(*axes.values()):
        settings = dict(zip(axes, values, strict=True))
        layers = [setting_layer(key, value, "--vary") for key, value in settings.items()]
        resolved = configure(replace(request, overrides=[*request.overrides, *layers]))
        review(resolved)
        parts = [f"{key.rpartition('.')[2]}={format_value(value)}" for key, value in settings.items()]
        label = ",".join(each.removeprefix("id=") for each in parts)
        name = file_name(label[:80]) if parts else ""
        if name.lower() in {each["name"].lower() for each in variants}:
            name += f"-{len(variants)}"
        variants.append({"name": name, "settings": settings, "config": without_place(resolved.config)})
    return variants


def _plan(experiment: ExperimentFolder, varied: Sequence[str], seeds: int | None, episodes: int | None) -> State:
    plan: State = {"seeds": 5, "episodes": 100, "variants": []} | experiment.saved
    if not experiment.saved or experiment.restated or list(varied) not in ([], plan.get("varied")):
        plan["varied"] = list(varied) or plan.get("varied", [])
        variants = {each["name"]: each for each in _variants(experiment.request, plan["varied"])}
        for old in plan["variants"]:
            new = variants.setdefault(old["name"], old)
            if not trains_alike(new["config"], old["config"]):
                raise InputError(
                    f"The settings of {experiment.path / old['name']} have changed since it began, so its seeds would "
                    "not compare. Resume with only --run-id, or start another sweep."
                )
        plan["variants"] = list(variants.values())
    plan |= {"seeds": seeds or plan["seeds"], "episodes": episodes or plan["episodes"]}
    if plan["seeds"] * len(plan["variants"]) > MOST_RUNS:
        raise InputError(f"A sweep can have up to {MOST_RUNS:,} runs. Lower --seeds.")
    return plan


def _jobs(experiment: ExperimentFolder, plan: State) -> list[Job]:
    """Seed by seed, so that a sweep that is stopped has something of every variant."""
    jobs: list[Job] = []
    origin = record.provenance()
    configs = [Config.model_validate(each["config"]) for each in plan["variants"]]
    for offset in range(plan["seeds"]):
        for variant, config in zip(plan["variants"], configs, strict=True):
            first_seed = 1 if config.seed is None else config.seed
            seed = first_seed + offset
            name = f"{variant['name']}/seed-{seed}".lstrip("/")
            notes = {
                "command": origin["command"],
                "git": origin["git"],
                "sweep": experiment.path.name,
                "sweep_id": experiment.identity,
                "variant": variant["settings"],
                "place": len(jobs),
            }
            jobs.append(Job(placed(config, experiment.path, name, seed, len(jobs)), plan["episodes"], notes=notes))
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
    experiment = ExperimentFolder(request, "sweep")
    plan = _plan(experiment, varied, seeds, episodes)
    everything = _jobs(experiment, plan)
    with experiment.working(plan, [job.config for job in everything[: len(plan["variants"])]], jobs) as runner:
        return experiment.path, run_all(everything, runner, watch)


def _settled(job: Job) -> Outcome | None:
    """A job's recorded outcome, or None if it must run. A run that failed runs again, but not one that diverged."""
    outcome = Outcome.recorded(job)
    scored = outcome.score is not None and record.read_record(job.path).get("episodes") == job.episodes
    if outcome.status == record.DIVERGED or (outcome.status == record.FINISHED and scored):
        return outcome
    return None


def run_all(jobs: Sequence[Job], runner: Runner, watch: Watcher) -> dict[Path, Outcome]:
    outcomes = {job.path: _settled(job) or Outcome(WAITING) for job in jobs}
    waiting = deque(job for job in jobs if outcomes[job.path].status == WAITING)
    running = 0
    while True:
        while waiting and running < runner.capacity:
            job = waiting.popleft()
            runner.start(job)
            outcomes[job.path] = Outcome(record.RUNNING)
            running += 1
        watch(jobs, outcomes)
        if not running:
            return outcomes
        for job, outcome in runner.wait(0.5):
            if outcome.status == record.STOPPED:
                raise KeyboardInterrupt  # The run received the interrupt before this process did.
            outcomes[job.path] = outcome
            running -= 1
