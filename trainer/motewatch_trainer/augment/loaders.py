"""The ways to make one training picture from a supply of labelled stacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats
from motewatch_trainer.augment import balanced
from motewatch_trainer.augment.sample import PADDING, Sample, clipped
from motewatch_trainer.augment.tones import clahe, hsv_jitter
from motewatch_trainer.training.settings import LoaderName

Supply = Callable[[], Sample]

STACKS_PER_PICTURE: dict[LoaderName, int] = {"balanced": 10, "crops": 16, "whole": 1, "stock": 4}

_RESCALE = 0.1
_AIMED_SHARE = 0.7
_STOCK_HSV, _STOCK_SCALE, _STOCK_TRANSLATE = (0.015, 0.7, 0.4), 0.5, 0.1


@dataclass(frozen=True)
class Loader:
    name: LoaderName
    size_px: int
    in_colour: bool = False
    min_box_px: float = 0
    clahe_chance: float = 0
    rescale_chance: float = 0
    flip_chance: float = 0

    def __call__(self, rng: Generator, supply: Supply) -> Sample:
        layouts = {"balanced": self._balanced, "crops": self._crops, "whole": self._whole, "stock": self._stock}
        sample = layouts[self.name](rng, supply)
        sample = sample.mirrored() if rng.random() < self.flip_chance else sample
        return replace(sample, labels=sample.labels.grown(self.min_box_px))

    def _balanced(self, rng: Generator, supply: Supply) -> Sample:
        """The large cell shows background as it comes. Most of the others are aimed at an object."""
        pieces = []
        for at, cell in enumerate(balanced.cells(rng, self.size_px)):
            source, cell_wh = supply(), cell[2:] - cell[:2]
            factor = balanced.least_factor(source, cell_wh) ** rng.random()
            piece = self._cut(rng, source, cell_wh, factor, aimed=at > 0 and rng.random() < _AIMED_SHARE)
            pieces.append((piece, cell[:2] + _anywhere(rng, piece, cell_wh)))
        return Sample.pasted((self.size_px, self.size_px), pieces)

    def _crops(self, rng: Generator, supply: Supply) -> Sample:
        """Four by four equal crops, each round an object."""
        cell_wh, pieces = np.full(2, self.size_px // 4), []
        for place in product(range(4), repeat=2):
            tries = (supply() for _ in range(20))
            piece = self._cut(
                rng, next((one for one in tries if one.labels.counted.any()), None) or supply(), cell_wh, aimed=True
            )
            pieces.append((piece, cell_wh * place + _anywhere(rng, piece, cell_wh)))
        return Sample.pasted((self.size_px, self.size_px), pieces)

    def _whole(self, rng: Generator, supply: Supply) -> Sample:
        """The frame as it is. Only one that is larger than the picture's size is cropped, at random."""
        piece = self._cut(rng, supply(), np.full(2, self.size_px))
        return Sample.pasted(piece.size_wh, [(piece, np.zeros(2, int))])

    def _stock(self, rng: Generator, supply: Supply) -> Sample:
        """YOLOv8's defaults: four frames that meet at a random point, then scaled, shifted and changed in colour.

        The frames keep their own resolution, as they do on the edge.
        """
        size = self.size_px
        meeting_xy, pieces = rng.integers(size // 2, 3 * size // 2, 2), []
        for after in map(np.array, product((False, True), repeat=2)):
            piece = self._cut(rng, supply(), np.minimum(np.where(after, 2 * size - meeting_xy, meeting_xy), size))
            pieces.append((piece, np.where(after, meeting_xy, meeting_xy - piece.size_wh)))
        mosaic, scale = Sample.pasted((2 * size, 2 * size), pieces), 1 + rng.uniform(-1, 1) * _STOCK_SCALE
        shift_xy = (0.5 + rng.uniform(-1, 1, 2) * _STOCK_TRANSLATE - scale) * size
        matrix = np.column_stack([np.eye(2) * scale, shift_xy + (scale - 1) / 2])
        planes = [cv2.warpAffine(plane, matrix, (size, size), borderValue=(PADDING,)) for plane in mosaic.planes]
        sample = Sample(planes, clipped(mosaic.labels.moved(shift_xy, scale), (size, size)))
        return hsv_jitter(rng, sample, _STOCK_HSV, self.in_colour)

    def _cut(self, rng: Generator, source: Sample, cell_wh: Floats, factor: float = 1.0, aimed: bool = False) -> Sample:
        rescale = 1 + rng.uniform(-1, 1) * _RESCALE * (rng.random() < self.rescale_chance)
        piece = source.cut(rng, cell_wh, factor * rescale, balanced.blur_px(factor), aimed)
        return clahe(rng, piece, self.in_colour) if rng.random() < self.clahe_chance else piece


def _anywhere(rng: Generator, piece: Sample, cell_wh: Floats) -> Floats:
    """Where in its cell a piece lies, if it is too small to fill it."""
    corner_xy: Floats = (rng.random(2) * (cell_wh - piece.size_wh + 1)).astype(int)
    return corner_xy
