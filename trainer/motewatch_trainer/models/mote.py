"""The default detector: a thin scan of every pixel, then a close look at the few places that stood out.

Almost all of a frame is empty, so the scan is as cheap as it can be and only has to miss nothing. The close look holds
nine tenths of the weights, and sees the pixels of every plane round each of the scan's peaks.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from motewatch_edge.stacks.spec import StackSpec

STACK = StackSpec(offsets_s=(0, -0.5, 0.5, -0.15, 0.15, -1.5), memory_s=6, size_multiple=16)
STRIDE = 4
LOOK_CELLS = 9
# Every strong peak gets a look. So do the best of the weak ones, but only so many: a busy view has thousands.
STRONG_PEAK, MAX_LOOKS = 0.4, 512
WEAK_PEAK, USUAL_LOOKS = 0.12, 32
TYPICAL_SIZE_PX = 8.0
PLAIN_LEVELS = 11
"""An object with a smaller range of grey than this, once blurred, cannot be told from an encoder's specks."""

_SCANNED_PLANES = (0, 1, 2, 6, 7)  # Now, half a second either side, background and restlessness.
_LEAST_LOOKS, _CELLS_PER_LOOK = 8, 768  # A small picture gets fewer than the usual.
_CLUTTER_COST, _TELLING_RATIO = 0.25, 8.0
_FAINT_COST = 0.8


class Looks(NamedTuple):
    logit: Tensor
    centre_xy: Tensor
    size_wh: Tensor
    patches: list[Tensor]


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, pad: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, pad, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class Scan(nn.Module):
    """A heatmap of centres at stride 4, and a description of the surroundings at stride 16."""

    mixing: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # The stem sees the picture, its differences from three other planes, and the restlessness.
        mixing = torch.eye(5) / torch.tensor([64.0, -8, -8, -8, 32])[:, None]
        mixing[1:4, 0] = 1 / 8
        self.register_buffer("mixing", mixing, persistent=False)
        self.stem = nn.Conv2d(5, width, STRIDE, STRIDE, bias=False)
        self.stem_norm = nn.BatchNorm2d(width)
        self.to_8 = _conv(width, width, stride=2)
        self.to_16 = nn.Sequential(_conv(width, 2 * width, stride=2), _conv(2 * width, 2 * width))
        self.from_16 = _conv(2 * width, width, kernel=1, pad=0)
        self.at_8 = _conv(width, width)
        self.head = nn.Conv2d(width, 4, 1)  # Four cells for each, since all work at stride 4 is bound by memory.
        nn.init.constant_(self.head.get_parameter("bias"), -4)

    def forward(self, planes: list[Tensor]) -> tuple[Tensor, Tensor]:
        at_4 = self._stem([planes[index] for index in _SCANNED_PLANES]).relu()
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        at_8 = self.at_8(at_8 + F.interpolate(self.from_16(at_16), scale_factor=2.0))
        return F.pixel_shuffle(self.head(at_8), 2), at_16

    def _stem(self, planes: list[Tensor]) -> Tensor:
        if self.training:
            now, *others, restlessness = (plane.float() for plane in planes)
            mixed = torch.cat([now / 64, *((now - other) / 8 for other in others), restlessness / 32], dim=1)
            features: Tensor = self.stem_norm(self.stem(mixed.contiguous(memory_format=torch.channels_last)))
            return features
        # The same sum with the differences and the norm folded into the weights: no full-size array but the planes.
        norm = self.stem_norm
        gain = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        weights = (self.stem.weight[:, :, None] * self.mixing[..., None, None]).sum(1) * gain[:, None, None, None]
        bias = norm.bias - norm.get_buffer("running_mean") * gain
        return F.conv2d(torch.cat(planes, dim=1).float(), weights, bias, STRIDE)


