"""Fits one YOLOv8's weights to another with other frames, classes or head."""

import re

import torch
from torch import Tensor

from motewatch_edge.stacks.spec import StackSpec

FIRST_LAYER = "stock.model.0.conv.weight"
SCALES = {16: "n", 32: "s", 48: "m", 64: "l", 80: "x"}
"""By the first layer's width."""

_HEAD, _STRIDE_4_HEAD = 22, 28
_SHARED_LAYERS = 16


def fitted(
    given: dict[str, Tensor], given_for: StackSpec, own: dict[str, Tensor], spec: StackSpec
) -> dict[str, Tensor]:
    """The weights of `given` under the names that they have in `own`."""
    steps = has_stride_4(own) - has_stride_4(given)
    moved = {_moved(name, steps): value for name, value in given.items()}
    moved[FIRST_LAYER] = spread(given[FIRST_LAYER].float(), given_for, spec)
    return moved


def spread(first_layer: Tensor, given_for: StackSpec, spec: StackSpec) -> Tensor:
    """Shares each input's kernel among the planes that take its place, so that a still grey picture acts the same."""
    frames, colours = len(given_for.offsets_s), given_for.planes_per_frame
    if frames == 1 and spec.colour == "grey":  # Grey frames stand in for red, green and blue.
        frames, colours = colours, 1
    shares = torch.kron(_shares(frames, len(spec.offsets_s)), _shares(colours, spec.planes_per_frame))
    return torch.einsum("oihw,ij->ojhw", first_layer, shares)


def _shares(before: int, after: int) -> Tensor:
    """How much of each of `before` equal parts of a line falls in each of `after` equal parts."""
    return torch.eye(before).repeat_interleave(after, 1).reshape(before, after, before).sum(2) / after


def has_stride_4(state: dict[str, Tensor]) -> bool:
    return any(name.startswith(f"stock.model.{_STRIDE_4_HEAD}.") for name in state)


def _moved(name: str, steps: int) -> str:
    """The stride-4 level puts six layers into the neck, and one branch at the front of the head."""
    found = re.fullmatch(r"stock\.model\.(\d+)\.(.*)", name)
    if not found or not steps or int(found[1]) < _SHARED_LAYERS:
        return name
    layer, rest = int(found[1]) + steps * (_STRIDE_4_HEAD - _HEAD), found[2]
    if layer in (_HEAD, _STRIDE_4_HEAD):
        rest = re.sub(r"^(cv[234])\.(\d)\.(?=\d\.)", lambda branch: f"{branch[1]}.{int(branch[2]) + steps}.", rest)
    return f"stock.model.{layer}.{rest}" if layer >= _SHARED_LAYERS else ""
