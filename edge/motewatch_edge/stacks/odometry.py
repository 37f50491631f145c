"""Follows a camera's own movement from its pictures."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image, Mask
from motewatch_edge.stacks.fixtures import Fixtures
from motewatch_edge.stacks.landmarks import FEWEST, Landmarks
from motewatch_edge.stacks.poses import AT_REST, Pose, carried

_AT_REST_PX, _AT_REST_SHARE = 0.6, 0.2
_BANDS = 8
_CREEP = 0.002  # Widths a second. So slow a drift is cloud, or does no harm.
_GLANCE = slice(None, None, 6)  # These few settle most frames of a camera at rest.
_SETTLE_S = 1.0  # For this long after a move, even the least shift is followed.
_RENEW_S = 3.0
_LEAP = 0.005  # Of the width.
_FIT_PX, _ALIKE = 0.7, 0.7
_MOST_CONDITION = 1e11
_BROKEN, _SLACK = 0.15, 0.01


@dataclass
class _KeyFrame:
    luma: Image
    time_s: float
    pose: Pose
    homography: Floats = field(default_factory=lambda: np.eye(3))
    """From this frame to the latest one."""

    @cached_property
    def marks(self) -> Landmarks:
        """Found only when a second frame comes, which for a still it never does."""
        return Landmarks(self.luma)

    def plainly_stayed(self, luma: Image, expected_xy: Floats) -> bool:
        off_px = _off_px(expected_xy[_GLANCE], *self.marks.refine(luma, expected_xy, _GLANCE))
        return bool(np.mean(off_px < _AT_REST_PX) >= 0.5)

    def horizon_stayed(self, off_px: Floats) -> bool:
        """Under a wide sky, only a strip of ground stays. It spans the view, as no caption does."""
        return len(np.unique(self.marks.xy[off_px < _AT_REST_PX, 0] * _BANDS // self.luma.shape[1])) > _BANDS / 2

    def crept(self, off_px: Floats, time_s: float) -> bool:
        slow = (time_s - self.time_s) * _CREEP * max(self.luma.shape) > _AT_REST_PX
        return bool(slow and np.mean(off_px < 2 * _AT_REST_PX) >= 0.5)

    def only_part_moved(self, small: Image, homography: Floats) -> bool:
        """Something large and near may carry most landmarks, but following it would put the rest of the view out."""
        at_rest, moved = (self.marks.misfits(small, one) for one in (self.homography, homography))
        broken, mended = np.mean(moved & ~at_rest), np.mean(at_rest & ~moved)
        return bool(broken > _BROKEN * mended + _SLACK)


class Odometry:
    """In doubt, the camera is at rest: cloud, water and a passing lorry also carry many landmarks one way."""

    def __init__(self) -> None:
        self.pose, self.adrift = AT_REST, False
        """Once `adrift`, so many moves have added up that poses lose precision, and it is time to restart."""
        self.restart()

    def restart(self) -> None:
        """The next frame has nothing to do with the last."""
        self.pose, self.adrift = AT_REST if self.adrift else self.pose, False
        self._key: _KeyFrame | None = None
        self._moved_s, self._fixtures = -math.inf, Fixtures()

    def update(self, luma: Image, time_s: float) -> Pose:
        key = self._key
        if not key or not self._follow(key, luma, time_s) or time_s - key.time_s >= _RENEW_S:
            self._key = _KeyFrame(luma, time_s, self.pose)
        return self.pose

    def _follow(self, key: _KeyFrame, luma: Image, time_s: float) -> bool:
        """Whether the key frame still serves."""
        marks, moving = key.marks, time_s - self._moved_s < _SETTLE_S
        if len(marks.xy) < FEWEST:
            return True
        expected_xy = carried(marks.xy, key.homography)
        if not moving and key.plainly_stayed(luma, expected_xy):
            return True
        found_xy, good = marks.refine(luma, expected_xy)
        off_px = _off_px(expected_xy, found_xy, good)
        if np.mean(off_px < _AT_REST_PX) >= _AT_REST_SHARE:
            return not moving or self._move(key, luma, time_s, *_fitted(marks.xy, found_xy, good, _FIT_PX))
        if not moving and key.horizon_stayed(off_px):
            return True
        if not moving and key.crept(off_px, time_s):
            return False
        small, leap_px = marks.shrunk(luma), _LEAP * max(luma.shape)
        rough, _ = _fitted(marks.xy, *marks.search(small, expected_xy), leap_px)
        if rough is None:
            return False
        if not moving and key.only_part_moved(small, rough):
            return True
        fine, agreeing = _fitted(marks.xy, *marks.refine(luma, rough_xy := carried(marks.xy, rough)), _FIT_PX)
        # Waves get as far as a leap in time, but they leave the shore behind.
        left_behind = np.sum(off_px < 2 * _AT_REST_PX) > max(agreeing / 3, 2)
        leapt = np.median(np.hypot(*(rough_xy - expected_xy).T)) > leap_px and not left_behind
        # A camera moves every landmark alike. Cloud, leaves and ripples only do so roughly.
        if not (moving or leapt or agreeing >= _ALIKE * len(marks.xy)):
            return False
        self._moved_s = time_s
        # Blur defeats the finer search.
        return self._move(key, luma, time_s, rough if fine is None else fine, agreeing)

    def _move(self, key: _KeyFrame, luma: Image, time_s: float, homography: Floats | None, agreeing: int) -> bool:
        if homography is not None:
            key.homography = homography
            self.pose = Pose(key.pose.homography @ np.linalg.inv(homography), self._fixtures.xy)
            self.adrift = bool(np.linalg.cond(self.pose.homography) > _MOST_CONDITION)
            self._fixtures.update(luma, time_s, self.pose)
        return agreeing > 0.6 * len(key.marks.xy)


def _off_px(expected_xy: Floats, found_xy: Floats, good: Mask) -> Floats:
    off_px: Floats = np.where(good, np.hypot(*(found_xy - expected_xy).T), np.inf)
    return off_px


def _fitted(old_xy: Floats, new_xy: Floats, good: Mask, within_px: float) -> tuple[Floats | None, int]:
    """The homography that most landmarks agree on, and how many do."""
    fewest = max(FEWEST, 0.3 * len(good))
    if good.sum() < fewest:
        return None, 0
    old_xy, new_xy = old_xy[good], new_xy[good]
    similarity, agree = cv2.estimateAffinePartial2D(old_xy, new_xy, ransacReprojThreshold=within_px)
    best = (None, 0) if similarity is None else (np.vstack([similarity, [0, 0, 1]]), int(agree.sum()))
    # A wide lens needs all eight freedoms. Where four will do, the others would only follow the noise.
    if best[1] < 0.9 * len(old_xy):
        homography, agree = cv2.findHomography(old_xy, new_xy, cv2.RANSAC, within_px, maxIters=200)
        if homography is not None and agree.sum() >= max(1.15 * best[1], 2 * FEWEST):
            best = homography, int(agree.sum())
    return best if best[1] >= fewest and _plausible(best[0], old_xy) else (None, 0)


def _plausible(homography: Floats | None, points_xy: Floats) -> bool:
    """Landmarks in a row fit homographies that fold or flatten the rest of the picture."""
    if homography is None:
        return False
    stretch = np.linalg.svd(homography[:2, :2] / homography[2, 2], compute_uv=False)
    lean = np.abs(homography[2, :2] / homography[2, 2]).sum() * points_xy.max()
    return bool(stretch[0] < 1.5 and stretch[1] > 0.67 and lean < 0.3)
