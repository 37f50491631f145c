"""The rules of balanced mosaicking: cells of three sizes, and how far a source may shrink to fill one."""

from bisect import bisect_right

import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Ints
from motewatch_trainer.augment.sample import Pair, Sample

SMALL_PX, MEDIUM_PX, LARGE_PX = 420, 750, 1920
FULL_SIZE_PX = LARGE_PX + MEDIUM_PX
MIN_SHRUNK_PX = 10

_FACTORS, _KERNELS_PX = (0.15, 0.25, 0.5, 0.9), (13, 11, 7, 3, 1)
# One large cell, and round two of its sides a band of medium ones. What is left of each arm takes a small cell, and
# one that the picture's edge cuts short.
_ARM = [
    (LARGE_PX, 0, FULL_SIZE_PX, MEDIUM_PX),
    (LARGE_PX, MEDIUM_PX, FULL_SIZE_PX, 2 * MEDIUM_PX),
    (LARGE_PX, 2 * MEDIUM_PX, LARGE_PX + SMALL_PX, LARGE_PX),
    (LARGE_PX + SMALL_PX, 2 * MEDIUM_PX, FULL_SIZE_PX, LARGE_PX),
]
_CELLS = np.array(
    [
        (0, 0, LARGE_PX, LARGE_PX),
        (LARGE_PX, LARGE_PX, FULL_SIZE_PX, FULL_SIZE_PX),
        *_ARM,
        *((top, left, bottom, right) for left, top, right, bottom in _ARM),
    ]
)


def cells(rng: Generator, size_px: int) -> Ints:
    """Left, top, right and bottom of cells that tile a square of that size, the large one first, in any corner."""
    ends = np.rint(_CELLS * size_px / FULL_SIZE_PX).astype(int).reshape(-1, 2, 2)
    mirrored: Ints = np.where(rng.random(2) < 0.5, size_px - ends, ends)
    return np.sort(mirrored, axis=1).reshape(-1, 4)


def least_factor(sample: Sample, cell_wh: Pair) -> float:
    """No box side may shrink to under 10 px, nor the picture to under its cell. What is under already stays."""
    width, height = sample.size_wh
    return min(max(MIN_SHRUNK_PX / max(sample.shortest_side_px, 1), cell_wh[0] / width, cell_wh[1] / height), 1)


def blur_px(factor: float) -> int:
    """The box blur that stops a picture from aliasing when it shrinks by `factor`. 1 is none."""
    return _KERNELS_PX[bisect_right(_FACTORS, factor)]
