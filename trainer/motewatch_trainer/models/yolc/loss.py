"""What YOLC is trained to do."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from motewatch_trainer.models.yolc.heads import STRIDE
from motewatch_trainer.models.yolc.network import Yolc
from motewatch_trainer.models.yolc.targets import counted, excused, target_heat

_GWD_GAIN, _L1_GAIN, _L1_WEIGHTS = 2.0, 0.5, (1, 1, 0.2, 0.2)
# A peak may miss the centre by a pixel or two and so fall in the next cell. That cell must know the box too.
_MISSES_XY = ((0, 0), (-1.5, -1.5), (1.5, -1.5), (-1.5, 1.5), (1.5, 1.5))


def yolc_loss(network: Yolc, planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Labels are as `label_table` gives them. Each term is a mean over the batch's objects."""
    size_wh, which = (planes.shape[3], planes.shape[2]), counted(labels)
    neck = network.features(planes.contiguous(memory_format=torch.channels_last))
    logits = network.heat(neck).float().contiguous()
    heat = focal(logits, target_heat(labels, logits.shape[1], size_wh), excused(labels, size_wh))
    peaks_xy = (labels[:, :, None, :2] + labels.new_tensor(_MISSES_XY)).flatten(1, 2)
    cells_xy = torch.minimum(peaks_xy.clamp(min=0), labels.new_tensor(size_wh) - 1) // STRIDE
    boxes = torch.stack(network.boxes(neck, cells_xy), dim=2).unflatten(1, (-1, len(_MISSES_XY)))[which]
    wanted = (labels[which][:, :4] / labels.new_tensor([1, 1, 2, 2]) / STRIDE)[:, None, None]
    objects = which.sum().clamp(min=1)
    l1 = ((boxes - wanted).abs() * labels.new_tensor(_L1_WEIGHTS)).mean(-1)
    return {
        "heat": heat / objects,
        "gwd": _GWD_GAIN * gwd(boxes, wanted).mean(1).sum() / objects,
        "l1": _L1_GAIN * l1.mean(1).sum() / objects,
    }


def focal(logits: Tensor, target: Tensor, excused: Tensor) -> Tensor:
    """CenterNet's, summed. A centre should be 1, and the pixels round it are blamed less the nearer they are."""
    centres = logits[target == 1]
    blame = (1 - target).square_().square_().masked_fill_(excused, 0)
    missed = F.logsigmoid(centres) * torch.sigmoid(-centres).square()
    return -missed.sum() - (F.logsigmoid(-logits) * logits.sigmoid().square() * blame).sum()


def gwd(boxes: Tensor, wanted: Tensor) -> Tensor:
    """From 0 to 1. Upright boxes, seen as Gaussians, are as far apart as their centres and half sizes are."""
    distance: Tensor = torch.linalg.vector_norm(boxes - wanted, dim=-1)
    return 1 - (1 + distance.log1p()).reciprocal()
