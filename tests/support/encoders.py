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
