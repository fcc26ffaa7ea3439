"""Self-play. All but `opponent_choice` are ML-Agents' keys, with their meanings."""

from typing import Annotated, Literal

from pydantic import Field

from gambol.config.fields import Count, Fraction, Number, Section, setting


class SelfPlayConfig(Section):
    save_steps: Count = setting(20_000, "The learner's steps between snapshots of it.")
    team_change: Count | None = setting(None, "Its steps before the next team learns. `null` is 5 times `save_steps`.")
    swap_steps: Count = setting(2000, "The opponents' steps between changes of opponent.")
    window: Annotated[Count, Field(le=10_000)] = setting(10, "How many of the latest snapshots are kept.")
    play_against_latest_model_ratio: Fraction = setting(
        0.5, "The chance that an opponent is the learner as it stands, rather than a snapshot."
    )
    opponent_choice: Literal["uniform", "prioritized"] = setting(
        "uniform", "`prioritized` favours the snapshots that the learner does worst against."
    )
    initial_elo: Number = setting(1200.0, "The rating to start from.")

    @property
    def steps_for_a_team(self) -> int:
        return self.team_change or 5 * self.save_steps