class CloseLook(nn.Module):
    """From the 36 px square round a peak: whether it is an object, where exactly, and how large."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pixels = nn.Sequential(
            _conv(len(STACK.plane_names), 2 * width, kernel=4, stride=2),
            _conv(2 * width, 3 * width, stride=2),
            _conv(3 * width, 3 * width),
            _conv(3 * width, 4 * width, stride=2),
            _conv(4 * width, 6 * width, pad=0),
            nn.Flatten(),
            nn.Linear(6 * width * 9, 8 * width),
        )
        self.context = nn.Linear(2 * width + 1, 8 * width, bias=False)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(8 * width, 8 * width), nn.ReLU(), nn.Linear(8 * width, 5))

    def forward(self, patches: list[Tensor], context: Tensor) -> Tensor:
        now, *others, restlessness = (patch.float() for patch in patches)
        signed = torch.cat([now.mean((2, 3), keepdim=True).expand_as(now), *others], dim=1) - now
        # Roots keep 3 grey levels and 200 in the same range.
        pixels = torch.cat([signed / (signed.abs() + 2).sqrt(), restlessness.sqrt() / 2], dim=1)
        if self.training:
            pixels = pixels.contiguous(memory_format=torch.channels_last)
            # Without this it learns to repeat the scan's opinion, errors included.
            context = context * (torch.rand_like(context[:, :1]) > 0.3)
        outputs: Tensor = self.head(self.pixels(pixels) + self.context(context))
        return outputs.float()


class Mote(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.scan = Scan(width)
        self.close_look = CloseLook(width)

    def forward(self, *planes: Tensor) -> Tensor:
        """One stack's planes, each uint8 (1, 1, height, width), to rows of left, top, right, bottom, score, class."""
        heat, surroundings = self.scan(list(planes))
        logits = heat.flatten()
        # The best cell always gets a look, so that no later array is empty.
        floor = torch.minimum(logits.max(), torch.tensor(WEAK_PEAK).logit())
        cells = (peaks(heat).flatten() & (logits >= floor)).nonzero()[:, 0]
        best, order = (ranked[:MAX_LOOKS] for ranked in logits[cells].sort(descending=True))
        rank = torch.arange(best.shape[0], device=best.device)
        usual = (rank < USUAL_LOOKS) & (rank < _LEAST_LOOKS + logits.shape[0] // _CELLS_PER_LOOK)
        cells = cells[order][(best.sigmoid() >= STRONG_PEAK) | usual]
        looks = self.look(list(planes), heat, surroundings, cells)
        # Several peaks on one object all point at its centre; the best of them stays.
        apart_xy = (looks.centre_xy[:, None] - looks.centre_xy).abs() - (0.45 * looks.size_wh).clamp(min=3)
        beaten = (apart_xy.amax(dim=2) < 0) & (looks.logit[:, None] < looks.logit)
        score = (looks.logit.sigmoid() * plainness(looks.patches[0], looks.patches[-2]))[:, None]
        corners = (looks.centre_xy - looks.size_wh / 2, looks.centre_xy + looks.size_wh / 2)
        return torch.cat([*corners, score, torch.zeros_like(score)], dim=1)[~beaten.any(dim=1)]

    def look(self, planes: list[Tensor], heat: Tensor, surroundings: Tensor, cells: Tensor) -> Looks:
        """Look closely at `cells`, which index the flattened heatmap of the whole batch."""
        rows, columns = heat.shape[2:]
        line, column = cells // columns, cells % columns
        first_line = line // rows * rows
        # A plane is read as runs of one cell's width, which takes a quarter of the indices. Past an edge they repeat.
        steps = torch.arange(LOOK_CELLS * STRIDE, device=cells.device)
        ys = (line - first_line - LOOK_CELLS // 2)[:, None] * STRIDE + steps
        ys = ys.clamp(0, rows * STRIDE - 1) + first_line[:, None] * STRIDE
        xs = (column[:, None] - LOOK_CELLS // 2 + steps[:LOOK_CELLS]).clamp(0, columns - 1)
        runs = (ys[:, :, None] * columns + xs[:, None]).flatten()
        side = LOOK_CELLS * STRIDE
        patches = [plane.reshape(-1, STRIDE).index_select(0, runs).reshape(-1, 1, side, side) for plane in planes]
        around = (
            surroundings.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, line // 4 * (columns // 4) + column // 4)
        )
        context = torch.cat([around.float(), heat.flatten().index_select(0, cells)[:, None].detach() / 2], dim=1)
        outputs = self.close_look(patches, context)
        centre_xy = (torch.stack([column, line - first_line], dim=1) + 0.5 + outputs[:, 1:3]) * STRIDE
        return Looks(outputs[:, 0], centre_xy, outputs[:, 3:].clamp(-3, 3).exp() * TYPICAL_SIZE_PX, patches)


def plainness(now: Tensor, background: Tensor) -> Tensor:
    """Up to 1, by the ratio of signal to clutter: the middle's range of grey against the spread round the rim.

    The network is all but certain of whatever moves. This ranks what an operator can plainly see above the rest, and
    holds back the specks of a pixel and a few grey levels that an encoder leaves in a clear sky.
    """
    middle, around = now[..., 12:-12, 12:-12].float(), background[:, 0].float()
    sides = around[:, :4], around[:, -4:], around[:, 4:-4, :4], around[:, 4:-4, -4:]
    rim = torch.cat([side.flatten(1) for side in sides], dim=1)
    clutter = (rim - rim.mean(1, keepdim=True)).square().mean(1).sqrt() + 1
    sharp, blurred = (some.amax((1, 2, 3)) - some.amin((1, 2, 3)) for some in (middle, F.avg_pool2d(middle, 2, 1)))
    faint = (1 - blurred / PLAIN_LEVELS).clamp(min=0)
    return (1 - _CLUTTER_COST * _TELLING_RATIO / (_TELLING_RATIO + sharp / clutter)) * (1 - _FAINT_COST * faint)


def peaks(heat: Tensor) -> Tensor:
    return heat == F.max_pool2d(heat, 3, 1, 1)
