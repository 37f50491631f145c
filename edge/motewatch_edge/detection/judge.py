"""From one camera's stacks to what is reported for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from motewatch_edge.arrays import Image
from motewatch_edge.detection.detections import NO_TRACK, Detections
from motewatch_edge.detection.glances import REACH_PX, glance, most_glances
from motewatch_edge.detection.large import LARGE_PX, with_large
from motewatch_edge.detection.model import Model
from motewatch_edge.detection.vigil import Vigil
from motewatch_edge.stacks.poses import AT_REST
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.tracking.tracker import Expected, Tracker
from motewatch_edge.video.frame import Frame

SCAN_S, MAX_SCAN_S = 0.2, 1

_EARLY = 0.9  # Timestamps jitter, and a scan that is a moment early is better than one a frame late.
_HURRIED = 2.5  # Times `scan_s`.
_FAINT_GLANCES = 4
_SHOWN_SHARE = {False: 0.5, True: 0.8}  # Of the threshold. With a memory, a model is sure of nearly all that is real.
_NOTHING = Detections.from_rows(np.empty(0))


@dataclass(frozen=True, slots=True)
class Result:
    """What was found in one frame."""

    index: int
    """The frame's place in its source, from 0."""
    detections: Detections
    open_tracks: Mapping[int, tuple[float, float, float]]
    """The time, x and y at which each confirmed track began, by id, until it ends. This frame need not show it."""
    candidates: Detections = field(repr=False)
    """Everything that the model scored, however low."""
    frame: Frame = field(repr=False)

    @property
    def time_s(self) -> float:
        return self.frame.time_s

    @property
    def path(self) -> Path | None:
        """The picture's file. None for a frame of video."""
        return self.frame.path

    @property
    def image(self) -> Image:
        """The picture, in BGR."""
        return self.frame.bgr()


class Judge:
    """Runs a model and the tracker. The model may change from one stack to the next, and tracks carry on.

    A model with a long memory scans the whole frame once in `scan_s`, and between scans it only glances at tracks.
    It also looks for large objects, and keeps sight of those that stop.
    """

    def __init__(self, conf: float | None = None, scan_s: float = SCAN_S) -> None:
        self.scanned = False
        """Whether the model saw the whole of the last frame."""
        self._conf, self._scan_s = conf, scan_s
        self._tracker, self._vigil = Tracker(), Vigil()
        self._take = 0
        self._index = -1
        self._pose = AT_REST
        self._scanned_s = self._surveyed_s = -math.inf
        self._may_rescan = False

    def __call__(self, model: Model, stack: Stack, hurried: bool = False) -> Result:
        """If `hurried`, a scan may be put off. That delays what is new, where a skipped frame would lose everything."""
        return self.weigh(self.detect(model, stack, hurried), stack, model.metadata.threshold)

    def detect(self, model: Model, stack: Stack, hurried: bool = False) -> Detections:
        self._turn_to(stack)
        self.scanned = not stack.frame.damaged
        if stack.frame.damaged:
            return _NOTHING
        if stack.still or not stack.remembers:
            return model.detect(stack)
        time_s, interval_s = stack.frame.time_s, _EARLY * min(self._scan_s * _HURRIED**hurried, MAX_SCAN_S)
        due = time_s - self._scanned_s >= interval_s
        expected = self._tracker.expected(time_s, model.metadata.threshold)
        found = None if due else self._glanced(model, stack, expected)
        self.scanned = found is None
        if found is None:
            self._may_rescan, self._scanned_s = due, time_s if due else self._scanned_s
            found = model.detect(stack)
        # What is large stays in view for long, so until there is one, every second scan will do.
        following = (expected.size_px[: expected.likely] >= LARGE_PX).any()
        if following or (due and time_s - self._surveyed_s >= 2 * interval_s):
            self._surveyed_s, found = time_s, with_large(model, stack, found)
        return found

    def weigh(self, found: Detections, stack: Stack, threshold: float) -> Result:
        """The tracker's part alone, so that one run of a model can be tried at several thresholds."""
        self._turn_to(stack)
        if stack.still:
            # Looks alone may be reported, but they are no evidence that anything moves.
            self._tracker.update(_NOTHING, stack.frame.time_s, threshold)
            shown = found.score >= threshold
        else:
            found = self._tracked(found, stack, threshold)
            shown = (found.track_id != NO_TRACK) & (found.score >= threshold * _SHOWN_SHARE[stack.remembers])
        self._index = self._index + 1 if stack.frame.index is None else stack.frame.index
        detections = found[shown if self._conf is None else found.score >= self._conf]
        return Result(self._index, detections, self._tracker.confirmed(), found, stack.frame)

    def _tracked(self, found: Detections, stack: Stack, threshold: float) -> Detections:
        time_s = stack.frame.time_s
        if not stack.remembers:
            return self._tracker.update(found, time_s, threshold)
        halted = self._tracker.halted()
        found = self._vigil.added(found, halted, stack.frame.luma, time_s, threshold)
        tracked = self._tracker.update(found, time_s, threshold, wary=True)
        if halted:
            own = (found.score > threshold / 2) & (found.score != threshold)  # Its stand-ins score just that.
            self._vigil.remember(tracked[own & np.isin(tracked.track_id, list(halted))], stack)
        return tracked

    def _turn_to(self, stack: Stack) -> None:
        if stack.take != self._take:
            self._take, self._scanned_s, self._surveyed_s = stack.take, -math.inf, -math.inf
            self._vigil = Vigil()
            self._tracker.restart(stack.frame.size_wh)
        elif stack.pose is not self._pose:
            self._tracker.follow_camera(self._pose.to(stack.pose))
        self._pose = stack.pose

    def _glanced(self, model: Model, stack: Stack, expected: Expected) -> Detections | None:
        """None if glances will not do: there is too much to follow, or something new was too fast for them.

        The second happens at most once between two scans, or noise could have every frame scanned.
        """
        threshold, most = model.metadata.threshold, most_glances(stack)
        if expected.likely >= most:
            return None
        found = glance(model, stack, expected.centre_xy[: min(most, expected.likely + _FAINT_GLANCES)])
        young_xy = expected.centre_xy[expected.young & (expected.size_px < LARGE_PX) & self._may_rescan]
        apart_px = cdist(young_xy, found.centre_xy[found.score >= threshold / 4], "chebyshev")
        return found if (apart_px <= REACH_PX).any(axis=1).all() else None
