"""The centre metric: a detection is right if its centre lies in a label that has been grown to at least 15 px.

Overlap is no measure for a 3 px object. One detection may find several labels, and several on one label are not false.
"""

from dataclasses import dataclass, field

import numpy as np

from motewatch_edge.arrays import Floats
from motewatch_edge.detection.detections import Detections
from motewatch_trainer.datasets.labels import Labels

MIN_SIDE_PX = 15


@dataclass
class Tally:
    hits: list[float] = field(default_factory=list)
    """For each label, the best score that found it, or 0."""
    false: list[float] = field(default_factory=list)

    def add(self, found: Detections, truth: Labels) -> None:
        apart_xy = np.abs(found.centre_xy[:, None] - truth.centre_xy)
        inside = (apart_xy <= np.maximum(truth.size_wh, MIN_SIDE_PX) / 2).all(axis=2)
        self.hits += np.max(inside * found.score[:, None], axis=0, initial=0)[truth.counted].tolist()
        self.false += found.score[~inside.any(axis=1)].tolist()

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Score, precision and recall at each label that was found, best first."""
        hits, false = np.sort(self.hits), np.sort(self.false)
        scores = hits[hits > 0][::-1]
        right, wrong = (len(side) - np.searchsorted(side, scores) for side in (hits, false))
        return scores, right / (right + wrong), right / max(len(hits), 1)

    def average_precision(self) -> float:
        _, precision, _ = self.curve()
        return float(np.maximum.accumulate(precision[::-1]).sum() / max(len(self.hits), 1))
