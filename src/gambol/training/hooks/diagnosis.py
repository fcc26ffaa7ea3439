"""Saying each finding once as training goes on, and keeping the evidence where `gambol diagnose` finds it."""

import logging
import math
import time

from gambol.config.schema import Config
from gambol.core.types import State
from gambol.core.world import Statistic
from gambol.diagnosis.finding import Case, Finding, Setup
from gambol.diagnosis.rules import findings_of
from gambol.diagnosis.stored import write_cases
from gambol.envs.curriculum import Curriculum
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.run_folder import RunFolder
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)

_FIRST_REVIEW, _REVIEW_EVERY = 3000, 10_000  # Steps.
_REVIEW_SHARE = 0.2  # Of the steps so far, once that is more.
_WRITE_EVERY = 5.0  # Seconds.


class DiagnosisHook(Hook):
    key = "diagnosis"

    def __init__(self, folder: RunFolder, config: Config, curriculum: Curriculum, *, engine: str | None) -> None:
        self._folder, self._settings, self._curriculum, self._engine = folder, config.to_data(), curriculum, engine
        self._said: dict[str, list[str]] = {}  # By behaviour: each finding's code, and its sensor if it has one.
        self._due, self._has_failed = _FIRST_REVIEW, False
        self._written_at = -math.inf

    def _cases(self, loop: Loop, *, is_over: bool) -> list[Case]:
        cases = []
        for name, trainer in loop.trainers.items():
            setup = Setup.of(self._settings, name, engine=self._engine, lessons_remain=not self._curriculum.finished)
            cases.append(
                Case(name, setup, trainer.evidence_so_far() if is_over else trainer.recorder.evidence, is_over)
            )
        return cases

    def on_statistic(self, loop: Loop, statistic: Statistic) -> None:
        for trainer in loop.trainers.values():
            trainer.recorder.add_statistic(statistic)

    def between_ticks(self, loop: Loop) -> None:
        step = loop.trainers.steps
        if step < self._due or loop.completion:  # The closing summary is about to say it all.
            return
        self._due = step - step % _REVIEW_EVERY + max(_REVIEW_EVERY, int(_REVIEW_SHARE * step))
        cases = self._cases(loop, is_over=False)
        for finding in (finding for case in cases for finding in findings_of(case)):
            said = self._said.setdefault(finding.behavior, [])
            if _topic(finding) not in said:
                said.append(_topic(finding))
                _say(finding, f"Step {step:,}: ")
        if time.monotonic() - self._written_at > _WRITE_EVERY:
            self._write(cases)

    def idle_steps(self, loop: Loop) -> float:
        return self._due - loop.trainers.steps

    def _write(self, cases: list[Case]) -> None:
        write_cases(self._folder, cases)
        self._written_at = time.monotonic()

    def after_saving(self, loop: Loop) -> None:
        if loop.reason or loop.intermission or self._has_failed or time.monotonic() - self._written_at > _WRITE_EVERY:
            self._write(self._cases(loop, is_over=True))

    def on_failure(self, loop: Loop, error: BaseException) -> None:
        self._has_failed = True

    def conclude(self, loop: Loop) -> list[Finding]:
        """Say all that holds now that the run has stopped."""
        findings = [finding for case in self._cases(loop, is_over=True) for finding in findings_of(case)]
        for finding in findings:
            _say(finding)
        for name, said in self._said.items():
            holding = {_topic(finding) for finding in findings if finding.behavior == name}
            if mended := [topic for topic in said if topic not in holding]:
                log.info(f"What was said earlier of {name} no longer holds: {', '.join(mended)}.")
        return findings

    def state(self) -> State:
        return {"said": self._said, "due": self._due}

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        if state:
            self._said, self._due = state["said"], state["due"]


def _topic(finding: Finding) -> str:
    sensor = finding.evidence.get("sensor")
    return f"{finding.code} ({sensor!r})" if sensor else finding.code


def _say(finding: Finding, when: str = "") -> None:
    log.log(logging.WARNING if finding.is_mistake else logging.INFO, f"{when}{finding}")
