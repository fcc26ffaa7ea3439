"""Settings for features that ML-Agents has and Gambol lacks.

A config that uses them passes `check`, so that its other mistakes can be found, and `train` refuses it by name.
"""

from typing import Literal

from gambol.config.fields import Count, Fraction, Layers, Natural, NonNegative, Number, Section
from gambol.config.network import ImageEncoder


class SignalNetworkConfig(Section):
    hidden: Layers = (128, 128)
    normalize: bool = False
    image_encoder: ImageEncoder = "simple"
    goal_conditioning: Literal["none", "hyper"] = "hyper"


class IntrinsicConfig(Section):
    gamma: Fraction = 0.99
    strength: Number = 1.0
    learning_rate: NonNegative = 3e-4
    network: SignalNetworkConfig = SignalNetworkConfig()


class GailConfig(IntrinsicConfig):
    demo_path: str
    use_actions: bool = False
    use_vail: bool = False


class CloningConfig(Section):
    demo_path: str
    strength: NonNegative = 1.0
    steps: Natural = 0
    batch_size: Count | None = None
    epochs: Count | None = None
    samples_per_update: Natural = 0


class SelfPlayConfig(Section):
    save_steps: Count = 20_000
    team_change: Count | None = None
    swap_steps: Count = 2000
    window: Count = 10
    play_against_latest_model_ratio: Fraction = 0.5
    initial_elo: Number = 1200.0
