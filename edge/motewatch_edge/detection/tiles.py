"""Shows a network a picture of any size, at the scale that it was trained at."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel, Field, model_validator

from motewatch_edge.arrays import Floats, Image, Ints
from motewatch_edge.detection.seams import merged
from motewatch_edge.errors import SourceError

MAX_TILES = 20_000

Run = Callable[[Sequence[Image]], Floats]
"""From planes of one size to rows of boxes, in those planes' pixels."""


class Tiling(BaseModel, frozen=True, extra="forbid"):
    """A picture that fits in a tile is scaled so that its longer side is `input_px`. A larger one is cut into
    tiles, and each is scaled as a picture of `tile_px` would be.
    """

    tile_px: int = Field(ge=32)
    input_px: int = Field(ge=32, le=8192)
    overlap_px: int = Field(ge=4)

    @model_validator(mode="after")
    def _tiles_advance(self) -> Self:
        if self.overlap_px > self.tile_px / 2:
            raise ValueError(f"an overlap of {self.overlap_px} px is more than half of a {self.tile_px} px tile")
        return self

    @classmethod
    def unscaled(cls, tile_px: int) -> Self:
        return cls(tile_px=tile_px, input_px=tile_px, overlap_px=tile_px // 5)

    def but(self, tile_px: int | None, overlap_px: int | None) -> Self:
        """With what is given instead. By default the overlap stays the same share of a tile."""
        tile_px = self.tile_px if tile_px is None else tile_px
        overlap_px = max(self.overlap_px * tile_px // self.tile_px, 4) if overlap_px is None else overlap_px
        return type(self)(tile_px=tile_px, input_px=self.input_px, overlap_px=overlap_px)

    def factor(self, size_wh: tuple[int, int]) -> float:
        """How many times such a picture is enlarged."""
        return self.input_px / min(max(size_wh), self.tile_px)

    def tiles(self, size_wh: tuple[int, int]) -> Ints:
        """Left, top, right and bottom of each. The last of a row or a column moves back to end with the picture."""
        lasts = (max(side - self.tile_px, 0) for side in size_wh)
        lefts, tops = ([*range(0, last, self.tile_px - self.overlap_px), last] for last in lasts)
        if len(lefts) * len(tops) > MAX_TILES:
            raise SourceError(
                f"a picture of {size_wh[0]}x{size_wh[1]} makes over {MAX_TILES:,} tiles of {self.tile_px} px. "
                "Choose larger tiles."
            )
        low_xy = np.array(list(product(tops, lefts)))[:, ::-1]
        return np.hstack([low_xy, np.minimum(low_xy + self.tile_px, size_wh)])


def tiled(run: Run, planes: Sequence[Image], size_wh: tuple[int, int], tiling: Tiling, lanes: int = 1) -> Floats:
    """Rows for the whole picture, with each object once. `run` must take planes of any size, on `lanes` threads."""

    def look(tile: Ints) -> Floats:
        left, top, right, bottom = tile
        rows = scaled(run, [plane[top:bottom, left:right] for plane in planes], tiling.factor(size_wh))
        rows[:, :4] += (left, top, left, top)
        return rows

    tiles = tiling.tiles(size_wh)
    with ThreadPoolExecutor(lanes) as threads:
        found = list(threads.map(look, tiles) if lanes > 1 else map(look, tiles))
    return merged(found, tiles) if len(tiles) > 1 else found[0]


def scaled(run: Run, planes: Sequence[Image], factor: float) -> Floats:
    """Runs on the planes enlarged so many times, and gives rows in the pixels of the planes as they came."""
    shown = resized(planes, factor)
    rows = run(shown).astype(float)
    rows[:, :4] *= np.tile(np.divide(planes[0].shape, shown[0].shape)[::-1], 2)
    return rows


def resized(planes: Sequence[Image], factor: float) -> Sequence[Image]:
    """Training scales its pictures with this too."""
    size_wh = np.array(planes[0].shape[1::-1])
    new_wh = np.rint(size_wh * factor).clip(1).astype(int)
    # Below a half, linear interpolation passes over pixels, and so over tiny objects.
    how = cv2.INTER_AREA if factor < 0.5 else cv2.INTER_LINEAR
    return (
        planes if (new_wh == size_wh).all() else [cv2.resize(one, new_wh.tolist(), interpolation=how) for one in planes]
    )
