"""The heatmap that YOLC should draw for some labels."""

import torch
from torch import Tensor

from motewatch_trainer.datasets.labels import Kind

_OVERLAP = 0.3


def counted(labels: Tensor) -> Tensor:
    return (labels[..., 4] > 0) & (labels[..., 4] < Kind.IGNORED)


def radius_px(size_wh: Tensor) -> Tensor:
    """CenterNet's: how far a box's corners may all move and leave an IoU of 0.3. Inwards is always the tightest."""
    sides, area = size_wh.sum(-1), size_wh.prod(-1)
    return ((sides - (sides.square() - 4 * (1 - _OVERLAP) * area).sqrt()) / 4).long()


def target_heat(labels: Tensor, classes: int, size_wh: tuple[int, int]) -> Tensor:
    """From a batch's label tables to (batch, classes, height, width): a Gaussian on each object, 1 at its centre.

    Only the pixels of each object's own window are worked on.
    """
    (width, height), which = size_wh, counted(labels)
    objects = labels[which]
    radius = radius_px(objects[:, 2:4])
    side = 2 * radius + 1
    owner = torch.repeat_interleave(side**2)
    place = torch.arange(len(owner), device=labels.device) - ((side**2).cumsum(0) - side**2)[owner]
    dx, dy = place % side[owner] - radius[owner], place // side[owner] - radius[owner]
    value = torch.exp(-(dx**2 + dy**2) / (2 * (side[owner] / 6) ** 2))
    # What falls off the picture lands on its edge, where a nearer pixel of the same window is higher.
    x, y = (objects[owner, 0].long() + dx).clamp(0, width - 1), (objects[owner, 1].long() + dy).clamp(0, height - 1)
    plane = (which.nonzero()[:, 0] * classes + objects[:, 5].long())[owner]
    heat = labels.new_zeros(len(labels), classes, height, width)
    heat.view(-1).scatter_reduce_(0, (plane * height + y) * width + x, value, "amax")
    return heat


def excused(labels: Tensor, size_wh: tuple[int, int]) -> Tensor:
    """(batch, 1, height, width): the pixels in ignored boxes and regions, where heat is no mistake."""
    labels = labels[:, (labels[..., 4] >= Kind.IGNORED).any(0)]
    across, down = (
        (torch.arange(side, device=labels.device) + 0.5 - labels[..., [axis]]).abs() <= labels[..., [axis + 2]] / 2 + 1
        for axis, side in enumerate(size_wh)
    )
    return ((down & (labels[..., [4]] >= Kind.IGNORED)).float().mT @ across.float() > 0)[:, None]
