"""Squeeze-and-excitation (SE) and the convolutional block attention module (CBAM), as they were published."""

import torch
from torch import Tensor, nn

from motewatch_trainer.training.settings import AttentionKind, Gate

REDUCTION = 16
SPATIAL_KERNEL = 7


def attention(kind: AttentionKind, channels: int, gate: Gate = "sigmoid", least_hidden: int = 1) -> nn.Module:
    """A module that keeps its input's shape. With the gate 1 + tanh, it starts as the identity."""
    if kind == "none":
        return nn.Identity()
    hidden = max(channels // REDUCTION, least_hidden)
    return SqueezeExcitation(channels, hidden, gate) if kind == "se" else Cbam(channels, hidden, gate)


class SqueezeExcitation(nn.Module):
    """Weighs each channel by the means of all of them."""

    def __init__(self, channels: int, hidden: int, gate: Gate) -> None:
        super().__init__()
        self.gate, self.channel = gate, _bottleneck(channels, hidden, gate)

    def forward(self, features: Tensor) -> Tensor:
        return features * _opened(self.channel(features.mean((2, 3), keepdim=True)), self.gate)


class Cbam(nn.Module):
    """Weighs each channel by the means and the peaks of all, and then each place by those of its neighbourhood."""

    def __init__(self, channels: int, hidden: int, gate: Gate) -> None:
        super().__init__()
        self.gate, self.channel = gate, _bottleneck(channels, hidden, gate)
        self.spatial = _last(nn.Conv2d(2, 1, SPATIAL_KERNEL, padding=SPATIAL_KERNEL // 2, bias=False), gate)

    def forward(self, features: Tensor) -> Tensor:
        means, peaks = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        features = features * _opened(self.channel(means) + self.channel(peaks), self.gate)
        maps = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], dim=1)
        return features * _opened(self.spatial(maps), self.gate)


def _bottleneck(channels: int, hidden: int, gate: Gate) -> nn.Sequential:
    first = nn.Conv2d(channels, hidden, 1)
    # A narrow stage has a single hidden unit, and one that starts below zero would never learn.
    first.weight.data[0].abs_()
    first.get_parameter("bias").data[0].abs_()
    return nn.Sequential(first, nn.ReLU(), _last(nn.Conv2d(hidden, channels, 1), gate))


def _last(layer: nn.Conv2d, gate: Gate) -> nn.Conv2d:
    if gate == "tanh":
        for weights in layer.parameters():
            nn.init.zeros_(weights)
    return layer


def _opened(logits: Tensor, gate: Gate) -> Tensor:
    return logits.sigmoid() if gate == "sigmoid" else 1 + logits.tanh()
