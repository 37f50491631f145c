"""What each pixel usually looks like, and how much it usually changes."""

import math

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.stacks.planes import Layer
from motewatch_edge.stacks.poses import Pose, aligned

SAMPLE_INTERVAL_S = 0.245  # Four a second, with room for rounded timestamps.
RESTLESSNESS_GAIN = 6
UNKNOWN = 255


class Memory:
    """Two running means over a few frames a second.

    `background` is the mean picture: a slow object stands out against it when half a second shows no change.
    `restlessness` is the mean change between samples: high in leaves and on water, where change means little.
    Until there are two samples it is UNKNOWN everywhere, which is how a model recognises a still picture.
    Both are replaced, never changed in place, so a stack can keep them.
    """

    def __init__(self, time_constant_s: float, luma: Image, time_s: float, pose: Pose) -> None:
        self._settle(luma, np.full_like(luma, UNKNOWN))
        self._time_constant_s = time_constant_s
        self._last, self._last_s, self._pose = luma, time_s, pose
        self._samples = 1
        self._means: tuple[Floats, Floats] | None = None

    def update(self, luma: Image, time_s: float, pose: Pose) -> None:
        elapsed_s = time_s - self._last_s
        if elapsed_s < SAMPLE_INTERVAL_S:
            return
        if self._means is None:
            self._means = self._last.astype(np.float32), np.zeros(luma.shape, np.float32)
        picture, change = self._means
        if pose is not self._pose:
            usual = np.full_like(change, change[::8, ::8].mean())
            picture = aligned(picture, self._pose, pose, luma.astype(np.float32))
            change = aligned(change, self._pose, pose, usual)
            self._means, self._last = (picture, change), aligned(self._last, self._pose, pose, luma)
        # A young memory is a plain mean, so that its first frame weighs no more than the others.
        weight = -math.expm1(-elapsed_s / self._time_constant_s)
        cv2.accumulateWeighted(cv2.absdiff(luma, self._last), change, max(weight, 1 / self._samples))
        self._samples += 1
        cv2.accumulateWeighted(luma, picture, max(weight, 1 / self._samples))
        self._settle(cv2.convertScaleAbs(picture), cv2.convertScaleAbs(change, alpha=RESTLESSNESS_GAIN))
        self._last, self._last_s, self._pose = luma, time_s, pose

    def layers(self, luma: Image) -> list[Layer]:
        """Both planes, for that frame. Where they do not reach, it is taken to be usual."""
        return [Layer(self.background, self._pose, luma), Layer(self.restlessness, self._pose, self._usual)]

    def _settle(self, background: Image, restlessness: Image) -> None:
        self.background, self.restlessness = background, restlessness
        self._usual = np.broadcast_to(np.uint8(restlessness[::16, ::16].mean()), restlessness.shape)
