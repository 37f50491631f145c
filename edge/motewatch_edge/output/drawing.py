"""What rendered videos and pictures are drawn with."""

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.geometry import outline, turned, unturned

Colour = tuple[int, int, int]

PALETTE = [(0, 196, 255), (255, 110, 255), (90, 255, 90), (60, 90, 255), (255, 255, 60), (0, 255, 240)]

_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.4
_MOST_LETTERS = 40


def clear_of(found: Detections, gap_px: float) -> Floats:
    """The corners of boxes that stand this far from their objects, so as not to hide them."""
    more = gap_px * np.array([-1, -1, 1, 1])
    if found.corners is None:
        return np.rint(outline(found.xyxy + more)) + 0.5
    xyxy, degrees = unturned(found.corners)
    return turned(xyxy + more, degrees)


def boxes(image: Image, corners: Floats, colour: Colour, thickness: int) -> None:
    points = np.rint((corners - 0.5) * 16).astype(np.int32)
    cv2.polylines(image, list(points), True, colour, thickness, cv2.LINE_AA, shift=4)


def printable(name: str) -> str:
    """A class may be called anything."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _MOST_LETTERS else f"{name[: _MOST_LETTERS - 3]}..."


def label(image: Image, text: str, corner: tuple[int, int], colour: Colour, thickness: int) -> None:
    for shift, shade in ((1, (0, 0, 0)), (0, colour)):
        place = (corner[0] + shift, corner[1] + shift)
        cv2.putText(image, text, place, _FONT, _FONT_SCALE * thickness, shade, thickness, cv2.LINE_AA)


def label_width(text: str, thickness: int) -> int:
    return cv2.getTextSize(text, _FONT, _FONT_SCALE * thickness, thickness)[0][0]
