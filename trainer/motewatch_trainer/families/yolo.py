"""Temporal-YOLOv8 and its variants, and MoonNet."""

from pydantic import ValidationError

from motewatch_edge.stacks.spec import StackSpec
from motewatch_proto.errors import describe
from motewatch_trainer.augment.loaders import STRIDE_PX
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Blueprint, Family
from motewatch_trainer.models.yolo import STAGES, Yolo
from motewatch_trainer.models.yolo_transfer import fitted
from motewatch_trainer.samples.mosaics import mosaic_batches
from motewatch_trainer.training.settings import TrainSettings


def _stack(settings: TrainSettings) -> StackSpec:
    if settings.size % STRIDE_PX or settings.size < 2 * STRIDE_PX:
        raise TrainingError(f"size must be a multiple of {STRIDE_PX} for YOLO, and at least {2 * STRIDE_PX}.")
    ahead_s = max(*settings.offsets_s, 0, 0) * settings.past_only
    offsets_s = tuple(round(offset_s - ahead_s, 6) for offset_s in sorted(settings.offsets_s))
    if 0 not in offsets_s:
        raise TrainingError("offsets_s must include 0, the frame that the labels are for.")
    try:
        return StackSpec(offsets_s=offsets_s, colour=settings.colour, size_multiple=STRIDE_PX)
    except ValidationError as error:
        raise TrainingError(f"{describe(error)}.") from None


def _build(plan: Blueprint) -> Yolo:
    sizes = plan.scale, len(plan.stack.plane_names), len(plan.classes), plan.stride_4
    oriented = plan.output == "oriented"
    return Yolo(*sizes, oriented=oriented, stock_rules=plan.stock_rules, modules=plan.attention, gate=plan.gate)


FAMILY = Family(
    threshold=0.25,
    stack=_stack,
    build=_build,
    loss=Yolo.loss,
    batches=mosaic_batches,
    fitted=fitted,
    stages=len(STAGES),
    facts=lambda settings: {"stock_rules": settings.stock_rules},
)
