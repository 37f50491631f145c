"""Results against planted objects."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.judge import Result
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.metrics.curve import Curve
from motewatch_trainer.metrics.pool import Findings, Pool


def pooled(detections: Iterable[Detections], truth: Sequence[Labels]) -> Pool:
    """There must be detections for each frame."""
    found = [
        Findings(np.full(len(some), index), some) for index, some in zip(range(len(truth)), detections, strict=True)
    ]
    return Pool([Clip("", Path(), Timeline.of_frames(truth), length=len(truth))], [Findings.joined(found)])


def tally(results: Iterable[Result], truth: Sequence[Labels]) -> Curve:
    """By the centre rule."""
    return pooled((result.detections for result in results), truth).centre
