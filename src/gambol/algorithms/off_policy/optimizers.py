"""An optimiser for each set of weights that an off-policy learner takes steps on."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from gambol.algorithms.driver import parameters_of
from gambol.config.learners import OptimizerConfig
from gambol.core.types import State
from gambol.networks.optimizer import Optimizer, SharingOptimizer
from gambol.plug_ins.attributes import find_weights


class Optimizers:
    """Each of Gambol's own networks is given one with `add`. Any other set gets one when it is first trained.

    Attributes:
        trainable: the parameters that those other sets may hold, by dotted name.
    """

    def __init__(self, config: OptimizerConfig, behavior: str) -> None:
        self._config, self._behavior = config, behavior
        self.trainable: dict[str, Tensor] = {}
        self._added: dict[int, Optimizer] = {}  # By the id of the network.
        self._sharing: dict[str, SharingOptimizer] = {}  # By the names of the parameters, one to a line.

    def add(self, network: nn.Module) -> Optimizer:
        optimizer = Optimizer(parameters_of(network), self._config, self._behavior)
        self._added[id(network)] = optimizer
        return optimizer

    def added_for(self, network: nn.Module) -> Optimizer | None:
        return self._added.get(id(network))

    def for_weights(self, weights: Sequence[Any]) -> Optimizer:
        """The one for exactly these modules, parameters or lists of them."""
        if len(weights) == 1 and id(weights[0]) in self._added:
            return self._added[id(weights[0])]
        found = [each for _, each in find_weights("", weights)]
        wanted = {id(parameter) for each in found for parameter in parameters_of(each).values()}
        names = [name for name, parameter in self.trainable.items() if id(parameter) in wanted]
        if not names or len(names) < len(wanted):
            raise ValueError("minimize takes self.actor, and the modules and parameters that `build` set as attributes")
        return self._for_names("\n".join(names))

    def _for_names(self, names: str) -> SharingOptimizer:
        if names not in self._sharing:
            parameters = {name: self.trainable[name] for name in names.splitlines()}
            self._sharing[names] = SharingOptimizer(parameters, self._config, self._behavior)
        return self._sharing[names]

    def state(self) -> State:
        """Whoever adds an optimiser saves it."""
        return {names: optimizer.state() for names, optimizer in self._sharing.items()}

    def restore(self, state: State) -> None:
        for names, saved in state.items():
            self._for_names(names).restore(saved)
