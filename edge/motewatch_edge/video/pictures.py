"""Single pictures, and folders of them read as video."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.errors import SourceError
from motewatch_edge.video.frame import Frame, check_size
from motewatch_edge.video.headers import declared_size
from motewatch_edge.video.levels import Levels

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
RENDERED = ".detections.jpg"
"""How the names of our own drawings end. They are no part of a folder that they were written into."""

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # It would repeat our own errors, less clearly.


def list_pictures(folder: Path) -> list[Path]:
    """In the order that people mean: 2.png comes before 10.png."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    paths = [path for path in paths if not path.name.endswith(RENDERED)]
    if not paths:
        raise SourceError(f"{folder}: the folder holds no pictures. To read videos, name the files themselves.")
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(32), path.name.casefold()), path.name))


def read_picture(path: Path, time_s: float = 0.0, levels: Levels | None = None) -> Frame:
    """Turned as its EXIF tag says."""
    try:
        check_size(*declared_size(path) or (0, 0))
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        if image is not None:
            image = image if image.dtype == np.uint8 else (levels or Levels()).to_8_bit(image)
            return replace(Frame.from_array(image, time_s), path=path)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}.") from None
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None
    except cv2.error:
        pass
    raise SourceError(f"{path}: not a picture, or a truncated one.")


class PictureSequence:
    def __init__(self, path: Path, fps: float) -> None:
        self.path = path
        self.fps = fps
        self.paths = list_pictures(path) if path.is_dir() else [path]
        self.apart = False
        """The pictures have nothing to do with each other."""
        self.frame_count: int | None = len(self.paths)

    def count_frames(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in self.sample(range(len(self.paths))))

    def sample(self, indices: range) -> Iterator[tuple[int, Frame]]:
        """A picture that cannot be read is passed over, and raises once all the others have been given."""
        levels, faults = Levels(), []
        for index, path in zip(indices, self.paths[indices.start : indices.stop : indices.step], strict=False):
            try:
                frame = read_picture(path) if self.apart else read_picture(path, index / self.fps, levels)
            except SourceError as error:
                faults.append(str(error))
            else:
                yield index, replace(frame, index=index)
        if faults:
            raise SourceError(faults[0] + (f" {len(faults) - 1} more could not be read." if faults[1:] else ""))
