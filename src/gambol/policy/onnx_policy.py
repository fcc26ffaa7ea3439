"""A policy that is only an ONNX file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from gambol.config.network import MemoryConfig, NetworkConfig
from gambol.core.errors import InputError
from gambol.core.samplers import samplers_from
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.policy.agent_memory import View
from gambol.policy.decision import Decision
from gambol.policy.onnx_model import OnnxModel, read_model
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

_OF_ITS_ORIGIN = ("run", "step", "score", "scored_by", "critic_only")


class OnnxPolicy(Policy):
    """It acts as the game would. Its weights and probabilities are inside the graph, and cannot be had.

    Attributes:
        data: the file's contents.
    """

    def __init__(self, data: bytes, path: Path, seed: int = 0) -> None:
        self.data, self._path, self._seed = data, path, seed
        self._model = model = OnnxModel(data, str(path), seed)
        metadata = model.metadata
        self.name = str(metadata.get("behavior", path.stem))
        self.spec = model.spec
        # All that the graph carries between steps is memory here, be it an LSTM's state or a stack of frames.
        memory = MemoryConfig.model_construct(size=model.memory_size) if model.memory_size else None
        self.config = NetworkConfig().model_copy(update={"memory": memory})
        self.view = View(self.spec, self.config)
        self._begin(seed)
        self.trained_in = {key: value for key, value in metadata.get("env", {}).items() if value is not None}
        if self.spec.spaces:
            self.trained_in.setdefault("pictures", "auto" if "kinds" in self.spec.spaces else "uint8")
        self.parameters = samplers_from(metadata.get("parameters", {}))
        self.origin = {key: metadata[key] for key in _OF_ITS_ORIGIN if key in metadata}

    @staticmethod
    def read(path: Path, seed: int = 0) -> "OnnxPolicy":
        policy = OnnxPolicy(read_model(path), path, seed)
        if not policy._model.can_be_deterministic:
            log.warning(f"{path} is from before ML-Agents had deterministic outputs, so it always samples.")
        return policy

    def takes(self, spec: BehaviorSpec) -> bool:
        """The graph scales its own actions, and takes a grid as it does an image."""
        if self.spec.spaces:
            return self.spec.fits(spec)
        mine, theirs = (
            ([sensor.shape for sensor in each.sensors], each.actions.continuous, each.actions.branches)
            for each in (self.spec, spec)
        )
        return mine == theirs and (bool(self._model.metadata) or self.spec.actions == spec.actions)

    def decide(
        self,
        observations: Sequence[Array],
        mask: Array | None,
        rng: np.random.Generator | None,
        noise: Array | None = None,
    ) -> Decision:
        count = len(self.spec.sensors)
        memory = observations[count] if self.config.memory else None
        continuous, discrete, memory = self._model.run(observations[:count], mask, memory, deterministic=rng is None)
        return Decision(Actions(continuous, discrete - self.codec.starts), memory=memory)

    def _decide_as_loaded(self, seen: Sequence[Array], mask: Array | None, rng: np.random.Generator | None) -> Decision:
        return self.decide(seen, mask, rng)

    def with_torch(self) -> "OnnxPolicy":
        return self

    def _as_loaded(self) -> NoReturn:
        raise InputError(f"{self._path} gives only actions. For more, load the run that it came from.")

    def __getstate__(self) -> State:
        return {"file": (self.data, self._path, self._seed), "agents": self._agents.state(), "trusted": self.trusted}

    def __setstate__(self, state: State) -> None:
        vars(self).update(vars(OnnxPolicy(*state["file"])))
        self._agents.restore(state["agents"])
        self.trusted = state["trusted"]
