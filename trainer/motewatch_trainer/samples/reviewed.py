"""Reviewed events as a part of every batch: false alarms as hard negatives, and real ones so that those stay."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.datasets.reviews import ReviewedEvent
from motewatch_trainer.errors import DataError
from motewatch_trainer.samples.crops import label_table
from motewatch_trainer.samples.pool import Pool

_SHARE = 0.4
_FALSE_SHARE = 0.6
_JITTER_PX = 8


def reviewed_rows(batch: int) -> int:
    """How many of a batch's first rows are reviewed crops."""
    return max(round(_SHARE * batch), 1)


class ReviewedCrops:
    def __init__(
        self, events: Sequence[ReviewedEvent], spec: StackSpec, side_px: int, seed: int, device: torch.device
    ) -> None:
        if odd := next((event for event in events if event.stack != spec), None):
            raise DataError(
                f"event {odd.review.id} of {odd.review.site} was seen by a model with another stack. "
                "Reviewed events can train only the variant that raised them."
            )
        self._spec, self._side_px, self._device, self._rng = spec, side_px, device, np.random.default_rng(seed)
        self._real, self._false = ([event for event in events if event.real is real] for real in (True, False))

    def mixed_into(self, pool: Pool, size: int) -> tuple[Tensor, Tensor]:
        """A batch of `size`, the rest of it from `pool`."""
        count = reviewed_rows(size)
        own = Pool(count, len(self._spec.plane_names) - bool(self._spec.memory_s), self._device)
        own.add(*(torch.from_numpy(np.stack(part)) for part in zip(*(self._draw() for _ in range(count)), strict=True)))
        planes, labels = map(torch.cat, zip(own.batch(count), pool.batch(size - count), strict=True))
        return planes, labels

    def _draw(self) -> tuple[Image, Floats]:
        """By verdict, then event, then moment, so that neither the commoner verdict nor a long track has more say."""
        rng, side = self._rng, self._side_px
        events = self._false if self._false and (not self._real or rng.random() < _FALSE_SHARE) else self._real
        crops = events[rng.integers(len(events))].crops
        crop = crops[rng.integers(len(crops))]
        planes = crop.planes(len(self._spec.plane_names))
        shift_xy = (side - planes.shape[-1]) // 2 + rng.integers(-_JITTER_PX, _JITTER_PX + 1, 2)
        columns, rows = ((np.arange(side) - shift).clip(0, planes.shape[-1] - 1) for shift in shift_xy)
        return planes[:, rows[:, None], columns], label_table(crop.labels.moved(shift_xy).seen_in((side, side)))
