"""Draws boxes, trails and magnified insets on a source's frames."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import NO_TRACK, Detections
from motewatch_edge.detection.geometry import bounds
from motewatch_edge.detection.judge import Result
from motewatch_edge.output.closeups import closeup, span_px
from motewatch_edge.output.drawing import PALETTE, Colour, boxes, clear_of, label, printable

_UNCONFIRMED = (210, 210, 210)
_TRAIL_S = 3.0
_INSETS = 3


class Overlay:
    def __init__(self, classes: Sequence[str] = ()) -> None:
        self._names = list(map(printable, classes)) if len(classes) > 1 else None
        self._trails: dict[int, deque[tuple[float, Floats]]] = {}

    def draw(self, result: Result) -> Image:
        clean, found = result.image, result.detections
        image = clean.copy()
        thickness = max(round(len(image) / 720), 1)
        self._extend_trails(result)
        for track_id, trail in self._trails.items():
            points = np.array([centre_xy * 16 for _, centre_xy in trail], np.int32)
            cv2.polylines(image, [points], False, _colour(track_id), thickness, cv2.LINE_AA, shift=4)
        # The box stands clear of the object, and the trail stops at the box.
        corners = clear_of(found, 3 + thickness)
        extents = bounds(corners).clip(0).astype(int).tolist()
        for left, top, right, bottom in extents:
            image[top:bottom, left:right] = clean[top:bottom, left:right]
        for own, (left, top, _, _), one in zip(corners, extents, found, strict=True):
            boxes(image, own[None], _colour(one.track_id), thickness)
            words = [str(one.track_id)] * (one.track_id != NO_TRACK) + (
                [self._names[one.class_id]] if self._names else []
            )
            if words:
                label(image, " ".join(words), (left, top - 3 * thickness), _colour(one.track_id), thickness)
        confirmed = found[found.track_id != NO_TRACK]
        # Oldest first, so that an object keeps its inset from frame to frame.
        _insets(image, clean, confirmed[np.argsort(confirmed.track_id)] if len(confirmed) else found[:1], thickness)
        return image

    def _extend_trails(self, result: Result) -> None:
        self._trails = {track_id: self._trails.get(track_id, deque()) for track_id in sorted(result.open_tracks)}
        for track_id, centre_xy in zip(result.detections.track_id.tolist(), result.detections.centre_xy, strict=True):
            if track_id in self._trails:
                self._trails[track_id].append((result.time_s, centre_xy))
        for trail in self._trails.values():
            while trail and trail[0][0] < result.time_s - _TRAIL_S:
                trail.popleft()


def _insets(image: Image, clean: Image, found: Detections, thickness: int) -> None:
    """Along the bottom edge, from the right, leaving out any place where an object is."""
    height, width = image.shape[:2]
    side = int(min(max(min(height, width) / 4, 80), min(height, width) / 2))
    corners = [np.array([left, height - side]) for left in range(width - side, -1, -max(side, 1))] if side >= 16 else []
    free = [xy for xy in corners if not (np.abs(found.centre_xy - xy - side / 2) < side / 2 + 4).all(axis=1).any()]
    for (left, top), centre_xy, size_wh, one in zip(
        free[:_INSETS], found.centre_xy, found.size_wh, found, strict=False
    ):
        span = span_px(size_wh)
        inset = closeup(clean, centre_xy, span, side)
        cv2.rectangle(inset, (0, 0), (side - 1, side - 1), _colour(one.track_id), 2 * thickness)
        name = "" if one.track_id == NO_TRACK else f"#{one.track_id}  "
        label(inset, f"{name}{one.score:.2f}", (4 * thickness, side - 5 * thickness), _colour(one.track_id), thickness)
        image[top : top + side, left : left + side] = inset


def _colour(track_id: int) -> Colour:
    return _UNCONFIRMED if track_id == NO_TRACK else PALETTE[(track_id - 1) % len(PALETTE)]
