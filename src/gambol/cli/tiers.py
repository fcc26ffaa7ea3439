"""`gambol export --tiers`."""

import argparse
import json
import logging
from functools import partial
from pathlib import Path

from gambol.cli.printing import messages_to_stderr
from gambol.core.errors import InputError, suggest
from gambol.core.types import State
from gambol.envs.choosing import named_engine
from gambol.evaluation.setup import EvaluationSetup
from gambol.evaluation.tiers import Tier, measure_tiers, read_candidates
from gambol.exporters.describe import metadata_of
from gambol.exporters.formats import Format
from gambol.networks.devices import using_threads
from gambol.storage.files import write_for_user
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_EPISODES, _GAMES = 100, 20
_MEASURES = {"evaluation": "return", "tournament": "rating", "training": "training return", "rating": "training rating"}


def export_tiers(arguments: argparse.Namespace, form: Format) -> None:
    if arguments.checkpoint != "latest":
        raise InputError("--tiers chooses among all the checkpoints, so leave --checkpoint out.")
    folder = RunFolder.existing(Path(arguments.run).expanduser())
    out = Path(arguments.out).expanduser() if arguments.out else folder.path / "tiers"
    if out.is_file() or out.suffix.lower() in (".onnx", ".gd"):
        raise InputError(f"With --tiers, --out names a folder, and {out} is a file.")
    with messages_to_stderr(), using_threads(1):
        setup = EvaluationSetup.of(str(folder.path), "latest", arguments.env, [], 0, random=False)
        if arguments.behavior not in (None, *setup.policies):
            raise InputError(
                f"There is no behavior {arguments.behavior!r}. {suggest(arguments.behavior, setup.policies)}"
            )
        names = [arguments.behavior] if arguments.behavior else list(setup.policies)
        for name in names:
            form.export(setup.policies[name])  # Any refusal comes before the long part.
        candidates = read_candidates(folder, setup.policies)
        tiers = measure_tiers(setup, candidates, names, arguments.tiers, _episodes(arguments, setup))
        folder.name_files(setup.policies)
        rows = [
            _write(out / f"{folder.file_stem(name)}-tier{level}{form.suffix}", form, level, tier, setup)
            for name, own in tiers.items()
            for level, tier in enumerate(own, 1)
        ]
        write_for_user(out / "tiers.json", json.dumps({"tiers": rows}, indent=2).encode(), _is_listing)
        for name in names:
            if (extra := out / f"{folder.file_stem(name)}-tier{arguments.tiers + 1}{form.suffix}").exists():
                log.warning(f"{extra} and any higher tiers are from an earlier export, and are not among these.")
    for row in rows:
        success = "" if row["success_rate"] is None else f", success {row['success_rate']:.0%}"
        score = f"{_MEASURES[row['scored_by']]} {row['score']:.4g}{success}"
        print(f"Tier {row['tier']} of {row['behavior']}: {score}, from step {row['step']:,}, is {out / row['file']}")


def _episodes(arguments: argparse.Namespace, setup: EvaluationSetup) -> int | None:
    """None if the game cannot be opened without the user's help, and they did not ask for it."""
    config = setup.config
    if arguments.env or (not config.env.factory and named_engine(config).can_open_twice):
        return arguments.episodes or (_GAMES if config.has_self_play else _EPISODES)
    if arguments.episodes:
        raise InputError("To play those episodes, say where: add --env with the game, or --env editor.")
    log.info("The tiers go by the scores of training. To measure them, add --env with the game, or --env editor.")
    return None


def _write(target: Path, form: Format, level: int, tier: Tier, setup: EvaluationSetup) -> State:
    policy, latest = tier.policy, setup.policies[tier.policy.name]
    facts = {"tier": level, "step": tier.step, "score": tier.score, "scored_by": tier.scored_by}
    policy.trained_in, policy.parameters, policy.origin = latest.trained_in, latest.parameters, latest.origin | facts
    target = write_for_user(target, form.export(policy), partial(_is_tier_of, policy.origin), or_beside=True)
    return {"behavior": policy.name, "file": target.name, **facts, "success_rate": tier.success_rate}


def _is_tier_of(origin: State, model: bytes) -> bool:
    metadata = metadata_of(model)
    return "tier" in metadata and all(metadata.get(key) == origin[key] for key in ("run", "seed"))


def _is_listing(data: bytes) -> bool:
    return data.startswith(b'{\n  "tiers": [')
