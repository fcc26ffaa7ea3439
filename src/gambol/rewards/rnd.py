"""Random network distillation (Burda et al. 2018): a reward for failing to imitate a fixed random network."""

from typing import TypeAlias

from torch import Tensor, nn

from gambol.config.rewards import RndConfig
from gambol.core.types import Array
from gambol.rewards.prediction_error import PredictionError
from gambol.rewards.signal import SignalSetup, Transitions


def distillation_error(predicted: Tensor, target: Tensor) -> Tensor:
    """[B] the reward, and the predictor's loss, from two [B, width] outputs. It is large in unfamiliar states."""
    return (predicted - target).square().sum(1)


class Rnd(PredictionError):
    settings: RndConfig
    Settings: TypeAlias = RndConfig

    def __init__(self, setup: SignalSetup) -> None:
        super().__init__(setup)
        self._target = self._networks.new_body().requires_grad_(False)
        width = self._networks.width
        self._head = self._networks.head(width, 2 * width, width) if self.settings.linear_output else nn.Identity()
        self._networks.complete(target=self._target, head=self._head)

    def _errors(self, batch: Transitions) -> Tensor:
        inputs = self._networks.inputs(batch.next_observations())
        predicted = self._head.forward(self._networks.body.forward(inputs))
        return distillation_error(predicted, self._target.forward(inputs))

    def reward(self, batch: Transitions) -> Array:
        return self._networks.over(batch, self._errors)

    def learn(self, batch: Transitions) -> dict[str, float]:
        self._networks.measure(batch.next_observations())
        loss = self._errors(batch).mean()
        self._networks.descend(loss)
        return {"Losses/RND Loss": self._note_error(loss)}
