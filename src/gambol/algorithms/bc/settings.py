"""The settings of behavioural cloning."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from gambol.config.behavior import BehaviorConfig
from gambol.config.fields import Count, Fraction, Positive, setting
from gambol.config.learners import (
    LearnerConfig,
    OptimizerConfig,
    log_range,
)
from gambol.config.relevance import CRITIC, FOR_DRIVERS, Q_VALUES


class BcConfig(LearnerConfig):
    unused = (*CRITIC, *Q_VALUES, *FOR_DRIVERS)
    learns_from_signals = False
    search_space = {"learner.learning_rate": log_range(1e-4, 1e-2), "learner.batch_size": [32, 64, 128, 256]}

    demo_path: str | None = setting(None, "Demonstrations to learn from, with no simulator.")
    held_out: Annotated[Fraction, Field(lt=1)] = setting(
        0.1, "The share of their episodes that measures the loss instead."
    )
    patience: Count = setting(30, "Stop after this many passes in which that loss has not fallen.")
    teacher: str | None = setting(None, "Learn instead from this behaviour, as its `player` plays.")
    buffer_size: Count = setting(100_000, "How many of the teacher's latest steps are kept.")
    steps_per_update: Positive = setting(8.0, "The teacher's steps for each gradient step.")
    batch_size: Count = setting(128, "Steps for each gradient step.")
    optimizer: OptimizerConfig = OptimizerConfig()

    @property
    def offline_recording(self) -> str | None:
        return self.demo_path

    def check_behavior(self, behavior: BehaviorConfig) -> None:
        if (self.demo_path is None) == (self.teacher is None) and not behavior.player:
            raise ValueError("bc learns from a recording or from a teacher, so give one of --demos and learner.teacher")

    def idle_settings(self, behavior: BehaviorConfig) -> Iterator[tuple[str, tuple[str, ...]]]:
        if self.teacher:
            yield "with learner.teacher", ("learner.held_out", "learner.patience")
        else:
            yield "without learner.teacher", ("learner.buffer_size", "learner.steps_per_update")
