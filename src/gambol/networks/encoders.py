"""From a behaviour's sensors to one vector."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError
from gambol.core.imports import import_object
from gambol.core.specs import SensorSpec
from gambol.networks import attention
from gambol.networks.attention import EntityAttention
from gambol.networks.images import ImageEncoder, design_for


class Encoder(nn.Module):
    """Each sensor's encoding in order, then the attention over any entity lists.

    Attributes:
        images: the encoders of those sensors that have one, by index.
        lists: the indexes of the sensors that attention reads.
        goals: those of the goal sensors that condition the network.
    """

    def __init__(self, sensors: Sequence[SensorSpec], config: NetworkConfig, rng: np.random.Generator) -> None:
        super().__init__()
        features = config.image_features or (*config.hidden, 512)[0]
        self.images: dict[int, ImageEncoder] = {}
        self.lists: list[int] = []
        widths = {}
        for index, sensor in enumerate(sensors):
            if sensor.kind == "entities" and config.entity_encoder == "attention":
                self.lists.append(index)
            elif len(sensor.shape) == 3 and (design := design_for(sensor, config.image_encoder)) != "flatten":
                self.images[index], widths[index] = ImageEncoder(sensor.shape, design, features, rng), features
                self.add_module(f"image{index}", self.images[index])
            else:
                widths[index] = sensor.size
        own = sum(widths.values())
        self.attention = EntityAttention(own, [sensors[i].shape[1] for i in self.lists], rng) if self.lists else None
        self.width = own + attention.WIDTH * bool(self.lists)
        self.goals = [index for index in widths if sensors[index].goal and config.goal_conditioning == "hyper"]
        self.goal_width = sum(widths[index] for index in self.goals)
        self.trivial = not (self.images or self.lists or self.goals)

    def forward(self, parts: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        """[B, width], and the goals' [B, goal_width] share of it."""
        encodings = {
            index: self.images[index].forward(part) if index in self.images else part.flatten(1)
            for index, part in enumerate(parts)
            if index not in self.lists
        }
        joined = [torch.cat([*encodings.values()], 1)] if encodings else []
        if self.attention:
            joined.append(self.attention.forward(joined[0] if joined else None, [parts[index] for index in self.lists]))
        goal = torch.cat([encodings[index] for index in self.goals], 1) if self.goals else None
        return torch.cat(joined, 1) if len(joined) > 1 else joined[0], goal


class OwnEncoder(nn.Module):
    """A user's module. It stays in evaluation mode, so that it acts the same in training and after it."""

    goal_width, trivial = 0, False

    def __init__(self, sensors: Sequence[SensorSpec], config: NetworkConfig, rng: np.random.Generator) -> None:
        super().__init__()
        maker, self.shapes = import_object(str(config.encoder)), [sensor.shape for sensor in sensors]
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(int(rng.integers(2**31)))
                self.module: nn.Module = maker(self.shapes, **config.encoder_kwargs).eval()
                with torch.no_grad():
                    shape = tuple(self.module(*(torch.zeros(2, *each) for each in self.shapes)).shape)
        except Exception as error:
            raise InputError(
                f"The encoder {config.encoder} failed with {error!r}. It must be an nn.Module that is made from "
                f"the list of shapes {self.shapes}, and takes a batch of each. --debug shows where."
            ) from error
        if len(shape) != 2 or shape[0] != 2:
            raise InputError(f"The encoder {config.encoder} gave the shape {shape} for 2 rows. It must give [rows, n].")
        self.width = shape[1]

    def forward(self, parts: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        return self.module(*(part.clone(memory_format=torch.contiguous_format) for part in parts)), None
