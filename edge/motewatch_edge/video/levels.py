"""From more than 8 bits to 8."""

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image

_SETTLE = 0.02


class Levels:
    """A thermal camera's signal fills a narrow band of its 16 bits, so that band is stretched over all 8.

    The band is held while the scene stays about within it, and otherwise follows slowly: a stretch that changed with
    every frame would look like motion everywhere.
    """

    def __init__(self) -> None:
        self._band: Floats | None = None

    def to_8_bit(self, deep: Floats) -> Image:
        step = max(len(deep) // 128, 1)
        low, high = np.nan_to_num(np.nanpercentile(deep[::step, ::step], [0.1, 99.9]))
        # Head room for a small hot object, and no more than one grey level for each count of the sensor.
        reach = max(0.55 * (high - low), 127.5 if deep.dtype.kind in "ui" else 1e-6)
        wanted = (low + high) / 2 + np.array([-reach, reach])
        band = wanted if self._band is None else self._band
        drift = np.abs(wanted - band).max() / (band[1] - band[0])
        self._band = band = wanted if drift > 0.45 else band + _SETTLE * (drift > 0.1) * (wanted - band)
        gain = 255 / (band[1] - band[0])
        return cv2.addWeighted(deep, gain, deep, 0, -band[0] * gain, dtype=cv2.CV_8U)
