"""The settings of augmented random search."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gambol.config.fields import Count, Number, Positive, setting
from gambol.config.learners import LearnerConfig, log_range
from gambol.config.relevance import CRITIC, FOR_DRIVERS, Q_VALUES

_ENCODERS = ("network.image_encoder", "network.entity_encoder", "network.goal_conditioning", "network.encoder")


class ArsConfig(LearnerConfig):
    unused = (
        *CRITIC,
        *_ENCODERS,
        *Q_VALUES,
        *FOR_DRIVERS,
        "network.sigma",
        "network.memory",
        "network.layer_norm",
        "deterministic",
        "backend",
    )
    learns_from_signals = False
    earlier_update = "lower learner.directions"
    search_space = {
        "learner.learning_rate": log_range(1e-3, 0.2),
        "learner.noise_std": log_range(5e-3, 0.5),
        "learner.directions": [4, 8, 16, 32, 64],
    }

    directions: Annotated[Count, Field(le=4096)] = setting(8, "Random directions in each update, each tried both ways.")
    top_directions: Count | None = setting(None, "How many of the best to follow. `null` is all.")
    noise_std: Positive = setting(0.05, "How far a candidate lies from the policy, at step 0.")
    noise_std_end: Positive | None = setting(None, "At the last step. `null` keeps it constant.")
    episodes: Count = setting(1, "Episodes that score each candidate.")
    alive_bonus_offset: Number = setting(
        0.0, "Added to each step's reward for ranking. -1 cancels a survival bonus of 1."
    )

    @model_validator(mode="after")
    def _top_fits(self) -> Self:
        if (self.top_directions or 0) > self.directions:
            raise ValueError(f"top_directions ({self.top_directions}) must be at most directions ({self.directions})")
        return self
