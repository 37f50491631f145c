"""What the one training loop needs to know of each kind of network. Each module here has a FAMILY."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

import torch
from torch import Tensor, nn

from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.samples.mix import Mix
from motewatch_trainer.training.settings import AttentionKind, Gate, Scale, TrainSettings

State = dict[str, Tensor]


class Blueprint(ModelMetadata, frozen=True):
    """Enough to build a network again and export it. Every checkpoint holds one."""

    family: Literal["mote", "yolo", "yolc"]
    scale: Scale
    stride_4: bool = False
    stock_rules: bool = False
    attention: tuple[AttentionKind, ...] = ()
    """A module for each of the family's stages, or nothing."""
    gate: Gate = "sigmoid"


@dataclass(frozen=True)
class Family:
    threshold: float
    """For when validation has no say."""
    stack: Callable[[TrainSettings], StackSpec]
    """Raises if the settings do not suit the family."""
    build: Callable[[Blueprint], nn.Module]
    """The network's `forward` takes one stack's planes and gives rows of boxes, as the edge expects."""
    loss: Callable[[Any, Tensor, Tensor], dict[str, Tensor]]
    """Takes the network, a batch's planes and its labels, and returns the terms to be summed."""
    batches: Callable[[Mix, StackSpec, TrainSettings, torch.device, int], Iterator[tuple[Tensor, Tensor]]]
    """Endless. The last argument numbers the stream: the same seed and number give the same batches."""
    fitted: Callable[[State, StackSpec, State, StackSpec], State] = lambda given, *_: given
    """Takes some weights and their stack, then the network's own, and returns the given ones under its names."""
    drift: Callable[[Any, Any, Tensor], Tensor] | None = None
    """Takes the network, a copy from before, and planes, and says how far their answers differ."""
    generates_scenes: bool = False
    stages: int = 0
    """How many places its backbone has for attention."""
    facts: Callable[[TrainSettings], dict[str, Any]] = lambda _: {}
    """Fields of the blueprint that only this family fills."""


def find_family(name: str) -> Family:
    """Imported only now, so that `mote` never loads Ultralytics."""
    family: Family = import_module(f"{__name__}.{name}").FAMILY
    return family
