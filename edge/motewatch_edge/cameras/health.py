"""Whether a camera that sends frames is still seeing anything."""

import math
import zlib
from collections import deque

import cv2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.video.frame import Frame

FROZEN_S = 20.0  # Longer than the key-frame interval, within which an encoder repeats a calm view exactly.
COVERED_S = 5.0

_LOOK_INTERVAL_S = 0.5
_USUAL_S = 300.0
_BLANK_LEVELS = (1.0, 4.0)  # A spread of grey under the first is always blank, and over the second never.


class PictureHealth:
    def __init__(self) -> None:
        self._sample: Image = np.empty(0, np.uint8)
        self._looked_s = self._changed_s = self._detailed_s = -math.inf
        self._usual_detail = 0.0
        self._checksums: deque[int] = deque(maxlen=64)

    def see(self, frame: Frame) -> str:
        """ok, frozen or covered."""
        now_s = frame.time_s
        if now_s - self._looked_s >= _LOOK_INTERVAL_S:
            if self._looked_s == -math.inf:
                self._detailed_s = now_s
            sample = frame.luma[::2, ::2].copy()
            if self._has_changed(sample):
                self._changed_s = now_s
            # Averaged first, so that the noise of a sensor in the dark does not pass for detail.
            detail = float(cv2.resize(sample, (32, 18), interpolation=cv2.INTER_AREA).std())
            # Dusk fades slowly, and takes the usual level down with it.
            if detail > np.clip(self._usual_detail / 6, *_BLANK_LEVELS):
                self._detailed_s = now_s
                self._usual_detail += (detail - self._usual_detail) * (
                    _LOOK_INTERVAL_S / _USUAL_S if self._usual_detail else 1
                )
            self._sample, self._looked_s = sample, now_s
        if self._looked_s - self._detailed_s >= COVERED_S:
            return "covered"
        return "frozen" if self._looked_s - self._changed_s >= FROZEN_S else "ok"

    def _has_changed(self, sample: Image) -> bool:
        """An encoder that is fed one picture still sharpens it after each key frame, but in the same way each time."""
        checksum = zlib.crc32(sample.data)
        repeated = checksum in self._checksums
        self._checksums.append(checksum)
        return sample.shape != self._sample.shape or cv2.norm(sample, self._sample, cv2.NORM_INF) > (
            32 if repeated else 2
        )
