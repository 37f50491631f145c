"""Corners spread over one frame, to be found again in later ones."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motewatch_edge.arrays import Floats, Image, Mask
from motewatch_edge.stacks.poses import warped

FEWEST = 10
"""With fewer, one object could pass for the whole scene."""

_COLUMNS, _ROWS, _MOST = 16, 8, 64
_SMALL_PX = 320
_PATCH_PX = 24
_LEAST_STRENGTH, _LEAST_SHARE = 0.3, 0.03
_MOST_MISMATCH, _MOST_STEP_PX = 0.6, 4
_MISFIT_LEVELS = 12


class Landmarks:
    """The best corner in each of the best cells of a grid."""

    def __init__(self, luma: Image) -> None:
        self._shrink = max(round(max(luma.shape) / _SMALL_PX), 1)
        self._small = self.shrunk(luma)
        self.xy = self._corners()
        self._patches = _patches(luma, self.xy) if len(self.xy) else np.zeros((0, 1, 1), np.uint8)
        self._contrast = np.abs(self._patches - 128.0).mean(axis=(1, 2))

    def refine(self, luma: Image, guess_xy: Floats, which: slice = slice(None)) -> tuple[Floats, Mask]:
        """Where each lies in this frame, and whether it was found. The guesses must be good to about 3 px.

        The patches are compared side by side in one strip, so the cost does not grow with the frame.
        """
        centre_xy = np.rint(guess_xy[which]).clip(_PATCH_PX // 2, np.subtract(luma.shape[::-1], _PATCH_PX // 2))
        old, new = (some.reshape(-1, _PATCH_PX) for some in (self._patches[which], _patches(luma, centre_xy)))
        middle_xy = np.arange(len(centre_xy))[:, None] * (0.0, _PATCH_PX) + _PATCH_PX // 2
        found_xy, found, mismatch = _flow(old, new, middle_xy, middle_xy, levels=0)
        step_xy = found_xy - middle_xy
        alike = mismatch < _MOST_MISMATCH * self._contrast[which]
        return centre_xy + step_xy, found & alike & (np.abs(step_xy).max(axis=1) < _MOST_STEP_PX)

    def search(self, small: Image, guess_xy: Floats) -> tuple[Floats, Mask]:
        """The same, roughly, in a shrunk frame, from guesses that may be out by a tenth of its width."""
        start_xy, guess_xy = ((xy + 0.5) / self._shrink - 0.5 for xy in (self.xy, guess_xy))
        found_xy, found, _ = _flow(self._small, small, start_xy, guess_xy, levels=3)
        return (found_xy + 0.5) * self._shrink - 0.5, found

    def misfits(self, small: Image, homography: Floats) -> Mask:
        """The pixels of a shrunk frame that differ from the landmarks' own frame, had the camera moved so."""
        offset = (self._shrink - 1) / 2
        enlarging = np.array([[self._shrink, 0, offset], [0, self._shrink, offset], [0, 0, 1]])
        expected = warped(self._small, np.linalg.solve(enlarging, homography @ enlarging), small)
        return np.greater(cv2.absdiff(expected, small), _MISFIT_LEVELS)

    def shrunk(self, luma: Image) -> Image:
        height, width = (max(side // self._shrink, 1) for side in luma.shape)
        whole_blocks = luma[: height * self._shrink, : width * self._shrink]
        return _smooth(cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA))

    def _corners(self) -> Floats:
        margin = -(-_PATCH_PX // 2 // self._shrink)
        height, width = (side - 2 * margin for side in self._small.shape)
        high, wide = height // _ROWS, width // _COLUMNS
        if min(high, wide) < 1:
            return np.zeros((0, 2))
        top = margin + height % _ROWS  # Spare rows go at the top, which is more often empty sky.
        # The weaker of the two slopes, in squared grey levels a pixel.
        strength = cv2.cornerMinEigenVal(self._small, 7)[top:, margin:] * (255 / 2) ** 2
        grid = strength[: high * _ROWS, : wide * _COLUMNS].reshape(_ROWS, high, _COLUMNS, wide).swapaxes(1, 2)
        cells = grid.reshape(_ROWS * _COLUMNS, -1)
        order = np.argsort(-(best := cells.max(axis=1)), kind="stable")[:_MOST]
        order = order[best[order] >= max(_LEAST_STRENGTH, _LEAST_SHARE * best[order[FEWEST]])]
        (row, column), (y, x) = np.divmod(order, _COLUMNS), np.divmod(cells[order].argmax(axis=1), wide)
        xy: Floats = np.column_stack([margin + column * wide + x, top + row * high + y]) * float(self._shrink)
        return xy


def _patches(luma: Image, centre_xy: Floats) -> Image:
    """Each with a mean of 128, so that a change of exposure does not look like movement."""
    left, top = centre_xy.astype(int).T - _PATCH_PX // 2
    strip = sliding_window_view(luma, (_PATCH_PX, _PATCH_PX))[top, left].reshape(-1, _PATCH_PX)
    patches = _smooth(strip.astype(np.float32)).reshape(-1, _PATCH_PX, _PATCH_PX)
    levelled: Image = (patches + (128.5 - patches.mean(axis=(1, 2), keepdims=True))).clip(0, 255).astype(np.uint8)
    return levelled


def _smooth[Plane: (Image, Floats)](picture: Plane) -> Plane:
    """A thermal sensor's own pattern is sharper than any scene, and never moves."""
    return cv2.GaussianBlur(picture, (5, 5), 0)


def _flow(old: Image, new: Image, start_xy: Floats, guess_xy: Floats, levels: int) -> tuple[Floats, Mask, Floats]:
    """Lucas-Kanade: where each point went, whether it was found, and the mean difference round it."""
    found_xy, found, mismatch = cv2.calcOpticalFlowPyrLK(
        old,
        new,
        start_xy.astype(np.float32),
        guess_xy.astype(np.float32),
        winSize=(16, 16),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found_xy, found[:, 0] > 0, mismatch[:, 0]
