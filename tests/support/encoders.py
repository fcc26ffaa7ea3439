"""Encoders such as a user would write."""

import torch
from torch import nn


class Mixer(nn.Module):
    def __init__(self, shapes, width=6, recent=False):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(torch.Size(shape).numel(), width) for shape in shapes)
        self.rest = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1d(width), nn.Tanh())
        self.recent = recent

    def forward(self, *observations):
        x = self.rest(sum(layer(each.flatten(1)) for layer, each in zip(self.layers, observations, strict=True)))
        return torch.einsum("bi,bj->bi", x, x) if self.recent else x  # ONNX has had einsum only since opset 12.


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


LAYERS = {
    "conv": lambda: nn.Conv2d(4, 2, 3),
    "view": lambda: Lambda(lambda x: x.view(x.shape[0], -1)),
    "depthwise": lambda: nn.Conv2d(4, 4, 3, groups=4),
    "grouped": lambda: nn.Conv2d(4, 4, 3, groups=2),
    "group norm": lambda: nn.GroupNorm(2, 4),
    "gelu": nn.GELU,
    "log softmax": lambda: nn.LogSoftmax(3),
    "mean": lambda: Lambda(lambda x: x.mean((2, 3))),
    "mean from the end": lambda: Lambda(lambda x: x.mean((-2, -1))),
    "channels last": lambda: nn.Sequential(nn.Conv2d(4, 2, 3), Lambda(lambda x: x.permute(0, 2, 3, 1))),
    "cumsum": lambda: Lambda(lambda x: x.cumsum(1)),
    "gru": lambda: nn.Sequential(nn.Flatten(2), nn.GRU(25, 2, batch_first=True), Lambda(lambda pair: pair[0])),
}


class OneLayer(nn.Module):
    """One of `LAYERS`, for a [4, 5, 5] picture."""

    def __init__(self, shapes, layer):
        super().__init__()
        self.layer = LAYERS[layer]()

    def forward(self, x):
        return self.layer(x).flatten(1)
