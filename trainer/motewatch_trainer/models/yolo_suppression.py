"""Which of a YOLO's boxes show the same object as a better one. Boxes come best first, and all of this exports."""

import torch
from torch import Tensor

from motewatch_trainer.models.ultralytics import bbox_iou

_REACH = 0.6  # Of a box's longer side. No box whose centre is further off overlaps it by half.
_CLASSES_APART_PX = 8192


def nested(boxes: Tensor, class_id: Tensor, most: float) -> Tensor:
    """By the share of the smaller box rather than of the union: a box inside a better one is the same object.

    Each row is centre x and y, width and height.
    """
    low_xy, high_xy = boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2
    shared_wh = (torch.minimum(high_xy[:, None], high_xy) - torch.maximum(low_xy[:, None], low_xy)).clamp(min=0)
    shared, area = shared_wh[..., 0] * shared_wh[..., 1], boxes[:, 2] * boxes[:, 3]
    same = (shared > most * torch.minimum(area[:, None], area)) & (class_id[:, None] == class_id)
    rank = torch.arange(boxes.shape[0], device=boxes.device)
    return (same & (rank[:, None] > rank)).any(dim=1)


def overlapping(boxes: Tensor, class_id: Tensor, most: float) -> Tensor:
    """By Ultralytics' measures: IoU, or if the rows end with an angle, ProbIoU. `most` is at least a half.

    Only neighbours are measured, so that a car park with thousands of candidates stays cheap.
    """
    x, y = boxes[:, 0] + class_id * _CLASSES_APART_PX, boxes[:, 1]
    reach = _REACH * boxes[:, 2:4].amax(1) + 1
    near = (x > (x - reach)[:, None]) & (x < (x + reach)[:, None])
    near = near & (y > (y - reach)[:, None]) & (y < (y + reach)[:, None])
    rank = torch.arange(boxes.shape[0], device=boxes.device)
    own, other = (near & (rank <= rank[:, None])).nonzero().unbind(1)
    if boxes.shape[1] == 5:
        alike = _probiou(boxes, own, other)
    else:
        alike = bbox_iou(boxes.index_select(0, own), boxes.index_select(0, other))[:, 0]
    beaten = (alike > most) & (other < own) & (class_id.index_select(0, own) == class_id.index_select(0, other))
    return torch.zeros_like(x).scatter_add(0, own, beaten.float()) > 0


def _probiou(boxes: Tensor, own: Tensor, other: Tensor) -> Tensor:
    """Ultralytics' own takes powers and sines for each pair, which in a car park cost a fifth of the whole network."""
    x, y, width, height, radians = boxes.unbind(1)
    along, across, cos, sin = width * width / 12, height * height / 12, radians.cos(), radians.sin()
    spread = (
        along * cos * cos + across * sin * sin,
        along * sin * sin + across * cos * cos,
        (along - across) * cos * sin,
    )
    facts = torch.stack([x, y, *spread, width * height / 12], dim=1)
    first, second = facts.index_select(0, own).T, facts.index_select(0, other).T
    (x, y), (xx, yy, xy) = (first[:2] - second[:2]).unbind(), ((first[2:5] + second[2:5]) / 2).unbind()
    joint = (xx * yy - xy * xy).clamp(min=1e-12)
    apart = (yy * x * x + xx * y * y - 2 * xy * x * y) / joint / 8
    return 1 - (1 - (first[5] * second[5] / joint).sqrt() * (-apart).exp()).clamp(min=0).sqrt()
