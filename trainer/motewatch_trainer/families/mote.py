"""The default detector."""

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Family
from motewatch_trainer.models.mote import STACK, Mote
from motewatch_trainer.models.mote_loss import mote_drift, mote_loss
from motewatch_trainer.samples.batches import batches
from motewatch_trainer.training.settings import Scale, TrainSettings

WIDTHS: dict[Scale, int] = {"n": 16, "s": 24, "m": 32, "l": 48, "x": 64}

_MAX_SIZE_PX = 1024


def _stack(settings: TrainSettings) -> StackSpec:
    if settings.size > _MAX_SIZE_PX:
        raise TrainingError(f"size may be at most {_MAX_SIZE_PX} for mote, which trains on small crops.")
    return STACK


FAMILY = Family(
    threshold=0.6,
    stack=_stack,
    build=lambda blueprint: Mote(WIDTHS[blueprint.scale]),
    loss=mote_loss,
    batches=batches,
    drift=mote_drift,
    generates_scenes=True,
)
