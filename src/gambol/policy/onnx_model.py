"""An ONNX file with Unity's interface, ours or ML-Agents', opened for running."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.types import Array, State

_LARGEST_INPUT = 2**26  # Values for one agent.
_KINDS = ("vector", "entities", "image")  # By the number of axes.


def open_session(data: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def read_model(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return path.read_bytes()


class OnnxModel:
    """`label` names it in messages.

    Attributes:
        metadata: what Gambol wrote into it, or nothing.
        spec: ML-Agents' models name no sensor, and have actions between -1 and 1.
        memory_size: the numbers that each agent carries.
    """

    def __init__(self, data: bytes, label: str, seed: int = 0) -> None:
        onnxruntime.set_seed(seed)  # For the graph's own random draws.
        try:
            self._session = open_session(data)
        except Exception as error:  # onnxruntime's errors share no class of their own.
            raise InputError(f"{label} is not a whole ONNX model that can be run. Export it again. ({error})") from None
        self._inputs = {each.name: tuple(each.shape[1:]) for each in self._session.get_inputs()}
        self._outputs = [each.name for each in self._session.get_outputs()]
        try:
            self.metadata: State = json.loads(self._session.get_modelmeta().custom_metadata_map.get("gambol", "{}"))
            self.spec, self.memory_size = self._interface()
        except Exception as error:
            raise InputError(
                f"{label} does not have the inputs and outputs of a model from Gambol, or from ML-Agents 2.0 or later "
                f"({error}). Export it again with one of those."
            ) from None

    def _interface(self) -> tuple[BehaviorSpec, int]:
        count = sum(name.startswith("obs_") for name in self._inputs)
        shapes = [self._inputs[f"obs_{index}"] for index in range(count)]
        if not shapes or max(int(np.prod(shape)) for shape in self._inputs.values()) > _LARGEST_INPUT:
            raise ValueError(f"its inputs are {list(self._inputs)}")
        feed = {name: np.ones((1, *shape), np.float32) for name, shape in self._inputs.items()}
        outputs = dict(zip(self._outputs, self._session.run(None, feed), strict=True))
        continuous = outputs["continuous_actions"].shape[1] if "continuous_actions" in outputs else 0
        branches = outputs["discrete_action_output_shape"].ravel() if "discrete_actions" in outputs else []
        if len(branches) and outputs["discrete_actions"].dtype.kind != "i":
            raise ValueError("it gives probabilities in place of choices")
        if not (continuous or len(branches)):
            raise ValueError("it has no action output")
        sensors = tuple(SensorSpec("", shape, _KINDS[len(shape) - 1]) for shape in shapes)  # type: ignore[arg-type]
        spec = BehaviorSpec(sensors, ActionSpec.unit(continuous, tuple(map(int, branches))))
        if self.metadata.get("spaces"):
            spec = Codec.of(replace(spec, spaces=self.metadata["spaces"])).spec
        elif "sensors" in self.metadata:
            spec = replace(spec, sensors=tuple(map(SensorSpec.from_state, self.metadata["sensors"])))
        return spec, self._inputs.get("recurrent_in", (0,))[-1]

    def run(
        self, observations: Sequence[Array], mask: Array | None, memory: Array | None, *, deterministic: bool
    ) -> tuple[Array, Array, Array | None]:
        """The [B, n] continuous actions, the [B, branches] choices and the next [B, size] memory."""
        count = len(observations[0])
        feed = {
            name: np.ones((count, *shape), np.float32) for name, shape in self._inputs.items() if name[:4] != "obs_"
        }
        for index, values in enumerate(observations):
            feed[f"obs_{index}"] = values / np.float32(255) if values.dtype == np.uint8 else values
        if mask is not None and "action_masks" in feed:
            feed["action_masks"] = mask.astype(np.float32)
        if memory is not None:
            feed["recurrent_in"] = memory[:, None]
        outputs = dict(zip(self._outputs, self._session.run(None, feed), strict=True))

        def actions(name: str) -> Array:
            if deterministic and f"deterministic_{name}" in outputs:
                name = f"deterministic_{name}"
            return np.asarray(outputs.get(name, np.zeros((count, 0))))

        next_memory = None if memory is None else outputs["recurrent_out"].reshape(memory.shape)
        return (
            actions("continuous_actions").astype(np.float32),
            actions("discrete_actions").astype(np.int64),
            next_memory,
        )

    @property
    def can_be_deterministic(self) -> bool:
        return any(name.startswith("deterministic_") for name in self._outputs)
