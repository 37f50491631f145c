"""H.264 in MP4, as browsers play it."""

from fractions import Fraction
from pathlib import Path
from typing import IO, Self

import av
import cv2

from motewatch_edge.arrays import Image

_TICKS_PER_S = 90_000


class VideoWriter:
    """The first picture sets the size. Later ones of another size are scaled to it."""

    def __init__(self, target: Path | IO[bytes], fps: float, x264: dict[str, str] | None = None) -> None:
        if isinstance(target, Path):
            self._container = av.open(f"file:{target}", "w", format="mp4", options={"movflags": "+faststart"})
        else:
            self._container = av.open(target, "w", format="mp4")
        options = x264 or {"crf": "20", "preset": "veryfast"}
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=options)
        self._codec = self._stream.codec_context
        self._codec.time_base, self._codec.pix_fmt = Fraction(1, _TICKS_PER_S), "yuv420p"
        self._last_tick = -1

    def write(self, image: Image, time_s: float) -> None:
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # 4:2:0 colour needs even sides.
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._last_tick < 0:
            self._codec.height, self._codec.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, format="gray" if image.ndim == 2 else "bgr24")
        frame = frame.reformat(self._codec.width, self._codec.height, "yuv420p", dst_color_range="MPEG", threads=1)
        frame.pts = self._last_tick = max(round(time_s * _TICKS_PER_S), self._last_tick + 1)
        frame.time_base = Fraction(1, _TICKS_PER_S)
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._last_tick >= 0:
                self._container.mux(self._stream.encode(None))
