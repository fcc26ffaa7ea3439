"""DQN's settings, besides those of every off-policy algorithm."""

from typing import Any

from gambol.config.fields import Count, Fraction, setting
from gambol.config.learners import TORCH_LAYERS, OffPolicyConfig, log_range
from gambol.config.relevance import CRITIC


class DqnConfig(OffPolicyConfig):
    unused = (*CRITIC, "network.sigma", "network.squash", "network.mean_limit", "network.action_range", "cloning")
    policy_holds_values = True
    search_space = OffPolicyConfig.search_space | {
        "learner.target_every": log_range(10, 5000),
        "learner.steps_per_update": [1, 2, 4, 8],
        "learner.epsilon_share": log_range(0.02, 0.5),
        "learner.epsilon_end": log_range(0.005, 0.2),
        "learner.n_steps": [1, 3, 5],
    }

    tau: Fraction = setting(1.0, "How far the target moves at a time. 1 copies the network.")
    target_every: Count = setting(2500, "Gradient steps between those moves.")
    double: bool = setting(True, "Let the network choose the next action, and the target rate it.")
    epsilon: Fraction = setting(1.0, "The chance of a random choice, at step 0.")
    epsilon_end: Fraction = setting(0.05, "Where that chance settles.")
    epsilon_share: Fraction = setting(0.1, "The share of training over which it falls.")

    @classmethod
    def network_defaults(cls, sigma: Any) -> dict[str, Any]:
        return TORCH_LAYERS | {"sigma": "none"}
