"""`gambol report`."""

import argparse
import logging
from pathlib import Path

from gambol.cli.printing import messages_to_stderr
from gambol.core.errors import GambolError, InputError
from gambol.diagnosis.stored import read_cases
from gambol.envs.choosing import named_engine
from gambol.evaluation import video
from gambol.evaluation.setup import EvaluationSetup
from gambol.experiments.listing import describe
from gambol.metrics.rows import read_rows
from gambol.networks.devices import using_threads
from gambol.reports.page import MAKER, Film, page
from gambol.storage.files import write_for_user
from gambol.storage.run_folder import RunFolder
from gambol.storage.trust import load_trusted

log = logging.getLogger(__name__)

_FILM_SECONDS = 8


def run(arguments: argparse.Namespace) -> None:
    folder = RunFolder.existing(Path(arguments.run).expanduser())
    out = Path(arguments.out).expanduser() if arguments.out else folder.path / "report.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: name an .html file.")
    with messages_to_stderr(), using_threads(1):
        cases, policies = read_cases(folder), load_trusted(folder.checkpoints.latest())
        film = Film(None, "None was asked for.") if arguments.no_film else _film(folder)
        text = page(describe(folder.path), cases, policies, read_rows(folder.metrics_file), film)
        write_for_user(out, text.encode(errors="replace"), lambda old: MAKER.encode() in old[:1000])
    print(f"Wrote {out}")


def _film(folder: RunFolder) -> Film:
    try:
        setup = EvaluationSetup.of(str(folder.path), "latest", None, [], 0, random=False)
        if setup.config.env.factory or named_engine(setup.config).external:
            return Film(None, "This game cannot be filmed from here.")
        with setup.for_pictures().opened(1) as (world, players):
            frames = list(video.frames(world, players, setup.seed, _FILM_SECONDS, setup.config.env.action_repeat))
    except GambolError as error:
        log.info(f"The page has no film. {error}")
        return Film(None, f"There is none. {error}")
    return Film(video.as_gif(frames), f"The model of step {setup.step:,}, playing deterministically.")
