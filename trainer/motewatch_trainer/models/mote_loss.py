"""What the default detector is trained to do."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.models.mote import STRIDE, Looks, Mote, peaks

_CELLS_PER_LOOK = 128


def mote_loss(model: Mote, planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """The close look trains on the scan's best peaks, so its negatives are always the hardest of the moment."""
    split = list(planes.split(1, dim=1))
    heat, surroundings = model.scan(split)
    heat = heat.float()
    _, _, rows, columns = heat.shape
    cells = _best_cells(heat, _CELLS_PER_LOOK)
    looks = model.look(split, heat, surroundings, cells)
    cell_xy = (torch.stack([cells % columns, cells // columns % rows], dim=-1) + 0.5) * STRIDE
    return {"scan": _scan_loss(heat[:, 0], labels), **_look_loss(looks, cell_xy, labels[cells // (rows * columns)])}


def _wanted(kind: Tensor) -> Tensor:
    return (kind == Kind.EXACT) | (kind == Kind.LOOSE)


def _scan_loss(heat: Tensor, labels: Tensor) -> Tensor:
    """Focal loss. Any one cell near an object's centre may answer for it: a loose box does not say which should."""
    crop, row = labels[..., 4].nonzero(as_tuple=True)  # Most rows are unused.
    x, y, width, height, kind = labels[crop, row, :, None, None].unbind(1)
    centres = (torch.arange(heat.shape[-1], device=heat.device) + 0.5) * STRIDE
    dx, dy = (centres - x).abs(), (centres[:, None] - y).abs()

    def within(share: Tensor, least_px: float) -> Tensor:
        return (dx <= (share * width).clamp(min=least_px)) & (dy <= (share * height).clamp(min=least_px))

    core = within(torch.where(kind == Kind.LOOSE, 0.3, 0.15), 2.6)
    best = torch.where(core, heat.index_select(0, crop), -20).amax((1, 2))
    wanted = _wanted(kind.flatten())
    missed = (F.softplus(-best) * torch.sigmoid(-best) ** 2 * wanted).sum()
    nearness = torch.exp(-((dx / (width / 3).clamp(min=3.5)) ** 2)) * torch.exp(
        -((dy / (height / 3).clamp(min=3.5)) ** 2)
    )
    excused = core | ((kind > Kind.EXACT) & within(torch.where(kind == Kind.LOOSE, 0.4, 0.6), 6))
    owner = crop[:, None, None].expand_as(core)
    blame = (1 - torch.zeros_like(heat).scatter_reduce(0, owner, torch.where(excused, 1, nearness), "amax")) ** 4
    false = (F.softplus(heat) * heat.sigmoid() ** 2 * blame).sum()
    return (2 * missed + false) / wanted.sum().clamp(min=1)


def _look_loss(looks: Looks, cell_xy: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """A peak on or right beside an object is right, and must point at its centre. Only exact boxes teach size."""
    kinds = labels[..., 4]
    reach_wh = (labels[..., 2:4] / 2).clamp(min=6) + 2 * (kinds == Kind.IGNORED)[..., None]
    distance = ((cell_xy[:, None] - labels[..., :2]).abs() / reach_wh).amax(-1)
    nearest, index = torch.where(_wanted(kinds), distance, torch.inf).min(-1)
    target = labels.gather(1, index[:, None, None].expand(-1, 1, 5))[:, 0]
    right = nearest <= 1
    excused = ((distance <= 1) & (kinds == Kind.IGNORED)).any(-1) & ~right
    exact, count = right & (target[:, 4] == Kind.EXACT), right.sum().clamp(min=1)
    verdict = F.binary_cross_entropy_with_logits(looks.logit, right.float(), reduction="none") * ~excused
    off_centre = ((looks.centre_xy - target[:, :2]).abs() / target[:, 2:4].clamp(min=4).sqrt()).sum(1)
    off_size = (looks.size_wh.log() - target[:, 2:4].clamp(min=1.5).log()).abs().sum(1)
    return {
        "look": 2 * verdict.sum() / count,
        "centre": 0.5 * (off_centre * (0.25 * right + 0.75 * exact)).sum() / count,
        "size": 0.5 * (off_size * exact).sum() / count,
    }


def mote_drift(model: Mote, original: Mote, planes: Tensor) -> Tensor:
    """How far its answers have moved from those of `original`, at the places where that one would look."""
    split = list(planes.split(1, dim=1))
    old_heat, old_surroundings = original.scan(split)
    heat, surroundings = model.scan(split)
    old_heat, heat = old_heat.float(), heat.float()
    cells = _best_cells(old_heat, _CELLS_PER_LOOK // 2)
    old, new = original.look(split, old_heat, old_surroundings, cells), model.look(split, heat, surroundings, cells)
    moved = (new.centre_xy - old.centre_xy).square() + 4 * (new.size_wh.log() - old.size_wh.log()).square()
    verdicts = F.mse_loss(new.logit.clamp(-8, 8), old.logit.clamp(-8, 8))
    return verdicts + (moved.sum(1) * old.logit.sigmoid()).mean() + F.mse_loss(heat, old_heat)


def _best_cells(heat: Tensor, cells_per_look: int) -> Tensor:
    ranked = heat.detach().masked_fill(~peaks(heat.detach()), -1e4).flatten()
    return ranked.topk(max(len(ranked) // cells_per_look, 2)).indices
