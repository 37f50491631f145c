"""Where a camera pointed, and how to see a picture from there."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Pose:
    """Frames of a camera that has not moved share one, so `is` tells that there is nothing to align."""

    homography: Floats = field(default_factory=lambda: np.eye(3))
    """From the frame's pixels to a plane that stays fixed to the scene."""
    fixtures_xy: Ints = field(default_factory=lambda: np.zeros((0, 2), int))
    """The pixels that move with the camera."""

    def to(self, other: Pose) -> Floats:
        """The homography from where things were in this frame to where they are in the other."""
        homography: Floats = np.linalg.solve(other.homography, self.homography)
        return homography


AT_REST = Pose()


def carried(points_xy: Floats | Ints, homography: Floats) -> Floats:
    projected: Floats = points_xy @ homography[:, :2].T + homography[:, 2]
    return projected[:, :2] / projected[:, 2:]


def warped[Plane: (Image, Floats)](plane: Plane, homography: Floats, unseen: Plane) -> Plane:
    """What was out of view is taken from `unseen`."""
    out = unseen.copy()
    cv2.warpPerspective(plane, homography, plane.shape[::-1], out, borderMode=cv2.BORDER_TRANSPARENT)
    return out


def aligned[Plane: (Image, Floats)](plane: Plane, old: Pose, new: Pose, unseen: Plane) -> Plane:
    """As it would have looked from the new pose. What fixtures hide from either pose is taken from `unseen` too."""
    if old is new:
        return plane
    out = warped(plane, homography := old.to(new), unseen)
    hidden_xy = np.vstack([new.fixtures_xy, np.rint(carried(new.fixtures_xy, homography)).astype(int)])
    x, y = hidden_xy.clip(0, np.subtract(plane.shape[::-1], 1)).T
    out[y, x] = unseen[y, x]
    return out
