"""The `learner` section before `auto` has chosen. What it states is kept, and checked once there is a choice."""

from typing import Self

from pydantic import ConfigDict, model_validator

from gambol.config.algorithms import family_of
from gambol.config.learners import LearnerConfig
from gambol.core.errors import suggest

CANDIDATES = ("sac", "dqn", "ppo", "poca")


class AutoConfig(LearnerConfig):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _known_to_a_candidate(self) -> Self:
        for key in self.model_extra or ():
            known = {name for algo in CANDIDATES for name in family_of(algo).model_fields}
            if key not in known:
                raise ValueError(f"{key!r} is no setting of {', '.join(CANDIDATES)}. {suggest(key, known).rstrip('.')}")
        return self
