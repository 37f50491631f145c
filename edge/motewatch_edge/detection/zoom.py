"""YOLC's local scale module: find where objects crowd, enlarge that part, and look again."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import cv2
import numpy as np
from pydantic import BaseModel, Field

from motewatch_edge.arrays import Floats, Image, Ints, Mask

Network = Callable[[Sequence[Image]], Sequence[Floats]]
"""From planes to a model's two outputs: rows of boxes, and the highest score of any class at each pixel."""

GRID_WH = (16, 10)

_CONTEXT_PX = 16
_MOST_ENLARGED_PX = 1200  # So that the second look needs no more memory than the first may.


class Zoom(BaseModel, frozen=True, extra="forbid"):
    """A model that has these settings has a second output, `heat`."""

    crops: int = Field(1, ge=0, le=16)
    """How many clusters get a second look, at most. Each costs up to `factor` squared times the first look."""
    threshold: float = Field(0.09, gt=0, lt=1)
    """A pixel whose heat is above this belongs to an object."""
    cells: int = Field(15, ge=1, le=GRID_WH[0] * GRID_WH[1])
    """How many of the grid's fullest cells clusters are made of."""
    least_px: int = Field(96, ge=0)
    """A cluster with less area than a square of this side is passed over."""
    growth: float = Field(1.2, ge=1, le=2)
    factor: float = Field(1.5, ge=1, le=2)


def clusters(occupied: Mask, zoom: Zoom) -> Ints:
    """Left, top, right and bottom of each crop, largest first, from the pixels that belong to objects."""
    size_wh = np.array(occupied.shape[::-1])
    xs, ys = (np.arange(cells + 1) * side // cells for cells, side in zip(GRID_WH, size_wh, strict=True))
    counts = np.diff(np.diff(cv2.integral(occupied.astype(np.uint8))[np.ix_(ys, xs)], axis=0), axis=1)
    fullest = np.zeros(counts.shape, np.uint8)
    fullest.flat[np.argsort(-counts, axis=None, kind="stable")[: zoom.cells]] = 1
    column, row, columns, rows, _ = cv2.connectedComponentsWithStats(fullest & (counts > 0), connectivity=8)[2][1:].T
    low_xy, high_xy = np.column_stack([xs[column], ys[row]]), np.column_stack([xs[column + columns], ys[row + rows]])
    area = (high_xy - low_xy).prod(axis=1)
    largest = np.argsort(-area, kind="stable")[: min(zoom.crops, (area >= zoom.least_px**2).sum())]
    more_wh = (high_xy - low_xy) * (zoom.growth - 1) / 2
    grown = np.hstack([low_xy - more_wh, high_xy + more_wh])[largest]
    crops: Ints = np.rint(grown).clip(0, np.tile(size_wh, 2)).astype(int)
    return crops


def zoomed(network: Network, planes: Sequence[Image], zoom: Zoom, size_multiple: int) -> Floats:
    """The rows of the whole picture, with those inside each crop replaced by what the second look finds there.

    The second look sees a little past the crop. So an object on the crop's edge sticks out of it in both looks, and is
    neither doubled nor cut short.
    """
    rows, heat = network(planes)
    size_wh = np.array(planes[0].shape[::-1])
    crops = clusters(heat.reshape(planes[0].shape) > zoom.threshold, zoom)
    for low_xy, high_xy in (part for crop in crops[::-1] for part in _parts(crop, _MOST_ENLARGED_PX / zoom.factor)):
        window = np.maximum(low_xy - _CONTEXT_PX, 0), np.minimum(high_xy + _CONTEXT_PX, size_wh)
        closer = _closer_look(network, planes, *window, zoom.factor, size_multiple)
        # At the picture's own edge, boxes may overhang.
        limits = np.where(low_xy > 0, low_xy, -np.inf), np.where(high_xy < size_wh, high_xy, np.inf)
        rows = np.concatenate([rows[~_inside(rows, *limits)], closer[_inside(closer, *limits)]])
    return rows


def _parts(xyxy: Ints, most_px: float) -> Iterator[Ints]:
    """The two corners of each of the equal parts that a crop is cut into."""
    cuts = (
        np.linspace(low, high, math.ceil((high - low) / most_px) + 1, dtype=int) for low, high in xyxy.reshape(2, 2).T
    )
    return (np.transpose(spans) for spans in product(*map(pairwise, cuts)))


def _closer_look(
    network: Network, planes: Sequence[Image], low_xy: Ints, high_xy: Ints, factor: float, size_multiple: int
) -> Floats:
    (left, top), (right, bottom) = low_xy, high_xy
    enlarged_wh = np.rint((high_xy - low_xy) * factor).astype(int)
    spare_x, spare_y = (-enlarged_wh % size_multiple).tolist()
    enlarged = (cv2.resize(plane[top:bottom, left:right], enlarged_wh.tolist()) for plane in planes)
    rows, _ = network([cv2.copyMakeBorder(plane, 0, spare_y, 0, spare_x, cv2.BORDER_REPLICATE) for plane in enlarged])
    rows[:, :4] = rows[:, :4] * np.tile((high_xy - low_xy) / enlarged_wh, 2) + np.tile(low_xy, 2)
    return rows


def _inside(rows: Floats, low_xy: Floats, high_xy: Floats) -> Mask:
    return np.asarray(((rows[:, :2] >= low_xy) & (rows[:, 2:4] <= high_xy)).all(axis=1))
