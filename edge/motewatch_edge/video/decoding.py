"""From PyAV's frames to ours."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from motewatch_edge.arrays import Image
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.levels import Levels

_PLANAR_8_BIT = {"yuv420p", "yuv422p", "yuv444p", "nv12"}
_BLACK, _GAIN = 16, 255 / 219


class Converter:
    """Gives one source's frames as a player would show them: upright, with grey levels from 0 to 255."""

    def __init__(self) -> None:
        self._levels = Levels()

    def __call__(self, decoded: av.VideoFrame, time_s: float) -> Frame:
        def upright(image: Image) -> Image:
            return np.ascontiguousarray(np.rot90(image, round(decoded.rotation / 90)))

        pixels = decoded.format
        if pixels.name in _PLANAR_8_BIT and decoded.color_range != ColorRange.JPEG:
            # What nearly every camera sends. Scaling the raw plane takes a third of the general conversion's time.
            plane = decoded.planes[0]
            raw = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            luma = cv2.addWeighted(raw, _GAIN, raw, 0, -_BLACK * _GAIN)
        elif (bits := pixels.components[0].bits) > 10 or (bits > 8 and len(pixels.components) == 1):
            counts = np.asarray(decoded.to_ndarray(format="gray16le", threads=1), np.uint16) >> max(16 - bits, 0)
            return Frame.from_array(upright(self._levels.to_8_bit(counts)), time_s)
        elif bits > 8:
            # Going straight to 8 bits would dither, which is noise.
            luma = cv2.convertScaleAbs(decoded.to_ndarray(format="gray16le", threads=1), alpha=1 / 257)
        else:
            luma = decoded.to_ndarray(format="gray", threads=1)
        return Frame(time_s, upright(luma), lambda: upright(decoded.to_ndarray(format="bgr24", threads=1)))
