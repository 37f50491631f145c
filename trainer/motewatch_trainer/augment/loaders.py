"""The ways to make training pictures from a supply of labelled stacks."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Image
from motewatch_trainer.augment import balanced
from motewatch_trainer.augment.packages import Package, warped
from motewatch_trainer.augment.sample import PADDING, Pair, Piece, Sample, paste
from motewatch_trainer.augment.tones import clahe, hsv_jitter
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.training.settings import LoaderName

Supply = Callable[[], Sample]
Layout = list[tuple[Piece, Pair]]
"""Pieces with their corners."""

STACKS_PER_PICTURE: dict[LoaderName, int] = {"balanced": 10, "crops": 16, "whole": 1, "stock": 4}
STRIDE_PX = 32

_RESCALE = 0.1
_AIMED_SHARE, _SHRUNK_SHARE = 0.7, 0.5
_UNFLIPPED = Package(flip_chance_xy=(0, 0))


class MakesBatches(Protocol):
    def batch(self, rng: Generator, supply: Supply, count: int) -> tuple[Image, list[Labels]]: ...


@dataclass(frozen=True)
class Loader:
    name: LoaderName
    size_px: int
    in_colour: bool = False
    min_box_px: float = 0
    clahe_chance: float = 0
    rescale_chance: float = 0
    flip_chance: float = 0
    package: Package = _UNFLIPPED
    """For `stock`."""

    def batch(self, rng: Generator, supply: Supply, count: int) -> tuple[Image, list[Labels]]:
        """Planes are (count, planes, height, width): square, but for whole frames, which take only what they need."""
        lay_out = {"balanced": self._balanced, "crops": self._crops, "whole": self._whole, "stock": self._stock}
        layouts = [lay_out[self.name](rng, supply) for _ in range(count)]
        width = height = self.size_px
        if self.name == "whole":
            width, height = -(-np.max([layout[0][0].size_wh for layout in layouts], axis=0) // STRIDE_PX) * STRIDE_PX
        planes, truth = np.full((count, len(layouts[0][0][0].planes), height, width), PADDING, np.uint8), []
        for canvas, layout in zip(planes, layouts, strict=True):
            labels = paste(canvas, layout)
            if rng.random() < self.flip_chance:
                canvas[:] = [cv2.flip(plane, 1) for plane in canvas]
                labels = labels.moved(np.array([width, 0]), np.array([-1, 1]))
            truth.append(labels.grown(self.min_box_px))
        return planes, truth

    def _balanced(self, rng: Generator, supply: Supply) -> Layout:
        """The large cell shows background as it comes. Most of the others are aimed at an object."""
        layout = []
        for at, (left, top, right, bottom) in enumerate(balanced.cells(rng, self.size_px).tolist()):
            source, cell_wh = supply(), (right - left, bottom - top)
            factor = balanced.least_factor(source, cell_wh) ** rng.random() if rng.random() < _SHRUNK_SHARE else 1
            piece = self._cut(rng, source, cell_wh, factor, aimed=at > 0 and rng.random() < _AIMED_SHARE)
            layout.append(_placed(rng, piece, (left, top), cell_wh))
        return layout

    def _crops(self, rng: Generator, supply: Supply) -> Layout:
        """Four by four equal crops, each round an object."""
        side, layout = self.size_px // 4, []
        for left, top in product(range(0, self.size_px, side), repeat=2):
            source = next((one for one in (supply() for _ in range(20)) if one.objects_xy), None) or supply()
            layout.append(_placed(rng, self._cut(rng, source, (side, side), aimed=True), (left, top), (side, side)))
        return layout

    def _whole(self, rng: Generator, supply: Supply) -> Layout:
        """The frame as it is. Only one that is larger than the picture's size is cropped, at random."""
        return [(self._cut(rng, supply(), (self.size_px, self.size_px)), (0, 0))]

    def _stock(self, rng: Generator, supply: Supply) -> Layout:
        """As in YOLOv8: four frames that meet at a random point, then warped and changed in colour."""
        size = self.size_px
        meeting_xy, layout = rng.integers(size // 2, 3 * size // 2, 2), []
        for after in product((False, True), repeat=2):
            room_wh = np.minimum(np.where(after, 2 * size - meeting_xy, meeting_xy), size)
            piece = self._cut(rng, supply(), tuple(room_wh))
            layout.append((piece, tuple(np.where(after, meeting_xy, meeting_xy - piece.size_wh))))
        mosaic = np.full((len(piece.planes), 2 * size, 2 * size), PADDING, np.uint8)
        labels = paste(mosaic, layout)
        piece = warped(mosaic, labels, self.package.homography(rng, size), size)
        return [(piece._replace(planes=hsv_jitter(rng, piece.planes, self.package.hsv, self.in_colour)), (0, 0))]

    def _cut(self, rng: Generator, source: Sample, cell_wh: Pair, factor: float = 1.0, aimed: bool = False) -> Piece:
        rescale = 1 + rng.uniform(-1, 1) * _RESCALE if rng.random() < self.rescale_chance else 1
        piece = source.cut(rng, cell_wh, factor * rescale, balanced.blur_px(factor), aimed)
        if rng.random() < self.clahe_chance:
            return piece._replace(planes=clahe(rng, piece.planes, self.in_colour))
        return piece


def _placed(rng: Generator, piece: Piece, corner_xy: Pair, cell_wh: Pair) -> tuple[Piece, Pair]:
    """Anywhere in its cell, if it is too small to fill it."""
    (left, top), (width, height) = corner_xy, piece.size_wh
    return piece, (
        left + int(rng.random() * (cell_wh[0] - width + 1)),
        top + int(rng.random() * (cell_wh[1] - height + 1)),
    )
