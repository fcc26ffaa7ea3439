"""An experiment's folder, the plan that is kept in it, and the runner that works on it."""

import contextlib
import json
import logging
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

from gambol.config.layers import Layer, stack
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.config.stored import as_stored, with_format_1_defaults
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.envs.workers.uploads import cluster_for
from gambol.experiments.jobs import Runner
from gambol.experiments.local_runner import LocalRunner, cores_for, usable_cores
from gambol.experiments.ray_runner import RayRunner
from gambol.storage.files import replace_file
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

FORMAT = 2


def _asked(layers: Sequence[Layer]) -> State:
    """What these layers say to train."""
    return {key: value for key, value in stack(list(layers)).data.items() if key != "run"} if layers else {}


class ExperimentFolder:
    """`kind` is the command, and the default name.

    Attributes:
        saved: the plan of the experiment that is being resumed, or nothing.
        request: this command's settings, layered over those of the saved plan.
        restated: the command asks for something that the first did not. Otherwise the saved plan stands, whatever the
            presets have become.
    """

    def __init__(self, request: Request, kind: str) -> None:
        self._run = request.run()
        self._kind = kind
        single = {
            "--inference": self._run.inference,
            "--max-time": self._run.max_time,
            "--until-plateau": self._run.until_plateau,
            "export_to": request.stated("export_to"),
        }
        for setting in filter(single.get, single):
            raise InputError(f"{setting} is for `gambol train`, and not for {kind}. Leave it out.")
        name = self._run.id if request.stated("run", "id") else kind
        self.path = Path(self._run.results_dir).expanduser() / name
        self._file = self.path / f"{kind}.json"
        self.saved: State = self._read() if self._run.resume else {}
        self.identity: str = self.saved.get("id") or secrets.token_hex(8)
        self.restated = False
        if self.saved:  # Settings that this command omits come from the first one.
            file, flags = ([Layer(each)] if each else [] for each in self.saved["request"])
            request = Request(request.file or file, [*flags, *request.overrides], not self.saved.get("fitted"))
            self.restated = (_asked(request.file), _asked(request.overrides)) != (_asked(file), _asked(flags))
            request = as_stored(request, (self.saved.get("variants") or [self.saved])[0]["config"])
        self.request = request

    def _resume_fields(self) -> State:
        """What the plan file needs, besides the plan, to resume the experiment."""
        request = []
        for layers in (self.request.file, self.request.overrides):
            data = stack(list(layers)).data if layers else {}
            if data:
                data = data | {"run": self.request.run().first_weights()}
            request.append(data)
        fitted = not self.request.is_older_than_fitting
        return {"format": FORMAT, "id": self.identity, "request": request, "fitted": fitted}

    def _read(self) -> State:
        try:
            plan: State = json.loads(self._file.read_bytes())
            newer = plan["format"] > FORMAT
        except FileNotFoundError:
            raise InputError(f"There is no {self._kind} at {self.path} to resume. Check --run-id.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._file} is damaged. Restore it, or start again with --force.") from None
        if newer:
            raise InputError(f"{self._file} is from a later version of Gambol, so upgrade.")
        for holder in plan.get("variants") or [plan]:
            holder["config"] = with_format_1_defaults(holder["config"])
        return plan

    @contextlib.contextmanager
    def working(self, plan: State, configs: Sequence[Config], jobs: int | None) -> Iterator[Runner]:
        """Lock the folder, save the plan, and open a runner."""
        folder = RunFolder(self.path)
        cores = max(map(cores_for, configs))
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.locked())
            taken = folder.is_occupied() and not self._run.resume
            if taken and not self._run.force:
                raise InputError(
                    f"{self.path} exists already. Go on with --resume, move it aside with --force, or choose another "
                    "--run-id."
                )
            runner: LocalRunner | RayRunner = LocalRunner(jobs or max(usable_cores() // cores, 1))
            if self._run.ray:
                runner = RayRunner(stack.enter_context(cluster_for(self._run.ray, configs)), jobs, cores)
            if taken:
                log.info(f"Moved the old {self._kind} to {folder.move_aside()}.")
            replace_file(self._file, json.dumps({**plan, **self._resume_fields()}, indent=1).encode())
            try:
                yield stack.enter_context(contextlib.closing(runner))
            except KeyboardInterrupt:
                place = f'--run-id "{self.path.name}" --results-dir "{self.path.parent}"'
                log.info(f"Stopping. To go on: gambol {self._kind} --resume {place}")
                raise


def without_place(config: Config) -> State:
    """A config without its run's name and folder, as a plan stores it."""
    data = config.to_data()
    return data | {"run": config.run.first_weights()}


def trains_alike(one: State, other: State) -> bool:
    """Whether two configs differ only in how their runs are labelled and tracked."""
    first, second = (Config.model_validate(each | {"tags": [], "tracking": None}) for each in (one, other))
    return first == second
