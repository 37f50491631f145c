"""Single pictures, and folders of them read as video."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.errors import SourceError
from motewatch_edge.video.frame import Frame

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def list_pictures(folder: Path) -> list[Path]:
    """In the order that people mean: 2.png comes before 10.png."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    if not paths:
        raise SourceError(f"{folder}: the folder holds no pictures. To read videos, name the files themselves.")
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(32), path.name.casefold()), path.name))


def read_picture(path: Path) -> Image:
    """Grey or BGR, turned as its EXIF tag says. Deeper pictures are stretched over the range that they use."""
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}.") from None
    except cv2.error:
        image = None
    if image is None:
        raise SourceError(f"{path}: not a picture, or a truncated one.")
    if image.dtype != np.uint8:
        return cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return image


class PictureSequence:
    def __init__(self, path: Path, fps: float) -> None:
        self.path = path
        self.fps = fps
        self._paths = list_pictures(path) if path.is_dir() else [path]
        self.frame_count: int | None = len(self._paths)

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in self.sample(range(len(self._paths))))

    def sample(self, indices: range) -> Iterator[tuple[int, Frame]]:
        for index, path in zip(indices, self._paths[indices.start : indices.stop : indices.step], strict=False):
            image = read_picture(path)
            try:
                yield index, Frame.from_array(image, index / self.fps)
            except SourceError as error:
                raise SourceError(f"{path}: {error}") from None
