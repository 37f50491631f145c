"""Precision against recall."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from motewatch_edge.arrays import Floats, Mask
from motewatch_trainer.metrics.matching import Pairs


@dataclass(frozen=True, eq=False)
class Curve:
    hits: Floats
    """For each label, the best score that found it, or 0."""
    false: Floats
    """The score of each detection that found nothing."""

    @classmethod
    def of(cls, pairs: Pairs, scores: Floats, counted: Mask, judged: Mask) -> Self:
        """`counted` picks the labels that must be found, and `judged` the detections that may be false."""
        best, right = np.zeros(len(counted)), np.zeros(len(scores), bool)
        np.maximum.at(best, pairs.label, scores[pairs.found])
        right[pairs.found] = True
        return cls(best[counted], scores[judged & ~right])

    @cached_property
    def points(self) -> tuple[Floats, Floats, Floats]:
        """Score, best precision from there on, and recall, at each label that was found, best first."""
        hits, false = np.sort(self.hits), np.sort(self.false)
        scores = hits[hits > 0]
        right, wrong = (len(side) - np.searchsorted(side, scores) for side in (hits, false))
        return scores[::-1], np.maximum.accumulate(right / (right + wrong))[::-1], right[::-1] / max(len(hits), 1)

    @cached_property
    def credit(self) -> Floats:
        """The precision at which each label was found, or 0. The mean over any group of labels is that group's AP."""
        precision, credit = self.points[1], np.zeros(len(self.hits))
        credit[np.argsort(-self.hits)[: len(precision)]] = precision
        return credit

    def average_precision(self) -> float:
        return float(self.points[1].sum() / max(len(self.hits), 1))

    def f1(self) -> float:
        """With every detection accepted, whatever its score."""
        right = int(np.count_nonzero(self.hits))
        return 2 * right / max(right + len(self.false) + len(self.hits), 1)
