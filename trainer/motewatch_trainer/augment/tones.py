"""Changes of brightness and colour, the same for every frame of a stack."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Image

_TILE_PX = 64


def clahe(rng: Generator, planes: Sequence[Image], in_colour: bool) -> list[Image]:
    """Contrast-limited adaptive histogram equalisation."""
    tiles = [min(max(side // _TILE_PX, 1), 8) for side in planes[0].shape[::-1]]
    equaliser = cv2.createCLAHE(rng.uniform(1, 4), tiles)
    if not in_colour:
        return [equaliser.apply(plane) for plane in planes]
    changed: list[Image] = []
    for frame in _frames(planes):
        luma, *chroma = cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb))
        changed += cv2.split(cv2.cvtColor(cv2.merge([equaliser.apply(luma), *chroma]), cv2.COLOR_YCrCb2RGB))
    return changed


def hsv_jitter(rng: Generator, planes: Sequence[Image], gains: Sequence[float], in_colour: bool) -> list[Image]:
    """Hue is turned, and saturation and value are scaled, each by up to its gain. Grey frames have only a value."""
    hue, saturation, value = rng.uniform(-1, 1, 3) * gains
    levels = np.arange(256)
    tables = np.dstack([(levels + 180 * hue) % 180, levels * (1 + saturation), levels * (1 + value)])
    tables = tables.clip(0, 255).astype(np.uint8)
    if not in_colour:
        return [cv2.LUT(plane, tables[..., 2].copy()) for plane in planes]
    frames = (cv2.LUT(cv2.cvtColor(frame, cv2.COLOR_RGB2HSV), tables) for frame in _frames(planes))
    return [plane for frame in frames for plane in cv2.split(cv2.cvtColor(frame, cv2.COLOR_HSV2RGB))]


def _frames(planes: Sequence[Image]) -> Iterator[Image]:
    return (cv2.merge(planes[at : at + 3]) for at in range(0, len(planes), 3))
