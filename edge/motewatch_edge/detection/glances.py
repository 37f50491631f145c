"""Runs a model on a few small windows of a stack, laid in one strip, in place of the whole frame."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from motewatch_edge.arrays import Floats
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.planes import within
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.video.frame import Frame

REACH_PX = 24
"""How far from a place, along either axis, a glance finds things. The rest of its window is context."""

_WINDOW_PX = 96
_GRID_PX = 16  # The network's coarsest stride: on it, a window gives what the whole frame would.
_SAME_PX = 3


def most_glances(stack: Stack) -> int:
    """With more, the whole frame would cost little more. None at all in a frame smaller than a window."""
    width, height = stack.frame.size_wh
    return height * width // _WINDOW_PX**2 // 3 if min(height, width) >= _WINDOW_PX else 0


def glance(model: Model, stack: Stack, places_xy: Floats) -> Detections:
    """What is near these places, best first."""
    if not len(places_xy):
        return Detections.joined([])
    size_wh = np.array(stack.frame.size_wh)
    slack_wh = size_wh + -size_wh % model.metadata.stack.size_multiple - _WINDOW_PX
    corner_xy = (np.rint((places_xy - _WINDOW_PX / 2) / _GRID_PX) * _GRID_PX).clip(0, slack_wh).astype(int)
    windows = [np.s_[top : top + _WINDOW_PX, left : left + _WINDOW_PX] for left, top in corner_xy.tolist()]
    strips = tuple(map(np.concatenate, zip(*(within(stack.planes, window) for window in windows), strict=True)))
    found = model.detect(replace(stack, frame=Frame.from_array(strips[0], stack.frame.time_s), planes=strips))
    window = np.minimum(found.centre_xy[:, 1] // _WINDOW_PX, len(windows) - 1).astype(int)
    shift_xy = corner_xy[window] - window[:, None] * (0, _WINDOW_PX)
    found = replace(found, xyxy=(found.xyxy + np.tile(shift_xy, 2)).clip(0, stack.frame.size_wh * 2))
    near = (np.abs(found.centre_xy - places_xy[window]) <= REACH_PX) & (found.size_wh > 0.1)
    found = found[np.flatnonzero(near.all(axis=1))]
    # Windows may overlap.
    return found[np.flatnonzero(~np.tril(cdist(found.centre_xy, found.centre_xy) < _SAME_PX, -1).any(axis=1))]
