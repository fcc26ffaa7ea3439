"""POCA's settings, besides PPO's."""

from gambol.algorithms.ppo.settings import PpoConfig
from gambol.config.fields import NonNegative, setting


class PocaConfig(PpoConfig):
    unused = (*PpoConfig.unused, "network.shared_critic", "compile")

    baseline_weight: NonNegative = setting(0.5, "Weight of the baseline's loss, beside that of the group's value.")
    clip_baseline: bool = setting(False, "Let the baseline move by at most `clip_range` in one update.")
    share_rewards: bool = setting(True, "Pay each agent its group-mates' own rewards too.")
