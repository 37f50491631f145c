"""Fine-tuning on reviewed events: learn from the verdicts, and change as little else as can be.

Training on generated labels beside the reviews would make the network forget the real footage that it began with.
So on generated scenes it is held to its own first answers instead, and only the reviews pull it anywhere.
"""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.video.frame import Frame
from motewatch_trainer.datasets.reviews import ReviewedCrop, ReviewedEvent
from motewatch_trainer.families import Family
from motewatch_trainer.training.crew import Loss

DEFAULTS = {"max_steps": 600, "learning_rate": 2e-4, "size": 64, "validations": 1}
"""A short, gentle schedule. Generated scenes cannot tell which checkpoint has learned most from the verdicts."""

_DRIFT_WEIGHT = 5.0
_NEAR_PX = 7.5


def anchored_loss(family: Family, network: nn.Module, rows: int) -> Loss:
    """The first `rows` of each batch are reviewed crops."""
    original = copy.deepcopy(network).eval().requires_grad_(False)

    def loss(planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        network.eval()  # One site's crops must not shift the norms' statistics.
        assert family.drift
        drift = family.drift(network, original, planes[rows:])
        return family.loss(network, planes[:rows], labels[:rows]) | {"drift": _DRIFT_WEIGHT * drift}

    return loss


def still_raised(model: Model, events: Sequence[ReviewedEvent]) -> dict[str, tuple[int, int]]:
    """For each verdict: how many events the model scores above its threshold, and of how many.

    An event goes by its second best crop, since the tracker needs more than one good moment, but not all of them.
    """
    counts = {}
    for verdict in ("false_alarm", "real"):
        own = [event for event in events if event.review.verdict == verdict]
        scores = [sorted(_score(model, crop) for crop in event.crops)[-2:][0] for event in own]
        counts[verdict] = sum(score >= model.metadata.threshold for score in scores), len(own)
    return counts


def _score(model: Model, crop: ReviewedCrop) -> float:
    planes = crop.planes(len(model.metadata.stack.plane_names))
    found = model.detect(Stack(Frame.from_array(planes[0], 0), tuple(planes), take=0, still=False))
    near = np.abs(found.centre_xy - planes.shape[-1] / 2).max(axis=1) <= _NEAR_PX
    return float(found.score[near].max(initial=0))
