"""The whole network, and its decoding."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from motewatch_trainer.models.attention import attention
from motewatch_trainer.models.yolc.heads import STRIDE, BoxHead, HeatHead, Neck
from motewatch_trainer.models.yolc.hrnet import ARCHITECTURES, hrnet
from motewatch_trainer.training.settings import AttentionKind, Gate, Scale

BRANCHES = 4
MAX_BOXES = 1000
MIN_SCORE = 0.01

# Of the neck and of the box head. Those of x are the paper's; on a small HRNet they would be nine tenths of the work.
_WIDTHS: dict[Scale, tuple[int, int]] = {"n": (64, 32), "s": (96, 48), "m": (144, 48), "l": (256, 64), "x": (384, 96)}
_MEAN, _SPREAD = 114.5, 57.6  # ImageNet's, on which HRNet's published weights were trained.
_LEAST_HIDDEN = 8


class Yolc(nn.Module):
    def __init__(self, scale: Scale, classes: int, kinds: Sequence[AttentionKind] = (), gate: Gate = "tanh") -> None:
        """`kinds` names the attention on each branch, finest first."""
        super().__init__()
        self.backbone = hrnet(ARCHITECTURES[scale])
        branches, (width, box_width) = self.backbone.feature_info.channels(), _WIDTHS[scale]
        self.neck, self.heat, self.boxes = Neck(branches, width), HeatHead(width, classes), BoxHead(width, box_width)
        plain: list[AttentionKind] = ["none"] * BRANCHES
        places = zip(kinds or plain, branches, strict=True)
        self.attention = nn.ModuleList(attention(kind, channels, gate, _LEAST_HIDDEN) for kind, channels in places)
        self.peaks = Peaks(classes)

    def features(self, planes: Tensor) -> Tensor:
        """From uint8 (batch, 3, height, width) to what both heads read."""
        branches = self.backbone((planes.float() - _MEAN) / _SPREAD)
        neck: Tensor = self.neck([attend(branch) for attend, branch in zip(self.attention, branches, strict=True)])
        return neck

    def forward(self, *planes: Tensor) -> tuple[Tensor, Tensor]:
        """One stack's planes, each uint8 (1, 1, height, width), to rows of boxes and the heat that the zoom reads."""
        neck = self.features(torch.cat(planes, dim=1))
        heat = self.heat(neck).sigmoid()
        score, class_id, pixel_xy = self.peaks(heat)
        _, boxes = self.boxes(neck, (pixel_xy // STRIDE)[None].float())
        centre_xy, half_wh = (boxes[0] * STRIDE).split(2, dim=1)
        rows = torch.cat([centre_xy - half_wh, centre_xy + half_wh, score[:, None], class_id[:, None].float()], dim=1)
        return rows[score >= MIN_SCORE], heat[0].amax(0)


class Peaks(nn.Module):
    """Score, class and pixel of the best local maxima of one picture's blurred heatmap. Spare places score 0."""

    blur: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        bell = torch.tensor([-0.5, 0, -0.5]).softmax(0)  # Sigma 1.
        self.classes = classes
        self.register_buffer("blur", bell.outer(bell).repeat(classes, 1, 1, 1), persistent=False)

    def forward(self, heat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        height, width = heat.shape[2:]
        blurred = F.conv2d(heat, self.blur, padding=1, groups=self.classes)
        score, index = (blurred * (blurred == F.max_pool2d(blurred, 3, 1, 1))).flatten().topk(MAX_BOXES)
        line = index // width
        class_id = line // height
        return score, class_id, torch.stack([index - line * width, line - class_id * height], dim=1)
