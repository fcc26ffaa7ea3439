"""The actor's last layer: what its columns mean, and how they become a distribution's parameters in NumPy."""

from typing import NamedTuple

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.layers.initializer import Initializer

GSDE_FLOOR = 1e-6  # Added to the variance, which is zero where every feature is.
# For the mean, the log spread and the logits.
_GAINS = {"orthogonal": (0.01, 0.01, 0.01), "normal": (0.2, 0.2, 0.1), "uniform": (1.0, 1.0, 1.0)}


class Outputs(NamedTuple):
    """For acting: the body's [B, features], the three heads, and the next [B, size] memory if there is any."""

    features: Array
    mean: Array
    log_std: Array
    logits: Array
    memory: Array | None


class ActorHead:
    """The linear layer `head`, whose columns are the mean, the log spread (if it varies) and logits.

    For DQN the logits are values. With dueling, quantiles or several signals, the layer has more columns than there are
    choices, and the constant matrix `fold` takes them to each choice's mean value.

    Attributes:
        sigma: the config's, or `none` without continuous actions.
        widths: the number of each of the three kinds of column.
    """

    def __init__(self, actions: ActionSpec, config: NetworkConfig, signals: int) -> None:
        self._config = config
        n = actions.continuous
        self.sigma = config.sigma if n else "none"
        self.fold: Array | None = None
        values = signals * config.quantiles
        if not n and (config.dueling or values > 1):
            self.fold = value_mixing(actions, dueling=config.dueling).repeat(values, 0) / np.float32(values)
        self.widths = [n, n * (self.sigma == "state"), actions.choices if self.fold is None else len(self.fold)]
        # As arrays, which NumPy need not convert at each call.
        self._log_std_bounds = [np.array(each, np.float32) for each in config.log_std_bounds]

    def init(self, init: Initializer, features: int) -> None:
        config = self._config
        gains = _GAINS[config.init]
        parts = [init.matrix((width, features), config.init, gains[index]) for index, width in enumerate(self.widths)]
        init.add_linear("head", np.concatenate(parts), np.repeat([0, config.log_std_init, 0], self.widths))
        n = self.widths[0]
        shapes = {"fixed": (1, n), "gsde": (features, n if config.gsde_full else 1)}
        init.add("log_std", np.full(shapes.get(self.sigma, (1, 0)), config.log_std_init))

    def noise_spreads(self, log_std: Array) -> Array:
        """gSDE's [features, n or 1] spreads, from the weight `log_std`."""
        if not self._config.gsde_expln:
            return np.exp(log_std)
        spreads: Array = np.exp(np.minimum(log_std, 0)) + np.log1p(np.maximum(log_std, 0))
        return spreads

    def split(self, features: Array, output: Array, log_std: Array, memory: Array | None) -> Outputs:
        """From the layer's [B, columns] output, and the weight `log_std`."""
        n, spreads, _ = self.widths
        if not n:
            nothing = output[:, :0]
            return Outputs(features, nothing, nothing, output if self.fold is None else output.dot(self.fold), memory)
        if spreads:
            low, high = self._log_std_bounds
            log_std = np.minimum(np.maximum(output[:, n : 2 * n], low), high)
        elif self.sigma == "gsde":
            log_std = np.log(np.square(features).dot(np.square(self.noise_spreads(log_std))) + GSDE_FLOOR) * 0.5
        mean = output[:, :n]
        limit = self._config.mean_limit
        if limit:
            mean = np.minimum(np.maximum(mean, -limit), limit)
        return Outputs(features, mean, log_std, output[:, n + spreads :], memory)


def value_mixing(actions: ActionSpec, *, dueling: bool) -> Array:
    """[outputs, choices] float32: the share of each of DQN's outputs in each choice's value."""
    mixing = np.eye(actions.choices, dtype=np.float32)
    if dueling:  # The advantages of a branch are centred, and one more output holds the state's worth.
        for choices in actions.branch_slices:
            mixing[choices, choices] -= 1 / (choices.stop - choices.start)
        mixing = np.concatenate([mixing, np.ones((1, actions.choices), np.float32)])
    return mixing
