"""What moves with the camera: a caption, a dead pixel, dirt on the lens. Against the scene, it would seem to fly."""

import math

import cv2
import numpy as np

from motewatch_edge.arrays import Image, Ints
from motewatch_edge.stacks.poses import Pose, warped

_INTERVAL_S = 0.15
_SAME_LEVELS, _OTHER_LEVELS = 8, 16
_PROOFS = 4
_MARGIN = np.ones((5, 5), np.uint8)
_MOST_SHARE = 0.1


class Fixtures:
    """A pixel is one once it has kept its level through several moves that should have changed it.

    An object that the camera follows is never held that steadily.
    """

    def __init__(self) -> None:
        self.xy: Ints = np.zeros((0, 2), int)
        self._last: tuple[Image, Pose, Image] | None = None
        """A frame, its pose, and how many proofs each pixel had by then."""
        self._last_s = -math.inf

    def update(self, luma: Image, time_s: float, pose: Pose) -> None:
        if time_s - self._last_s < _INTERVAL_S:
            return
        before, old_pose, proofs = self._last or (luma, pose, np.zeros_like(luma))
        against_scene = cv2.absdiff(warped(before, old_pose.to(pose), luma), luma)
        steady = cv2.absdiff(before, luma) < _SAME_LEVELS + against_scene // 4
        proofs = cv2.add(proofs, (against_scene > _OTHER_LEVELS).view(np.uint8)) * steady
        self._last, self._last_s = (luma, pose, proofs), time_s
        covered = cv2.dilate((proofs >= _PROOFS).view(np.uint8), _MARGIN)
        usable = 0 < cv2.countNonZero(covered) <= _MOST_SHARE * covered.size
        self.xy = cv2.findNonZero(covered).reshape(-1, 2).astype(int) if usable else self.xy[:0]
