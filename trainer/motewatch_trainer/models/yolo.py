"""YOLOv8 on a stack of frames, upright or oriented. Ultralytics supplies the graph and the loss."""

import math
from collections.abc import Sequence
from types import SimpleNamespace

import torch
from torch import Tensor, nn

from motewatch_trainer.datasets.labels import MIN_SIDE_PX, Kind
from motewatch_trainer.models import ultralytics
from motewatch_trainer.models.attention import attention
from motewatch_trainer.models.yolo_suppression import nested, overlapping
from motewatch_trainer.training.settings import AttentionKind, Gate

MIN_SCORE = 0.005
MAX_CANDIDATES, STOCK_CANDIDATES = 1500, 6000
MAX_OVERLAP, STOCK_OVERLAP = 0.5, 0.7
STAGES = (0, 1, 3, 5, 7)
"""The backbone's stride-2 convolutions."""

_GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5, angle=1.0)  # Ultralytics' own.


class Yolo(nn.Module):
    def __init__(
        self,
        scale: str,
        planes: int,
        classes: int,
        stride_4: bool = False,
        *,
        oriented: bool = False,
        stock_rules: bool = False,
        modules: Sequence[AttentionKind] = (),
        gate: Gate = "sigmoid",
    ) -> None:
        """`modules` follow the `STAGES`. With `stock_rules`, anchors are assigned and boxes suppressed as usual."""
        super().__init__()
        self.oriented, self.stock_rules = oriented, stock_rules
        graph = ultralytics.yaml_model_load(f"yolov8{scale}{'-p2' * stride_4}.yaml")
        if oriented:
            graph["head"][-1][2:] = "OBB", ["nc", 1]
        self.stock = ultralytics.DetectionModel(graph, planes, classes, verbose=False)
        self.stock.args = _GAINS
        self.attention = nn.ModuleDict()  # Beside the stock graph, whose weights so keep their names.
        for at, kind in zip(STAGES, modules, strict=False):
            self.attention[str(at)] = attention(kind, self.stock.model[at].conv.out_channels, gate)
        for norm in self.stock.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = 0.1  # At the stock 0.03, a short run ends before the norms forget how they began.
        head = self.stock.model[-1]
        self.strides: list[float] = head.stride.tolist()
        # Stock boxes start 15 cells wide. Anchors are assigned by overlap to the sixth power, so tiny ones stall.
        for branch in head.cv2:
            branch[-1].bias.data[:] = -0.7 * torch.arange(head.reg_max).repeat(4)

    def forward(self, *planes: Tensor) -> Tensor:
        """One stack's planes, each uint8 (1, 1, height, width), to rows of left, top, right, bottom, score, class.

        If it is oriented, they end with the degrees by which that box is turned.
        """
        head, features = self.stock.model[-1], self._features(torch.cat(planes, dim=1))

        def read(branches: nn.ModuleList) -> Tensor:
            return torch.cat([f(x)[0].flatten(1) for f, x in zip(branches, features, strict=True)], 1)

        logits, class_id = read(head.cv3).max(0)
        # The best anchor is always kept, so that no later array is empty.
        anchors = (logits >= torch.minimum(logits.max(), torch.tensor(MIN_SCORE).logit())).nonzero()[:, 0]
        most = STOCK_CANDIDATES if self.stock_rules else MAX_CANDIDATES
        logits, order = (ranked[:most] for ranked in logits[anchors].sort(descending=True))
        anchors = anchors[order]
        bins = read(head.cv2).index_select(1, anchors).unflatten(0, (4, head.reg_max)).softmax(1)
        place, class_id = self._anchors(features).index_select(0, anchors), class_id[anchors]
        reach = (bins * torch.arange(head.reg_max, device=bins.device)[:, None]).sum(1).T * place[:, 2:]
        if self.oriented:
            radians = (read(head.cv4).index_select(1, anchors).T.sigmoid() - 0.25) * math.pi
            boxes = torch.cat([ultralytics.dist2rbox(reach, radians, place[:, :2]), radians], dim=1)
        else:
            boxes = ultralytics.dist2bbox(reach, place[:, :2])
        rule = overlapping if self.oriented or self.stock_rules else nested
        beaten = rule(boxes, class_id, STOCK_OVERLAP if self.stock_rules else MAX_OVERLAP)
        centre_xy, half_wh = boxes[:, :2], boxes[:, 2:4] / 2
        columns = [centre_xy - half_wh, centre_xy + half_wh, logits.sigmoid()[:, None], class_id[:, None].float()]
        return torch.cat(columns + [boxes[:, 4:] * (180 / math.pi)] * self.oriented, dim=1)[~beaten]

    def loss(self, planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Labels are (batch, boxes, 6): centre x and y, width, height, `Kind` or 0, and class; or 7, with radians."""
        outputs = self.stock.model[-1](self._features(planes.contiguous(memory_format=torch.channels_last)))
        outputs |= {name: outputs[name].float() for name in outputs.keys() - {"feats"}}
        kind, side_wh = labels[..., 4], labels.new_tensor(planes.shape[:1:-1])
        wanted = (kind > 0) & (kind < Kind.IGNORED)
        boxes = labels[wanted]
        shares = torch.cat([boxes[:, :4] / side_wh.repeat(2), boxes[:, 6:]], dim=1)
        batch = {"batch_idx": wanted.nonzero()[:, 0], "cls": boxes[:, 5], "bboxes": shares}
        criterion = (ultralytics.v8OBBLoss if self.oriented else ultralytics.v8DetectionLoss)(self.stock)
        if not self.stock_rules:
            # It widens small boxes, which Temporal-YOLOv8's did not. That would hide what the 15 px rule is worth.
            criterion.assigner.stride_val = 0
        if (ignored := kind >= Kind.IGNORED).any():
            anchors_xy = self._anchors(outputs["feats"])[:, :2]
            excused = _covered(anchors_xy, labels, ignored) & ~_covered(anchors_xy, labels, wanted)
            criterion.class_weights = (~excused).float()[..., None]
        with torch.autocast(planes.device.type, enabled=False):
            terms = criterion.loss(outputs, batch)[0] / len(planes)
        return dict(zip(("box", "class", "edges", "angle"), terms, strict=False))

    def _features(self, planes: Tensor) -> list[Tensor]:
        """What the head reads, finest first."""
        *layers, head = self.stock.model
        outputs = [planes.float() / 255]
        for layer in layers:
            output = layer(outputs[-1] if layer.f == -1 else [outputs[at + (at >= 0)] for at in layer.f])
            outputs.append(self.attention[str(layer.i)](output) if str(layer.i) in self.attention else output)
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
    x, y = anchors_xy[:, 0] - boxes[:, :1], anchors_xy[:, 1] - boxes[:, 1:2]
    if (radians := boxes[:, 6:]).numel():
        x, y = x * radians.cos() + y * radians.sin(), y * radians.cos() - x * radians.sin()
    inside = (x.abs() <= reach_x) & (y.abs() <= reach_y)
    counts = labels.new_zeros(len(labels), len(anchors_xy))
    return counts.index_add(0, which.nonzero()[:, 0], inside.float()) > 0
