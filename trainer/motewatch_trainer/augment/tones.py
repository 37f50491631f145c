"""Changes of brightness and colour."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Image
from motewatch_trainer.augment.sample import Sample

_TILE_PX = 64


def clahe(rng: Generator, sample: Sample, in_colour: bool) -> Sample:
    """Contrast-limited adaptive histogram equalisation, with one clip limit for all the frames of the stack."""
    tiles = [min(max(side // _TILE_PX, 1), 8) for side in sample.size_wh]
    equaliser = cv2.createCLAHE(rng.uniform(1, 4), tiles)
    if not in_colour:
        return Sample([equaliser.apply(plane) for plane in sample.planes], sample.labels)
    planes: list[Image] = []
    for frame in _frames(sample):
        luma, *chroma = cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb))
        planes += cv2.split(cv2.cvtColor(cv2.merge([equaliser.apply(luma), *chroma]), cv2.COLOR_YCrCb2RGB))
    return Sample(planes, sample.labels)


def hsv_jitter(rng: Generator, sample: Sample, gains: tuple[float, float, float], in_colour: bool) -> Sample:
    """Hue is turned, and saturation and value are scaled, each by up to its gain. Grey frames have only a value."""
    hue, saturation, value = rng.uniform(-1, 1, 3) * gains
    levels = np.arange(256)
    tables = np.dstack([(levels + 180 * hue) % 180, levels * (1 + saturation), levels * (1 + value)])
    tables = tables.clip(0, 255).astype(np.uint8)
    if not in_colour:
        return Sample([cv2.LUT(plane, tables[..., 2].copy()) for plane in sample.planes], sample.labels)
    frames = (cv2.LUT(cv2.cvtColor(frame, cv2.COLOR_RGB2HSV), tables) for frame in _frames(sample))
    return Sample(
        [plane for frame in frames for plane in cv2.split(cv2.cvtColor(frame, cv2.COLOR_HSV2RGB))], sample.labels
    )


def _frames(sample: Sample) -> Iterator[Image]:
    return (cv2.merge(list(sample.planes[at : at + 3])) for at in range(0, len(sample.planes), 3))
