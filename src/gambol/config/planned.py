"""Settings for features that ML-Agents has and Gambol lacks.

A config that uses them passes `check`, so that its other mistakes can be found, and `train` refuses it by name.
"""

from gambol.config.fields import Count, Fraction, Number, Section


class SelfPlayConfig(Section):
    save_steps: Count = 20_000
    team_change: Count | None = None
    swap_steps: Count = 2000
    window: Count = 10
    play_against_latest_model_ratio: Fraction = 0.5
    initial_elo: Number = 1200.0
