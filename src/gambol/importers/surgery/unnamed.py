"""What an ML-Agents checkpoint saw, which it does not record by name."""

from dataclasses import replace

from gambol.config.network import NetworkConfig
from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.core.types import State
from gambol.importers.surgery.encoders import encoded_width, entity_lists
from gambol.layers.attention import WIDTH


def assumed_sensors(actor: State, now: BehaviorSpec) -> tuple[SensorSpec, ...]:
    """Where only the width of the first layer is known: today's sensors, less one that explains the difference.

    If none does, the last vector has changed its size.
    """
    sensors = list(now.sensors)
    if "hidden.0.weight" not in actor:
        return now.sensors
    attention = WIDTH * bool(entity_lists(actor, sensors))
    growth = encoded_width(actor, sensors) + attention - actor["hidden.0.weight"].shape[1]
    vectors = [each for each in sensors if each.kind == "vector"]
    added = [each for each in vectors if each.size == growth]
    if growth and len(added) == 1:
        sensors.remove(added[0])
    elif growth and vectors and vectors[-1].size > growth:
        sensors[sensors.index(vectors[-1])] = replace(vectors[-1], shape=(vectors[-1].size - growth,))
    return tuple(sensors)


def assumed_network(actor: State, settings: State) -> NetworkConfig:
    """As much of its settings as surgery asks about."""
    memory = {"size": len(actor["lstm.bias_hh"]) // 2} if "lstm.bias_hh" in actor else None
    return NetworkConfig.model_validate(settings | {"memory": memory})
