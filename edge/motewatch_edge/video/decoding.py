"""From PyAV's frames to ours."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from motewatch_edge.arrays import Image
from motewatch_edge.video.frame import Frame

_PLANAR_8_BIT = {"yuv420p", "yuv422p", "yuv444p", "nv12"}
_FULL_RANGE = np.rint((np.arange(256) - 16) * 255 / 219).clip(0, 255).astype(np.uint8)


def to_frame(decoded: av.VideoFrame, time_s: float) -> Frame:
    """The frame as a player would show it: upright, with grey levels from 0 to 255."""

    def upright(image: Image) -> Image:
        return np.ascontiguousarray(np.rot90(image, round(decoded.rotation / 90)))

    return Frame(time_s, upright(_luma(decoded)), lambda: upright(decoded.to_ndarray(format="bgr24", threads=1)))


def _luma(decoded: av.VideoFrame) -> Image:
    if decoded.format.name not in _PLANAR_8_BIT or decoded.color_range == ColorRange.JPEG:
        return decoded.to_ndarray(format="gray", threads=1)
    # What nearly every camera sends. A table on the raw plane takes half the time of the general conversion.
    plane = decoded.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return cv2.LUT(rows[: decoded.height, : decoded.width], _FULL_RANGE)
