"""From a behaviour's sensors to one vector."""

from collections.abc import Sequence

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.layers.attention import entity_attention, init_entity_attention
from gambol.layers.images import design_for, image_encoder, init_image_encoder
from gambol.layers.initializer import Initializer
from gambol.layers.operations import BodyOps, Value


def _joined(ops: BodyOps[Value], parts: Sequence[Value]) -> Value:
    return parts[0] if len(parts) == 1 else ops.concat(parts)


class Encoder:
    """Each sensor's encoding in order, then the attention over any entity lists. Or else the user's own module.

    Attributes:
        goal_width: that of the encodings of the goal sensors that condition the network.
        trivial: it has no weights, and only lays the sensors side by side.
    """

    def __init__(self, sensors: Sequence[SensorSpec], config: NetworkConfig) -> None:
        self._sensors = sensors
        self._config = config
        # These three are by the sensor's index.
        self._designs: dict[int, str] = {}
        self._widths: dict[int, int] = {}
        self._lists: list[int] = []
        if not config.encoder:
            self._sort_sensors()
        self._goals = [index for index in self._widths if sensors[index].goal and config.goal_conditioning == "hyper"]
        self.goal_width = sum(self._widths[index] for index in self._goals)
        self.trivial = not (config.encoder or self._designs or self._lists or self._goals)

    def _sort_sensors(self) -> None:
        config = self._config
        for index, sensor in enumerate(self._sensors):
            design = design_for(sensor, config.image_encoder) if len(sensor.shape) == 3 else "flatten"
            if sensor.kind == "entities" and config.entity_encoder == "attention":
                self._lists.append(index)
            elif design != "flatten":
                self._designs[index] = design
                self._widths[index] = config.image_features or (*config.hidden, 512)[0]
            elif sensor.size:
                self._widths[index] = sensor.size

    def apply(self, ops: BodyOps[Value], parts: Sequence[Value]) -> tuple[Value, Value | None]:
        """[B, width], and the goals' [B, goal_width] share of it, from one value for each sensor."""
        if self._config.encoder:
            return ops.own_encoder(parts, "encoder.module"), None
        encodings = {}
        for index in self._widths:
            if index in self._designs:
                design, activation = self._designs[index], self._config.image_activation
                encodings[index] = image_encoder(ops, parts[index], f"encoder.image.{index}", design, activation)
            else:
                encodings[index] = ops.flatten(parts[index])
        own = ops.concat([*encodings.values()]) if encodings else None
        joined = [] if own is None else [own]
        if self._lists:
            joined.append(entity_attention(ops, own, [parts[index] for index in self._lists], "encoder.attention"))
        goal = ops.concat([encodings[index] for index in self._goals]) if self._goals else None
        return _joined(ops, joined), goal

    def init(self, init: Initializer) -> int:
        """Returns the width of its output."""
        if self._config.encoder:
            return init.add_own_encoder("encoder.module", self._sensors, self._config)
        for index, design in self._designs.items():
            init_image_encoder(init, f"encoder.image.{index}", design, self._sensors[index].shape, self._widths[index])
        width = sum(self._widths.values())
        if self._lists:
            entity_widths = [self._sensors[index].shape[1] for index in self._lists]
            width += init_entity_attention(init, "encoder.attention", width, entity_widths)
        return width
