"""Keeps sight of a tracked object that has stopped, after the model's memory has taken it for scenery."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.stacks.planes import Window, within
from motewatch_edge.stacks.stacker import Stack

LONGEST_STOP_S = 120.0

_GHOST_S = 15.0
_SEARCH_PX = 3
_LIKENESS = 0.3  # Of the squared difference between the object and the empty place.
_LEAST_CONTRAST = 3.0


@dataclass
class _Portrait:
    found: Detections
    """Its one detection."""
    look: Floats
    empty: Floats
    """The same place in the background, when that did not show the object yet."""
    place: Window
    offset_xy: Floats
    """From the detection's centre to the corner of `look`."""
    difference: float
    """Between `look` and `empty`, squared: the most that it has been."""
    seen_s: float
    held_s: float = 0
    """When it last stood in for the model."""

    def resembles(self, patch: Image | Floats, model: Floats) -> bool:
        return bool(np.square(_levelled(patch) - model).sum() < _LIKENESS * self.difference)


class Vigil:
    """Remembers how each halted track looks, and stands in for the model while the picture there stays the same."""

    def __init__(self) -> None:
        self._portraits: dict[int, _Portrait] = {}

    def remember(self, sure: Detections, stack: Stack) -> None:
        """`sure` are the model's own detections of halted tracks."""
        time_s = stack.frame.time_s
        for row, track_id in enumerate(sure.track_id.tolist()):
            one, old = sure[row : row + 1], self._portraits.get(track_id)
            corner_xy = np.maximum(one.xyxy[0, :2].astype(int) - 1, 0)
            right, bottom = np.minimum(one.xyxy[0, 2:].astype(int) + 2, stack.frame.size_wh)
            box = np.s_[corner_xy[1] : bottom, corner_xy[0] : right]
            look, empty = _levelled(stack.frame.luma[box]), _levelled(within(stack.planes, box)[-2])
            difference = float(np.square(look - empty).sum())
            # Where an object has left, it is the background that shows it.
            plain = difference > look.size * _LEAST_CONTRAST**2 and look.std() > 0.7 * empty.std()
            if plain and (not old or difference > 0.6 * old.difference):
                most = max(difference, old.difference if old else 0)
                self._portraits[track_id] = _Portrait(one, look, empty, box, corner_xy - one.centre_xy[0], most, time_s)
            elif old:
                old.seen_s = time_s

    def added(
        self, found: Detections, halted: dict[int, Floats], now: Image, time_s: float, least: float
    ) -> Detections:
        """With a detection for each halted track that is still in its place, and that nothing scores `least` on.

        Without those in a place that has been left, where the background goes on showing the object for a while.
        """
        for track_id, portrait in list(self._portraits.items()):
            reach_wh = np.maximum(portrait.found.size_wh / 2, 2 * _SEARCH_PX)
            if time_s - max(portrait.held_s, portrait.seen_s) > _GHOST_S or time_s - portrait.seen_s > LONGEST_STOP_S:
                del self._portraits[track_id]
            elif portrait.held_s and portrait.resembles(now[portrait.place], portrait.empty):
                away = (np.abs(found.centre_xy - portrait.found.centre_xy) > 0.6 * reach_wh).any(axis=1)
                found = found[away | (found.score >= (1 + least) / 2)]
            elif track_id in halted:
                near = (np.abs(found.centre_xy - halted[track_id]) <= reach_wh).all(axis=1)
                if not (found.score[near] >= least).any() and (same := _again(portrait, halted[track_id], now)):
                    found = Detections.joined([replace(same, score=np.array([least])), found[~near]])
                    portrait.held_s = time_s
        return found


def _levelled(patch: Image | Floats) -> Floats:
    levelled: Floats = patch.astype(np.float32) - np.float32(patch.mean())
    return levelled


def _again(portrait: _Portrait, centre_xy: Floats, now: Image) -> Detections | None:
    (height, width), search_px = portrait.look.shape, _SEARCH_PX + len(portrait.look) // 16
    left, top = np.maximum(np.rint(centre_xy + portrait.offset_xy).astype(int) - search_px, 0)
    around = now[top : top + height + 2 * search_px, left : left + width + 2 * search_px].astype(np.float32)
    if len(around) < height or around.shape[1] < width:
        return None
    *_, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(around, portrait.look, cv2.TM_CCOEFF_NORMED))
    if not portrait.resembles(around[y : y + height, x : x + width], portrait.look):
        return None
    shift_xy = (left + x, top + y) - portrait.offset_xy - portrait.found.centre_xy[0]
    return replace(portrait.found, xyxy=portrait.found.xyxy + np.tile(shift_xy, 2))
