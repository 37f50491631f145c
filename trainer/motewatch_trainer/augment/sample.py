"""A stack with its labels, and the changes of geometry that every loader is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.geometry import outline
from motewatch_edge.detection.tiles import Tiling, resized
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.regions import black_out

PADDING = 114

_STEPS = 24
_GRID = np.mgrid[: _STEPS + 1, : _STEPS + 1].reshape(2, -1).T / _STEPS

Pair = tuple[int, int]


class Piece(NamedTuple):
    """Part of a sample. Its labels are still in the sample's pixels, so that a mosaic can move them all at once."""

    planes: Sequence[Image]
    labels: Labels
    scale_xy: tuple[float, float] = (1, 1)
    shift_xy: tuple[float, float] = (0, 0)

    @property
    def size_wh(self) -> Pair:
        return self.planes[0].shape[1], self.planes[0].shape[0]


@dataclass(frozen=True, eq=False)
class Sample:
    planes: Sequence[Image]
    labels: Labels

    @property
    def size_wh(self) -> Pair:
        return self.planes[0].shape[1], self.planes[0].shape[0]

    @cached_property
    def objects_xy(self) -> list[list[float]]:
        centres: list[list[float]] = self.labels.centre_xy[self.labels.counted].tolist()
        return centres

    @cached_property
    def shortest_side_px(self) -> float:
        return float(self.labels.size_wh[self.labels.counted].min(initial=np.inf))

    def scaled(self, tiling: Tiling) -> Sample:
        """As the edge will show it to the network."""
        planes = resized(self.planes, tiling.factor(self.size_wh))
        return Sample(planes, self.labels.moved(np.zeros(2), np.divide(planes[0].shape[::-1], self.size_wh)))

    def cut(self, rng: Generator, size_wh: Pair, factor: float = 1.0, blur_px: int = 1, aimed: bool = False) -> Piece:
        """A random window of the picture once it is blurred and scaled, no larger than `size_wh` or the picture.

        If `aimed`, it holds one of the objects. Only the pixels under the window are worked on.
        """
        objects_xy = self.objects_xy
        x, y = objects_xy[int(rng.random() * len(objects_xy))] if aimed and objects_xy else (None, None)
        left, span_x, width = _window(rng, self.size_wh[0], size_wh[0], factor, x)
        top, span_y, height = _window(rng, self.size_wh[1], size_wh[1], factor, y)
        planes = [plane[top : top + span_y, left : left + span_x] for plane in self.planes]
        if blur_px > 1:
            planes = [cv2.blur(plane, (blur_px, blur_px)) for plane in planes]
        scale_x, scale_y = width / span_x, height / span_y
        if (span_x, span_y) != (width, height):  # A warp takes half the time of a resize.
            matrix = np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2]])
            planes = [
                cv2.warpAffine(plane, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE) for plane in planes
            ]
        return Piece(planes, self.labels, (scale_x, scale_y), (-left * scale_x, -top * scale_y))


def _window(rng: Generator, side: int, wanted: int, factor: float, aim: float | None) -> tuple[int, int, int]:
    """Along one axis: where it starts, how much it spans, and how long that becomes."""
    span = min(max(round(wanted / factor), 1), side)
    start = rng.random() * (side - span + 1) if aim is None else aim - (0.15 + 0.7 * rng.random()) * span
    return (
        int(min(max(start, 0), side - span)),
        span,
        wanted if span < side else min(max(round(span * factor), 1), wanted),
    )


def paste(canvas: Image, pieces: Sequence[tuple[Piece, Pair]]) -> Labels:
    """Put each piece at its corner, paint the regions black, and return the labels. No box reaches past its piece."""
    facts = []
    for piece, (left, top) in pieces:
        right, bottom = left + piece.size_wh[0], top + piece.size_wh[1]
        for at, plane in enumerate(piece.planes):
            canvas[at, top:bottom, left:right] = plane
        facts.append((piece.scale_xy, piece.shift_xy, (left, top), (right, bottom)))
    scale_xy, shift_xy, low_xy, high_xy = np.repeat(facts, [len(piece.labels) for piece, _ in pieces], 0).swapaxes(0, 1)
    labels = Labels.joined([piece.labels for piece, _ in pieces]).moved((shift_xy + low_xy)[:, None], scale_xy[:, None])
    return black_out(canvas, _clipped(labels, low_xy, high_xy))


def _clipped(labels: Labels, low_xy: Floats, high_xy: Floats) -> Labels:
    """A box that has lost its centre is ignored. None is dropped for being small."""
    ends: Floats = labels.xyxy.reshape(-1, 2, 2).clip(low_xy[:, None], high_xy[:, None])
    centre_xy = labels.centre_xy
    labels = labels.ignoring(((centre_xy < low_xy) | (centre_xy >= high_xy)).max(axis=1))
    xyxy, seen, corners = ends.reshape(-1, 4), (ends[:, 1] - ends[:, 0]).min(axis=1) > 0, labels.corners
    if corners is not None:
        corners, cut = corners.copy(), seen & (xyxy != labels.xyxy).any(axis=1)
        corners[cut] = _shortened(corners[cut], low_xy[cut], high_xy[cut])
    return replace(labels, xyxy=xyxy, corners=corners)[seen]


def _shortened(corners: Floats, low_xy: Floats, high_xy: Floats) -> Floats:
    """Each box less the ends and sides that its window does not show, found on a grid. It keeps its angle."""
    grid_xy = _within(corners, _GRID[None])
    shown = np.asarray(((grid_xy >= low_xy[:, None]) & (grid_xy <= high_xy[:, None])).all(axis=2))[..., None]
    shown |= ~shown.any(axis=1, keepdims=True)
    kept = np.hstack([np.where(shown, _GRID, 1).min(axis=1), np.where(shown, _GRID, 0).max(axis=1)])
    return _within(corners, outline((kept + np.array([-0.5, -0.5, 0.5, 0.5]) / _STEPS).clip(0, 1)))


def _within(corners: Floats, shares: Floats) -> Floats:
    """The points that lie these shares along and across each box."""
    u, v = shares[..., 0], shares[..., 1]
    points_xy: Floats = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], axis=-1) @ corners
    return points_xy
