"""Reviewed events as a part of every batch: false alarms as hard negatives, and real ones so that those stay."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.augment.sample import Sample
from motewatch_trainer.datasets.reviews import ReviewedEvent
from motewatch_trainer.errors import DataError
from motewatch_trainer.samples.crops import crop_table
from motewatch_trainer.samples.mix import Part
from motewatch_trainer.samples.pool import Pool

_FALSE_SHARE = 0.6
_JITTER_PX = 8


class Reviewed:
    """One dataset of reviews."""

    def __init__(self, events: Sequence[ReviewedEvent], spec: StackSpec) -> None:
        if odd := next((event for event in events if event.stack != spec), None):
            raise DataError(
                f"event {odd.review.id} of {odd.review.site} was seen by a model with another stack. "
                "Reviewed events can train only the variant that raised them."
            )
        self._planes = len(spec.plane_names)
        self._real, self._false = ([event for event in events if event.real is real] for real in (True, False))

    def draw(self, rng: Generator) -> Sample:
        """By verdict, then event, then moment, so that neither the commoner verdict nor a long track has more say."""
        events = self._false if self._false and (not self._real or rng.random() < _FALSE_SHARE) else self._real
        crops = events[rng.integers(len(events))].crops
        crop = crops[rng.integers(len(crops))]
        return Sample(list(crop.planes(self._planes)), crop.labels)


class ReviewedCrops:
    def __init__(self, parts: Sequence[Part], spec: StackSpec, side_px: int, seed: int, device: torch.device) -> None:
        self._sources = [Reviewed(part.reviews, spec) for part in parts if part.reviews]
        weights = np.array([part.weight for part in parts if part.reviews])
        self._shares = weights / weights.sum()
        self._spec, self._side_px, self._device, self._rng = spec, side_px, device, np.random.default_rng(seed)

    def mixed_into(self, pool: Pool, size: int, count: int) -> tuple[Tensor, Tensor]:
        """A batch of `size`: `count` of these, then the rest from `pool`."""
        own = Pool(count, len(self._spec.plane_names) - bool(self._spec.memory_s), self._device)
        own.add(*(torch.from_numpy(np.stack(part)) for part in zip(*(self._draw() for _ in range(count)), strict=True)))
        planes, labels = map(torch.cat, zip(own.batch(count), pool.batch(size - count), strict=True))
        return planes, labels

    def _draw(self) -> tuple[Image, Floats]:
        rng, side = self._rng, self._side_px
        crop = self._sources[rng.choice(len(self._shares), p=self._shares) if self._sources[1:] else 0].draw(rng)
        planes = np.asarray(crop.planes)
        shift_xy = (side - planes.shape[-1]) // 2 + rng.integers(-_JITTER_PX, _JITTER_PX + 1, 2)
        columns, rows = ((np.arange(side) - shift).clip(0, planes.shape[-1] - 1) for shift in shift_xy)
        return planes[:, rows[:, None], columns], crop_table(crop.labels.moved(shift_xy).seen_in((side, side)))
