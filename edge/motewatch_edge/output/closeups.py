"""Enlargements, since a 3 px object is otherwise invisible."""

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image


def span_px(size_wh: Floats) -> int:
    """How much of the picture a close-up of such an object shows."""
    return max(32, int(2.5 * size_wh.max()))


def closeup(image: Image, centre_xy: Floats, span: int, side_px: int) -> Image:
    """The square of `span` pixels round a point, enlarged. Past an edge, the edge repeats."""
    x, y = np.rint(centre_xy - span / 2) + (span - 1) / 2  # On whole pixels, so that nothing is blurred.
    window = cv2.getRectSubPix(image, (span, span), (x, y))
    return cv2.resize(window, (side_px, side_px), interpolation=cv2.INTER_CUBIC if side_px > span else cv2.INTER_AREA)
