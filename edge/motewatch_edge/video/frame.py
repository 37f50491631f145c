"""One picture with its time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.errors import SourceError

MAX_PIXELS = 2**28


@dataclass(frozen=True, slots=True)
class Frame:
    time_s: float
    luma: Image
    bgr: Callable[[], Image]
    """Makes the colour picture. Few frames are ever shown, so few pay for the conversion."""
    index: int | None = None
    """Its place in its source, where counting the frames would not give that."""
    damaged: bool = False
    """Lost data makes it differ from its neighbours."""
    path: Path | None = None
    """Its file, if it has one to itself."""

    @classmethod
    def from_array(cls, image: Image, time_s: float) -> Self:
        """Wrap a grey or BGR picture, which must not be changed afterwards."""
        image = image[..., 0] if image.shape[2:] == (1,) else image
        if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise SourceError(
                f"a frame must be uint8, (height, width) or (height, width, 3); got {image.dtype} {image.shape}."
            )
        check_size(image.shape[1], image.shape[0])
        if image.ndim == 2:
            return cls(time_s, image, lambda: cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
        return cls(time_s, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), image.copy)

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.luma.shape[1], self.luma.shape[0]


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise SourceError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels. Cut it into parts.")
