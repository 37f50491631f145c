"""YOLC, with and without attention."""

from collections.abc import Iterator

import torch
from torch import Tensor

from motewatch_edge.detection.zoom import Zoom
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.augment.clusters import ClusterLoader
from motewatch_trainer.augment.loaders import STRIDE_PX
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Family
from motewatch_trainer.models.yolc.loss import yolc_loss
from motewatch_trainer.models.yolc.network import BRANCHES, Yolc
from motewatch_trainer.samples.mix import Mix
from motewatch_trainer.samples.mosaics import mosaic_batches
from motewatch_trainer.training.settings import TrainSettings

STACK = StackSpec(offsets_s=(0,), colour="rgb", size_multiple=STRIDE_PX)


def _stack(settings: TrainSettings) -> StackSpec:
    if settings.size % STRIDE_PX or settings.size < 2 * STRIDE_PX:
        raise TrainingError(f"size must be a multiple of {STRIDE_PX} for YOLC, and at least {2 * STRIDE_PX}.")
    return STACK


def _batches(
    mix: Mix, spec: StackSpec, settings: TrainSettings, device: torch.device, stream: int
) -> Iterator[tuple[Tensor, Tensor]]:
    loader = ClusterLoader(settings.size, Zoom(crops=settings.zoom_crops), settings.flip_chance)
    return mosaic_batches(mix, spec, settings, device, stream, loader)


FAMILY = Family(
    threshold=0.2,
    stack=_stack,
    build=lambda plan: Yolc(plan.scale, len(plan.classes), plan.attention, plan.gate),
    loss=yolc_loss,
    batches=_batches,
    stages=BRANCHES,
    facts=lambda settings: {"zoom": Zoom(crops=settings.zoom_crops)},
)
