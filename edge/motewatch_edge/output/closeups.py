"""Enlargements, since a 3 px object is otherwise invisible."""

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image


def span_px(size_wh: Floats) -> int:
    """How much of the picture a close-up of such an object shows."""
    return max(32, int(2.5 * size_wh.max()))


def closeup(image: Image, centre_xy: Floats, span: int, side_px: int) -> Image:
    """The square of `span` pixels round a point, enlarged. Near an edge it slides to stay within the picture."""
    height, width = image.shape[:2]
    span = min(span, height, width)
    left, top = np.rint(centre_xy - span / 2).clip(0, (width - span, height - span)).astype(int)
    window = image[top : top + span, left : left + span]
    return cv2.resize(window, (side_px, side_px), interpolation=cv2.INTER_CUBIC if side_px > span else cv2.INTER_AREA)
