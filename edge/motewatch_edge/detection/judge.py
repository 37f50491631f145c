"""From one camera's stacks to what is reported for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.detection.detections import NO_TRACK, Detections
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.poses import AT_REST
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.tracking.tracker import Tracker
from motewatch_edge.video.frame import Frame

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
    """Runs a model and the tracker. The model may change from one stack to the next, and tracks carry on."""

    def __init__(self, conf: float | None = None) -> None:
        self._conf = conf
        self._tracker = Tracker()
        self._take = 0
        self._index = -1
        self._pose = AT_REST

    def __call__(self, model: Model, stack: Stack) -> Result:
        return self.weigh(self.detect(model, stack), stack, model.metadata.threshold)

    @staticmethod
    def detect(model: Model, stack: Stack) -> Detections:
        return _NOTHING if stack.frame.damaged else model.detect(stack)

    def weigh(self, found: Detections, stack: Stack, threshold: float) -> Result:
        """The tracker's part alone, so that one run of a model can be tried at several thresholds."""
        if stack.take != self._take:
            self._take = stack.take
            self._tracker.restart(stack.frame.size_wh)
        elif stack.pose is not self._pose:
            self._tracker.follow_camera(self._pose.to(stack.pose))
        self._pose = stack.pose
        if stack.still:
            # Looks alone may be reported, but they are no evidence that anything moves.
            self._tracker.update(_NOTHING, stack.frame.time_s, threshold)
            shown = found.score >= threshold
        else:
            found = self._tracker.update(found, stack.frame.time_s, threshold)
            shown = (found.track_id != NO_TRACK) & (found.score >= threshold / 2)
        self._index = self._index + 1 if stack.frame.index is None else stack.frame.index
        detections = found[shown if self._conf is None else found.score >= self._conf]
        return Result(self._index, detections, self._tracker.confirmed(), found, stack.frame)
