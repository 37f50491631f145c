"""Finds large, near objects whole, by showing the same model its stack at a quarter of the size, and so on."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from motewatch_edge.arrays import Image, Mask
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.video.frame import Frame

LARGE_PX = 30
"""Anything smaller is left to the level before."""

_STEP = 4
_LEAST_SIDE_PX = 40
_LEAST_CHANGE = 4.0  # Grey levels. Shrunken, a puff of cloud looks like a hovering drone, but it hardly changes.
_EXPLAINED, _SURE_PX = 0.25, 14


def with_large(model: Model, stack: Stack, found: Detections) -> Detections:
    """Adds the large objects to what was found at full size, in place of their parts. Best first."""
    planes, size_wh, scale = stack.planes, np.array(stack.frame.size_wh), 1
    threshold = model.metadata.threshold
    while size_wh.max() >= _STEP * _LEAST_SIDE_PX and size_wh.min() >= _STEP**2:
        planes, size_wh, scale = tuple(map(_shrunk, planes)), size_wh // _STEP, scale * _STEP
        frame = Frame.from_array(planes[0][: size_wh[1], : size_wh[0]], stack.frame.time_s)
        large = model.detect(replace(stack, frame=frame, planes=planes), threshold / 4)
        large = large[large.size_wh.max(axis=1) >= LARGE_PX / _STEP]
        if len(large := large[_changing(large, planes[: len(model.metadata.stack.offsets_s)])]):
            found = _merged(found, replace(large, xyxy=large.xyxy * scale), threshold, _SURE_PX * scale)
    return found


def _shrunk(plane: Image) -> Image:
    for _ in range(2):  # OpenCV halves several times as fast as it quarters.
        plane = cv2.resize(plane[: len(plane) & ~1, : plane.shape[1] & ~1], None, None, 0.5, 0.5, cv2.INTER_AREA)
    return plane


def _changing(found: Detections, frames: Sequence[Image]) -> Mask:
    boxes = (np.s_[top : bottom + 1, left : right + 1] for left, top, right, bottom in found.xyxy.astype(int).tolist())
    change = [np.median([cv2.absdiff(frames[0][box], other[box]).mean() for other in frames[1:]]) for box in boxes]
    return np.array(change) >= _LEAST_CHANGE


def _merged(small: Detections, large: Detections, threshold: float, sure_px: float) -> Detections:
    """Up to `sure_px`, a box gives way to good, smaller ones that fill much of it: a group, or the same object.

    What lies in a larger box keeps a score too low to start an event, since it may be a crowd after all.
    """
    inside = (np.abs(large.centre_xy[:, None] - small.centre_xy) <= 0.6 * large.size_wh[:, None] + 4).all(axis=2)
    filled = inside @ (small.size_wh.prod(axis=1) * (small.score >= threshold))
    kept = filled < _EXPLAINED * large.size_wh.prod(axis=1)
    kept |= (large.size_wh.max(axis=1) > sure_px) & (large.score >= threshold)
    parts = inside[kept & (large.score >= threshold / 2)].any(axis=0)
    small = replace(small, score=np.where(parts, small.score * threshold / 3, small.score))
    found = Detections.joined([large[kept], small])
    return found[np.argsort(-found.score, kind="stable")]
