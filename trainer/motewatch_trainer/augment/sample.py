"""A stack with its labels, and the changes of geometry that every loader is built from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.regions import black_out

PADDING = 114


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    planes: Sequence[Image] | Image
    labels: Labels

    @property
    def size_wh(self) -> tuple[int, int]:
        height, width = self.planes[0].shape
        return width, height

    @classmethod
    def pasted(cls, size_wh: tuple[int, int], pieces: Sequence[tuple["Sample", Floats]]) -> Self:
        """Each piece at its corner, on grey, with its regions painted black."""
        planes, labels = np.full((len(pieces[0][0].planes), *size_wh[::-1]), PADDING, np.uint8), []
        for piece, corner_xy in pieces:
            (left, top), (width, height) = corner_xy, piece.size_wh
            place = planes[:, top : top + height, left : left + width]
            for target, plane in zip(place, piece.planes, strict=True):
                target[:] = plane
            if len(piece.labels):
                labels.append(black_out(place, piece.labels).moved(corner_xy))
        return cls(planes, Labels.joined(labels))

    def cut(self, rng: Generator, size_wh: Floats, factor: float = 1.0, blur_px: int = 1, aimed: bool = False) -> Self:
        """A random window of the picture once it is blurred and scaled, no larger than `size_wh` or the picture.

        If `aimed`, it holds one of the objects. Only the pixels under the window are worked on.
        """
        span_wh = np.minimum(np.rint(size_wh / factor).clip(1), self.size_wh)
        out_wh, slack_wh = np.minimum(np.rint(span_wh * factor).clip(1), size_wh), self.size_wh - span_wh
        corner_xy = rng.random(2) * (slack_wh + 1)
        if aimed and len(objects := np.flatnonzero(self.labels.counted)):
            corner_xy = (
                self.labels.centre_xy[objects[rng.integers(len(objects))]] - rng.uniform(0.15, 0.85, 2) * span_wh
            )
        corner_xy = np.floor(np.minimum(np.maximum(corner_xy, 0), slack_wh))
        left, top, span_x, span_y, width, height = map(int, (*corner_xy, *span_wh, *out_wh))
        planes = [plane[top : top + span_y, left : left + span_x] for plane in self.planes]
        if blur_px > 1:
            planes = [cv2.blur(plane, (blur_px, blur_px)) for plane in planes]
        if (span_x, span_y) != (width, height):
            planes = [cv2.resize(plane, (width, height)) for plane in planes]
        scale_xy = out_wh / span_wh
        return type(self)(planes, clipped(self.labels.moved(-corner_xy * scale_xy, scale_xy), (width, height)))

    def mirrored(self) -> Self:
        labels = self.labels.moved(np.array([self.size_wh[0], 0]), np.array([-1, 1]))
        return type(self)([cv2.flip(plane, 1) for plane in self.planes], labels)


def clipped(labels: Labels, size_wh: tuple[int, int]) -> Labels:
    """Cut to the picture, so that in a mosaic no box reaches into the next cell. No box is dropped for being small."""
    if not len(labels):
        return labels
    labels = labels.seen_in(size_wh)
    np.clip(labels.xyxy, 0, size_wh * 2, out=labels.xyxy)
    return labels
