"""What YOLC adds to HRNet: a neck, a heatmap at the picture's own resolution, and boxes at a quarter of it."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

STRIDE = 4

_CHANNELS_PER_CLASS = 8
_FIRST_HEAT = 0.005
_FIRST_HALF_SIDE = 2.0


def _normed(layer: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True))


class Neck(nn.Module):
    """All branches at stride 4, concatenated, through a 1x1 and a 3x3 convolution.

    A 1x1 convolution commutes with upsampling, so each branch's share of it is done first, while the branch is small.
    """

    def __init__(self, branches: Sequence[int], width: int) -> None:
        super().__init__()
        self.shares = nn.ModuleList(nn.Conv2d(channels, width, 1, bias=False) for channels in branches)
        self.blend = _normed(nn.Conv2d(width, width, 3, padding=1, bias=False))

    def forward(self, branches: Sequence[Tensor]) -> Tensor:
        joined, *coarser = (share(branch) for share, branch in zip(self.shares, branches, strict=True))
        for level, share in enumerate(coarser, 1):
            joined = joined + F.interpolate(share, scale_factor=2**level, mode="bilinear")
        blended: Tensor = self.blend(joined)
        return blended


class Doubling(nn.Module):
    """A 4x4 transposed convolution of stride 2, with its norm and activation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels, ramp = channels, torch.tensor([1, 3, 3, 1]) / 4
        # It starts as bilinear upsampling. A random start draws a chequerboard, full of local maxima.
        self.weight = nn.Parameter(torch.eye(channels)[..., None, None] * ramp.outer(ramp))
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu_(self.norm(F.conv_transpose2d(features, self.weight, stride=2, padding=1)))

    def phases(self, features: Tensor) -> Tensor:
        """For inference: the same numbers by a plain 2x2 convolution, as four channels each, for `_interleaved`.

        ONNX Runtime's transposed convolutions would take as long as all the rest of the network.
        """
        norm, channels = self.norm, self.channels
        assert norm.running_mean is not None
        assert norm.running_var is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        taps = (self.weight * gain[:, None, None]).reshape(channels, channels, 2, 2, 2, 2).flip(2, 4)
        kernel = taps.permute(1, 3, 5, 0, 2, 4).reshape(4 * channels, channels, 2, 2)
        return F.conv2d(features, kernel, _fourfold(norm.bias - norm.running_mean * gain), padding=1).relu()


def _fourfold(bias: Tensor) -> Tensor:
    return torch.stack([bias] * 4, dim=1).flatten()


def _interleaved(phases: Tensor) -> Tensor:
    return F.pixel_shuffle(phases, 2)[:, :, 1:-1, 1:-1]


class HeatHead(nn.Module):
    """Logits for each class at each pixel. The last layer is decoupled: a class reads only its own channels."""

    own: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        channels = _CHANNELS_PER_CLASS * classes
        self.narrow = _normed(nn.Conv2d(width, channels, 1, bias=False))
        self.first, self.second = Doubling(channels), Doubling(channels)
        self.weight = nn.Parameter(torch.empty(classes, _CHANNELS_PER_CLASS).uniform_(-0.5, 0.5))
        self.bias = nn.Parameter(torch.full((classes,), _FIRST_HEAT).logit())
        self.register_buffer("own", torch.eye(classes)[..., None], persistent=False)

    def forward(self, neck: Tensor) -> Tensor:
        # A convolution grouped by class, written out with its zeros, which takes less than half the time.
        features, kernel = self.narrow(neck), (self.own * self.weight).flatten(1)
        if self.training:
            return F.conv2d(self.second(self.first(features)), kernel[..., None, None], self.bias)
        phases = self.second.phases(_interleaved(self.first.phases(features)))
        kernel = (kernel[:, None, :, None] * torch.eye(4, device=kernel.device)[:, None]).flatten(2).flatten(0, 1)
        return _interleaved(F.conv2d(phases, kernel[..., None, None], _fourfold(self.bias)))


class BoxHead(nn.Module):
    """A coarse box, then a deformable convolution over nine points inside it, which corrects it.

    Boxes are wanted at few cells, so everything after the two 3x3 convolutions is worked out at those alone.
    """

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _normed(nn.Conv2d(width, channels, 3, padding=1, bias=False)),
            _normed(nn.Conv2d(channels, channels, 3, padding=1, bias=False)),
        )
        self.coarse, self.points = nn.Linear(channels, 4), nn.Linear(channels, 18)
        self.kernel = nn.Parameter(torch.zeros(4, channels, 3, 3))
        thirds = torch.tensor([1, 3, 5]) / 6
        with torch.no_grad():
            self.coarse.bias.copy_(torch.tensor([0, 0, _FIRST_HALF_SIDE, _FIRST_HALF_SIDE]))
            self.points.bias.copy_(torch.cartesian_prod(thirds, thirds).flip(1).logit().flatten())

    def forward(self, neck: Tensor, cells_xy: Tensor) -> tuple[Tensor, Tensor]:
        """From whole column and row numbers, (batch, n, 2), to the coarse and the final boxes, each (batch, n, 4).

        A box is its centre's x and y, half its width and half its height, in cells.
        """
        features = self.features(neck).float()
        with torch.autocast(neck.device.type, enabled=False):
            middles_xy = cells_xy + 0.5
            own = _read(features, middles_xy[:, :, None])[..., 0].transpose(1, 2)
            coarse = self.coarse(own) + F.pad(middles_xy, (0, 2))
            centre_xy, half_wh = coarse.detach()[:, :, None].split(2, dim=-1)
            points_xy = centre_xy + half_wh * (2 * self.points(own).unflatten(-1, (9, 2)).sigmoid() - 1)
            return coarse, coarse.detach() + deformable(features, points_xy, self.kernel)


def deformable(features: Tensor, points_xy: Tensor, kernel: Tensor) -> Tensor:
    """A deformable convolution at n places, (batch, n, outputs), whose taps lie at `points_xy`, (batch, n, 9, 2)."""
    return F.linear(_read(features, points_xy).transpose(1, 2).flatten(2), kernel.flatten(1))


def _read(features: Tensor, points_xy: Tensor) -> Tensor:
    """Bilinear, and zero outside. The first cell covers 0 to 1."""
    x, y = points_xy.unbind(-1)
    grid = torch.stack([x / features.shape[3], y / features.shape[2]], dim=-1) * 2 - 1
    return F.grid_sample(features, grid, align_corners=False)
