"""Frames in, results out, on one thread. The agent runs the same stacker and judge on several."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.detection.judge import MAX_SCAN_S, SCAN_S, Judge, Result
from motewatch_edge.detection.model import Model
from motewatch_edge.errors import SourceError
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame


class Detector:
    """Finds and tracks objects in one camera's frames.

    By default it reports what an operator should see: the detections of confirmed tracks. With `conf` it reports
    everything that scores at least that, confirmed or not. Tracks and ids are the same either way.
    `mote` scans the whole frame once in `scan_s` seconds, and follows its tracks in every frame.
    """

    def __init__(
        self,
        model: Model | Path | str | None = None,
        conf: float | None = None,
        threads: int = 1,
        scan_s: float = SCAN_S,
    ) -> None:
        if conf is not None and not 0 <= conf <= 1:
            raise ValueError(f"conf is a score from 0 to 1, not {conf}")
        if not 0 <= scan_s <= MAX_SCAN_S:
            raise ValueError(f"scan_s is from 0 to {MAX_SCAN_S}, not {scan_s}")
        self.model = model if isinstance(model, Model) else Model(model, threads)
        self._stacker = Stacker(self.model.metadata.stack)
        self._conf, self._scan_s, self._judge = conf, scan_s, Judge(conf, scan_s)

    def update(self, image: Image, time_s: float) -> list[Result]:
        """Take a uint8 grey or BGR frame, and return the results of the frames that are now half a second old."""
        # A copy, because capture libraries fill the same buffer again.
        return self.push(Frame.from_array(np.array(image, order="C"), time_s))

    def flush(self) -> list[Result]:
        """Return the results of the last frames. The next frame starts a new clip."""
        results = [self._judged(stack) for stack in self._stacker.flush()]
        self._judge = Judge(self._conf, self._scan_s)
        return results

    def push(self, frame: Frame) -> list[Result]:
        return [self._judged(stack) for stack in self._stacker.push(frame)]

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """One result for each frame. If the source fails part way, those before the fault come first."""
        try:
            for frame in frames:
                yield from self.push(frame)
        except SourceError:
            yield from self.flush()
            raise
        yield from self.flush()

    def _judged(self, stack: Stack) -> Result:
        if not stack.still or stack.frame.damaged:
            return self._judge(self.model, stack)
        # No track can make anything of a picture's faint boxes, and a large picture has very many.
        threshold = self.model.metadata.threshold
        found = self.model.detect(stack, threshold if self._conf is None else self._conf)
        return self._judge.weigh(found, stack, threshold)
