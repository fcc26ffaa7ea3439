"""REINFORCE with a learned baseline (Williams 1992), as an algorithm of your own.

From this folder:

    gambol train --env CartPole-v1 --algo own_algorithm:REINFORCE --steps 200000
"""

from torch import Tensor

from gambol.extend import Batch, NonNegative, OnPolicy, setting


class REINFORCE(OnPolicy):
    """Raise the log-probability of each action by how much its return beat the baseline."""

    class Settings(OnPolicy.Settings):
        baseline_weight: NonNegative = setting(0.5, "Weight of the baseline's squared error.")

    settings: Settings
    defaults = {
        "learner": {
            "buffer_size": 1000,
            "batch_size": None,  # One step on the whole buffer, while it is still the policy's own.
            "epochs": 1,
            "gae_lambda": 1.0,  # Whole returns.
            "learning_rate": 0.01,
            "learning_rate_end": 0.0,
        }
    }

    def loss(self, batch: Batch) -> Tensor:
        log_prob = self.distribution(batch.inputs, batch.mask).log_prob(batch.actions)
        policy_loss = -(log_prob * batch.advantages).mean()  # An advantage is the return less the baseline.
        baseline_loss = (self.values(batch) - batch.returns).square().mean()
        self.log("Losses/Baseline Loss", baseline_loss)
        return policy_loss + self.settings.baseline_weight * baseline_loss
