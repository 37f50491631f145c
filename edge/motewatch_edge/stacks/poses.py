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
    """What was out of view is taken from `unseen`, which also gives the size."""
    out = unseen.copy()
    cv2.warpPerspective(plane, homography, out.shape[::-1], out, borderMode=cv2.BORDER_TRANSPARENT)
    return out


def aligned[Plane: (Image, Floats)](
    plane: Plane, old: Pose, new: Pose, unseen: Plane, corner_xy: tuple[int, int] = (0, 0)
) -> Plane:
    """As it would have looked from the new pose. What fixtures hide from either pose is taken from `unseen` too.

    `unseen` may be a window with its corner at `corner_xy`, and then so is the result.
    """
    if old is new:
        return plane
    shift = np.array([[1, 0, -corner_xy[0]], [0, 1, -corner_xy[1]], [0, 0, 1]])
    out = warped(plane, homography := shift @ old.to(new), unseen)
    if len(new.fixtures_xy):
        hidden_xy = np.vstack([new.fixtures_xy - corner_xy, np.rint(carried(new.fixtures_xy, homography)).astype(int)])
        x, y = hidden_xy[((hidden_xy >= 0) & (hidden_xy < out.shape[::-1])).all(axis=1)].T
        out[y, x] = unseen[y, x]
    return out
