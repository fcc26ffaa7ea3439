"""PPO with a penalty for actions that change from one step to the next (Mysore et al. 2021), which spares motors.

From this folder:

    gambol train --env Pendulum-v1 --algo own_loss:SmoothPPO --set learner.smoothness=0.5
"""

from torch import Tensor

from gambol.extend import PPO, Batch, NonNegative, setting


class SmoothPPO(PPO):
    """PPO whose continuous actions change smoothly."""

    class Settings(PPO.Settings):
        smoothness: NonNegative = setting(0.1, "Weight of the squared change in the action's mean.")

    settings: Settings
    actions = "continuous"

    def loss(self, batch: Batch) -> Tensor:
        change: Tensor = self.actor(batch.next_inputs).mean - self.actor(batch.inputs).mean
        roughness = change.square().sum(1).mean()
        self.log("Losses/Roughness", roughness)
        return super().loss(batch) + self.settings.smoothness * roughness
