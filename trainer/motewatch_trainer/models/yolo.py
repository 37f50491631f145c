"""YOLOv8 on a stack of frames. Ultralytics supplies the graph and the loss."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn

from motewatch_trainer.datasets.labels import MIN_SIDE_PX, Kind
from motewatch_trainer.models.ultralytics import DetectionModel, v8DetectionLoss

MIN_SCORE = 0.005
MAX_CANDIDATES = 1500
MAX_OVERLAP = 0.5

_GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # Ultralytics' own.


class Yolo(nn.Module):
    def __init__(self, scale: str, planes: int, classes: int, stride_4: bool = False) -> None:
        super().__init__()
        self.stock = DetectionModel(f"yolov8{scale}{'-p2' * stride_4}.yaml", planes, classes, verbose=False)
        self.stock.args = _GAINS
        for norm in self.stock.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = 0.1  # At the stock 0.03, a short run ends before the norms forget how they began.
        head = self.stock.model[-1]
        self.strides: list[float] = head.stride.tolist()
        # Stock boxes start 15 cells wide. Anchors are assigned by overlap to the sixth power, so tiny ones stall.
        for branch in head.cv2:
            branch[-1].bias.data[:] = -0.7 * torch.arange(head.reg_max).repeat(4)

    def forward(self, *planes: Tensor) -> Tensor:
        """One stack's planes, each uint8 (1, 1, height, width), to rows of left, top, right, bottom, score, class."""
        head, features = self.stock.model[-1], self._features(torch.cat(planes, dim=1))
        logits, class_id = torch.cat([f(x)[0].flatten(1) for f, x in zip(head.cv3, features, strict=True)], 1).max(0)
        # The best anchor is always kept, so that no later array is empty.
        anchors = (logits >= torch.minimum(logits.max(), torch.tensor(MIN_SCORE).logit())).nonzero()[:, 0]
        torch._check(anchors.shape[0] > 0)
        logits, order = logits[anchors].topk(torch.sym_min(anchors.shape[0], MAX_CANDIDATES))
        anchors = anchors[order]
        bins = torch.cat([f(x)[0].flatten(1) for f, x in zip(head.cv2, features, strict=True)], 1)
        bins = bins.index_select(1, anchors).unflatten(0, (4, head.reg_max)).softmax(1)
        place = self._anchors(features).index_select(0, anchors)
        reach = (bins * torch.arange(head.reg_max, device=bins.device)[:, None]).sum(1).T * place[:, 2:]
        low_xy, high_xy, class_id = place[:, :2] - reach[:, :2], place[:, :2] + reach[:, 2:], class_id[anchors]
        shared_wh = (torch.minimum(high_xy[:, None], high_xy) - torch.maximum(low_xy[:, None], low_xy)).clamp(min=0)
        shared, area = shared_wh[..., 0] * shared_wh[..., 1], (high_xy - low_xy).prod(1)
        # Against the smaller box rather than the union: a box inside a better one is the same object.
        same = (shared > MAX_OVERLAP * torch.minimum(area[:, None], area)) & (class_id[:, None] == class_id)
        rank = torch.arange(anchors.shape[0], device=bins.device)
        beaten = (same & (rank[:, None] > rank)).any(dim=1)
        return torch.cat([low_xy, high_xy, logits.sigmoid()[:, None], class_id[:, None].float()], dim=1)[~beaten]

    def loss(self, planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Labels are (batch, boxes, 6): centre x and y, width, height, `Kind` or 0, and class."""
        outputs = self.stock.model[-1](self._features(planes.contiguous(memory_format=torch.channels_last)))
        outputs |= {name: outputs[name].float() for name in ("boxes", "scores")}
        kind, side_wh = labels[..., 4], labels.new_tensor(planes.shape[:1:-1])
        wanted = (kind > 0) & (kind < Kind.IGNORED)
        boxes = labels[wanted]
        batch = {"batch_idx": wanted.nonzero()[:, 0], "cls": boxes[:, 5], "bboxes": boxes[:, :4] / side_wh.repeat(2)}
        criterion = v8DetectionLoss(self.stock)
        # Its assigner widens small boxes, which the paper's did not. That would hide what the 15 px rule is worth.
        criterion.assigner.stride_val = 0
        if (ignored := kind >= Kind.IGNORED).any():
            anchors_xy = self._anchors(outputs["feats"])[:, :2]
            excused = _covered(anchors_xy, labels, ignored) & ~_covered(anchors_xy, labels, wanted)
            criterion.class_weights = (~excused).float()[..., None]
        with torch.autocast(planes.device.type, enabled=False):
            _, terms, _ = criterion.get_assigned_targets_and_loss(outputs, batch)
        return dict(zip(("box", "class", "edges"), terms, strict=True))

    def _features(self, planes: Tensor) -> list[Tensor]:
        """What the head reads, finest first."""
        *layers, head = self.stock.model
        outputs = [planes.float() / 255]
        for layer in layers:
            outputs.append(layer(outputs[-1] if layer.f == -1 else [outputs[at + (at >= 0)] for at in layer.f]))
        return [outputs[at + 1] for at in head.f]

    def _anchors(self, features: list[Tensor]) -> Tensor:
        """A row for each: x and y in pixels, and its stride."""
        rows = []
        for level, stride in zip(features, self.strides, strict=True):
            ys, xs = ((torch.arange(side, device=level.device) + 0.5) * stride for side in level.shape[2:])
            y, x = torch.meshgrid(ys, xs, indexing="ij")
            rows.append(torch.stack([x, y, torch.full_like(x, stride)], dim=-1).flatten(0, 1))
        return torch.cat(rows)


def _covered(anchors_xy: Tensor, labels: Tensor, which: Tensor) -> Tensor:
    """For each picture and anchor, whether it lies in one of those boxes, grown as in scoring."""
    boxes = labels[which]
    reach_x, reach_y = (boxes[:, 2:4, None].clamp(min=MIN_SIDE_PX) / 2).unbind(1)
    inside = ((anchors_xy[:, 0] - boxes[:, :1]).abs() <= reach_x) & (
        (anchors_xy[:, 1] - boxes[:, 1:2]).abs() <= reach_y
    )
    counts = labels.new_zeros(len(labels), len(anchors_xy))
    return counts.index_add(0, which.nonzero()[:, 0], inside.float()) > 0
