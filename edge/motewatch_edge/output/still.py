"""Draws a single picture's boxes in a colour for each class, with a key underneath."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from motewatch_edge.detection.judge import Result
from motewatch_edge.errors import SourceError
from motewatch_edge.output.drawing import PALETTE, Colour, boxes, clear_of, label, label_width, printable

_MAX_JPEG_PX = 65_500
# Colour at full resolution, or lines of one pixel would turn grey.
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def rendered(result: Result, classes: Sequence[str]) -> bytes:
    """A JPEG. Names go in the key rather than on the boxes, where in a crowd they would hide everything."""
    found, (width, height) = result.detections, result.frame.size_wh
    present, counts = np.unique(found.class_id, return_counts=True)
    names = [
        f"{count} {printable(classes[class_id])}" for class_id, count in zip(present.tolist(), counts, strict=True)
    ]
    size = max(round(width / 900), 1)
    places = _places(names or ["nothing found"], width, size)
    image = cv2.copyMakeBorder(result.image, 0, places[-1][1] + 7 * size, 0, 0, cv2.BORDER_CONSTANT, value=(24,) * 3)
    if max(image.shape) > _MAX_JPEG_PX:
        raise SourceError(f"{result.path}: a side of over {_MAX_JPEG_PX:,} px cannot be rendered. Leave out --render.")
    for class_id, name, (x, y) in zip(present.tolist(), names, places, strict=False):
        own = found[found.class_id == class_id]
        thickness = 2 if np.median(own.size_wh) > 48 else 1
        boxes(image[:height], clear_of(own, thickness), _colour(class_id), thickness)
        label(image, name, (x, height + y), _colour(class_id), size)
    if not names:
        label(image, "nothing found", (places[0][0], height + places[0][1]), (210, 210, 210), size)
    return cv2.imencode(".jpg", image, _JPEG)[1].tobytes()


def _places(names: Sequence[str], width: int, size: int) -> list[tuple[int, int]]:
    """Where each name begins in the key, which runs on to further lines."""
    places, margin = [], 6 * size
    x, y = margin, 16 * size
    for name in names:
        if x > margin and x + label_width(name, size) > width:
            x, y = margin, y + 16 * size
        places.append((x, y))
        x += label_width(name, size) + 3 * margin
    return places


def _colour(class_id: int) -> Colour:
    if class_id < len(PALETTE) - 1:  # Its last is too like its first.
        return PALETTE[class_id]
    blue, green, red = (round(255 * part) for part in colorsys.hsv_to_rgb(class_id * 0.618 % 1, 0.55, 1))
    return blue, green, red
