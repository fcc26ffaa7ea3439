"""The network that maps encoded observations to the parameters of the action distribution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.core.types import Array
from gambol.networks.body import Trunk, build_body
from gambol.networks.dense import Dense, initial_weights
from gambol.networks.inputs import Inputs, SensorInputs

# Multiplications in one layer. Above this, NumPy's BLAS starts threads of its own, which fight the simulator's.
_SMALL_PRODUCT = 2**18
GSDE_FLOOR = 1e-6  # Added to the variance, which is zero where every feature is.


class Heads(NamedTuple):
    """`mean` [B, n], `log_std` (which broadcasts to it), and `logits` [B, choices]. Unused parts have no columns."""

    mean: Tensor
    log_std: Tensor
    logits: Tensor


class Outputs(NamedTuple):
    """For acting: the body's [B, features], the three heads, and the next [B, size] memory if there is any."""

    features: Array
    mean: Array
    log_std: Array
    logits: Array
    memory: Array | None


class Actor(nn.Module):
    """A body, then one linear layer whose columns are the mean, the log spread (if it varies) and logits.

    For DQN the logits are values. With dueling, quantiles or several signals, the layer has more columns than there are
    choices, and the constant matrix `fold` takes them to each choice's mean value.
    """

    fold: Tensor | None

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        config: NetworkConfig,
        rng: np.random.Generator,
        signals: int = 1,
    ) -> None:
        super().__init__()
        self.actions, self.config, self.signals = actions, config, signals
        n = actions.continuous
        self.sigma = config.sigma if n else "none"
        fold = _fold(actions, config, signals) if not n and (config.dueling or config.quantiles * signals > 1) else None
        self.register_buffer("fold", fold, persistent=False)
        self.widths = [n, n * (self.sigma == "state"), actions.choices if fold is None else len(fold)]
        self.body, self.features = build_body(sensors, config.hidden, config, rng)
        gains = {"orthogonal": (0.01, 0.01, 0.01), "normal": (0.2, 0.2, 0.1), "uniform": (1.0, 1.0, 1.0)}[config.init]
        parts = [
            initial_weights((width, self.features), config.init, gain, rng)
            for width, gain in zip(self.widths, gains, strict=True)
        ]
        self.head = Dense([np.concatenate(parts)])
        self._few_rows = _SMALL_PRODUCT // max(each.numel() for each in self.parameters())
        shapes = {"fixed": (1, n), "gsde": (self.features, n if config.gsde_full else 1)}
        self.log_std = nn.Parameter(torch.full(shapes.get(self.sigma, (1, 0)), config.log_std_init))
        self.head.layers[0][1].data.split_with_sizes(self.widths)[1].fill_(config.log_std_init)
        # Held again here, because a Module's own attribute lookup is slower than a small layer.
        trunk = self.body if isinstance(self.body, Trunk) else None
        dense = self.body if trunk is None else trunk.dense if trunk.encoder.trivial else None
        self._parts = (dense, trunk and trunk.lstm, self.head, self.log_std, None if fold is None else fold.numpy())

    def forward(self, inputs: Inputs, *, through_noise: bool = True) -> Heads:
        """With `through_noise`, the features get a gradient from the gSDE noise that they make, too."""
        features = self.body.forward(inputs)
        return self._split(features if through_noise else features.detach(), self.head.forward(features))

    def noise_spreads(self) -> Tensor:
        """gSDE's [features, n or 1] spreads."""
        if not self.config.gsde_expln:
            return self.log_std.exp()
        return self.log_std.clamp(max=0).exp() + self.log_std.relu().log1p()

    def suits_numpy(self, rows: int) -> bool:
        dense, _, _, fixed, _ = self._parts
        return dense is not None and rows <= self._few_rows and fixed.is_cpu and self.sigma != "gsde"

    @torch.inference_mode()
    def on_tensors(self, inputs: Inputs) -> Outputs:
        """One step of acting."""
        body, memory = self.body, None
        if isinstance(body, Trunk) and body.lstm and isinstance(inputs, SensorInputs) and inputs.memory is not None:
            state = body.lstm.step(body.before_memory(inputs), inputs.memory)
            hidden, memory = state[:, : self.features], state.numpy(force=True)
        else:
            hidden = body.forward(inputs)
        heads = self._split(hidden, self.head.forward(hidden))
        features, mean, log_std, logits = (each.numpy(force=True) for each in (hidden, *heads))
        return Outputs(features, mean, log_std, logits, memory)

    def on_arrays(self, inputs: Array, memory: Array | None = None) -> Outputs:
        """The same in NumPy, which is faster where it `suits_numpy`."""
        dense, lstm, head, fixed, fold = self._parts
        assert isinstance(dense, Dense)
        features = dense.on_arrays(inputs)
        if lstm and memory is not None:
            memory = lstm.on_arrays(features, memory)
            features = memory[:, : self.features]
        output, (n, spreads, _) = head.on_arrays(features), self.widths
        if not n:
            return Outputs(features, output[:, :0], output[:, :0], output if fold is None else output.dot(fold), memory)
        log_std = output[:, n : 2 * n].clip(*self.config.log_std_bounds) if spreads else fixed.data.numpy()
        mean = output[:, :n].clip(-limit, limit) if (limit := self.config.mean_limit) else output[:, :n]
        return Outputs(features, mean, log_std, output[:, n + spreads :], memory)

    def _split(self, features: Tensor, output: Tensor) -> Heads:
        mean, log_std, logits = output.split_with_sizes(self.widths, 1)
        if self.sigma == "state":
            log_std = log_std.clamp(*self.config.log_std_bounds)
        elif self.sigma == "gsde":
            log_std = (features.square().mm(self.noise_spreads().square()) + GSDE_FLOOR).log() * 0.5
        else:
            log_std = self.log_std
        if limit := self.config.mean_limit:
            mean = mean.clamp(-limit, limit)
        return Heads(mean, log_std, logits if self.fold is None else logits.mm(self.fold))


def value_mixing(actions: ActionSpec, *, dueling: bool) -> Tensor:
    """[outputs, choices]: the share of each of DQN's outputs in each choice's value."""
    mixing = torch.eye(actions.choices)
    if dueling:  # The advantages of a branch are centred, and one more output holds the state's worth.
        for choices in actions.branch_slices:
            mixing[choices, choices] -= 1 / (choices.stop - choices.start)
        mixing = torch.cat([mixing, torch.ones(1, actions.choices)])
    return mixing


def _fold(actions: ActionSpec, config: NetworkConfig, signals: int) -> Tensor:
    """[outputs * signals * quantiles, choices]."""
    each = signals * config.quantiles
    return value_mixing(actions, dueling=config.dueling).repeat_interleave(each, 0) / each
