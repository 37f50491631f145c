"""The models that can be trained, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.models import mote
from motewatch_trainer.models.mote_loss import mote_drift, mote_loss


@dataclass(frozen=True)
class Variant:
    name: str
    stack: StackSpec
    build: Callable[[str], nn.Module]
    """Takes the scale."""
    loss: Callable[[Any, Tensor, Tensor], dict[str, Tensor]]
    """Takes the network, a batch's planes and its labels, and returns the terms to be summed."""
    drift: Callable[[Any, Any, Tensor], Tensor]
    """Takes the network, a copy from before, and planes, and says how far their answers differ."""


_MOTE_WIDTHS = {"n": 16, "s": 24, "m": 32, "l": 48, "x": 64}

VARIANTS = {"mote": Variant("mote", mote.STACK, lambda scale: mote.Mote(_MOTE_WIDTHS[scale]), mote_loss, mote_drift)}
NAMED_WEIGHTS = {"mote": Path(mote.__file__).with_suffix(".safetensors")}


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise TrainingError(f"there is no variant {name!r}. Choose from: {', '.join(VARIANTS)}.")
    return VARIANTS[name]
