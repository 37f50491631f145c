"""The one pipeline that `detect`, the Python API and the agent all run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.detection.detections import NO_TRACK, Detections
from motewatch_edge.detection.model import Model
from motewatch_edge.errors import SourceError
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.tracking.tracker import Tracker
from motewatch_edge.video.frame import Frame


@dataclass(frozen=True, slots=True)
class Result:
    """What was found in one frame."""

    index: int
    """The frame's place in its source, from 0."""
    detections: Detections
    open_tracks: frozenset[int]
    """Ids of the confirmed tracks that have not ended, including any that this frame does not show."""
    frame: Frame = field(repr=False)

    @property
    def time_s(self) -> float:
        return self.frame.time_s

    @property
    def image(self) -> Image:
        """The picture, in BGR."""
        return self.frame.bgr()


class Detector:
    """Finds and tracks objects in one camera's frames.

    By default it reports what an operator should see: the detections of confirmed tracks. With `conf` it reports
    everything that scores at least that, confirmed or not. Tracks and ids are the same either way.
    """

    def __init__(self, model: Model | Path | str | None = None, conf: float | None = None, threads: int = 1) -> None:
        if conf is not None and not 0 <= conf <= 1:
            raise ValueError(f"conf is a score from 0 to 1, not {conf}")
        self.model = model if isinstance(model, Model) else Model(model, threads)
        self._conf = conf
        self._stacker = Stacker(self.model.metadata.stack)
        self._tracker = Tracker(self.model.metadata.threshold)
        self._index = -1

    def update(self, image: Image, time_s: float) -> list[Result]:
        """Take a uint8 grey or BGR frame, and return the results of the frames that are now half a second old."""
        # A copy, because capture libraries fill the same buffer again.
        return self.push(Frame.from_array(np.array(image, order="C"), time_s))

    def flush(self) -> list[Result]:
        """Return the results of the last frames. The next frame starts a new clip."""
        return [self._judge(stack) for stack in self._stacker.flush()]

    def push(self, frame: Frame) -> list[Result]:
        return [self._judge(stack) for stack in self._stacker.push(frame)]

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """One result for each frame. If the source fails part way, those before the fault come first."""
        try:
            for frame in frames:
                yield from self.push(frame)
        except SourceError:
            yield from self.flush()
            raise
        yield from self.flush()

    def _judge(self, stack: Stack) -> Result:
        if stack.first:
            self._tracker.forget()
        found, threshold = self.model.detect(stack), self.model.metadata.threshold
        if stack.still:
            shown = found.score >= threshold
        else:
            found = self._tracker.update(found, stack.frame.time_s)
            shown = (found.track_id != NO_TRACK) & (found.score >= threshold / 2)
        self._index += 1
        detections = found[shown if self._conf is None else found.score >= self._conf]
        return Result(self._index, detections, self._tracker.confirmed_ids, stack.frame)
