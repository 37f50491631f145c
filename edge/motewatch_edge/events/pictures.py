"""The pictures that go with events and previews."""

from collections.abc import Sequence

import cv2

from motewatch_edge.arrays import Image

CONTEXT_PX = 960
PREVIEW_PX = 480
CROP_PX = 128
CROP_INTERVAL_S = 0.1


def jpeg(image: Image, longest_px: int | None = None, quality: int = 70) -> bytes:
    height, width = image.shape[:2]
    if longest_px and (scale := longest_px / max(height, width)) < 1:
        size_wh = (max(round(width * scale), 1), max(round(height * scale), 1))
        image = cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def animation(crops: Sequence[Image]) -> bytes:
    """A WebP that loops."""
    frames = cv2.Animation()
    frames.frames, frames.durations = list(crops), [round(1000 * CROP_INTERVAL_S)] * len(crops)
    return cv2.imencodeanimation(".webp", frames, [cv2.IMWRITE_WEBP_QUALITY, 80])[1].tobytes()
