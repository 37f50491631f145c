"""The latest crops, kept where the training runs.

An episode costs far more to make than its crops cost to learn from, so each crop is shown several times, changed by
whatever can be done exactly and for a whole batch at once.
"""

import torch
from torch import Tensor

from motewatch_trainer.datasets.labels import Kind

SLACK_PX = 4
"""Stored crops are this much larger than a batch's, so that an object falls at every phase of a network's stride."""


class Pool:
    def __init__(self, capacity: int, picture_planes: int, device: torch.device) -> None:
        """The first `picture_planes` planes hold grey levels, and so can be turned negative."""
        self._capacity, self._picture_planes, self._device = capacity, picture_planes, device
        self._planes = self._labels = torch.empty(0)
        self._added = 0

    def add(self, planes: Tensor, labels: Tensor) -> None:
        if not self._added:
            self._planes, self._labels = (
                like.new_empty(self._capacity, *like.shape[1:], device=self._device) for like in (planes, labels)
            )
        slots = torch.arange(self._added, self._added + len(planes), device=self._device) % self._capacity
        self._planes[slots] = planes.to(self._device, non_blocking=True)
        self._labels[slots] = labels.to(self._device, non_blocking=True)
        self._added += len(planes)

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        slots = torch.randint(min(self._added, self._capacity), (size,), device=self._device)
        side = self._planes.shape[-1] - SLACK_PX
        left, top = torch.randint(SLACK_PX + 1, (2,)).tolist()
        planes = self._planes[slots, :, top : top + side, left : left + side]
        x, y, width, height, kind = self._labels[slots].unbind(-1)
        x, y = x - left, y - top
        outside = (torch.minimum(x, y) < 0) | (torch.maximum(x, y) >= side)
        kind = torch.where(outside & (kind > 0), int(Kind.IGNORED), kind)

        def some(chance: float) -> tuple[Tensor, Tensor]:
            chosen = torch.rand(size, 1, device=self._device) < chance
            return chosen, chosen[..., None, None]

        rows, crops = some(0.5)
        planes, x = torch.where(crops, planes.flip(3), planes), torch.where(rows, side - x, x)
        rows, crops = some(0.15)
        planes, y = torch.where(crops, planes.flip(2), planes), torch.where(rows, side - y, y)
        rows, crops = some(0.15)
        planes = torch.where(crops, planes.transpose(2, 3), planes)
        labels = torch.stack([x, y, width, height, kind], dim=-1)
        labels = torch.where(rows[..., None], torch.stack([y, x, height, width, kind], dim=-1), labels)
        _, crops = some(0.35)
        pictures = planes[:, : self._picture_planes]
        pictures.copy_(torch.where(crops, 255 - pictures, pictures))
        return planes.contiguous(), labels
