"""AP as the aerial benchmarks count it: by overlap, one detection to a label, upright or oriented.

It is COCO's AP but for three things that DOTA and VisDrone need. Any convex outline is compared as it is, a picture may
have any number of detections, and a stray one that lies half inside a region is excused at every level of overlap.
"""

from typing import NamedTuple

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.geometry import area, outline, shared_area
from motewatch_trainer.metrics.matching import Pairs
from motewatch_trainer.metrics.pool import Pool

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


class ClassScores(NamedTuple):
    labels: int
    ap: float
    ap50: float
    ap75: float


class StandardScores(NamedTuple):
    """Means over the classes that have labels. With no labels at all, each is None."""

    oriented: bool
    ap: float | None = None
    ap50: float | None = None
    ap75: float | None = None
    precision: float | None = None
    recall: float | None = None
    threshold: float | None = None
    """The score at which mean F1 is best. Precision and recall are taken there, at an overlap of a half."""
    curve: tuple[float, ...] = ()
    """Precision at each of RECALLS, at an overlap of a half."""
    classes: tuple[tuple[int, ClassScores], ...] = ()


def standard_scores(pool: Pool, by_class: bool) -> StandardScores:
    oriented = pool.truth.corners is not None and pool.found.corners is not None
    if not pool.counted.any():
        return StandardScores(oriented)
    truth_class, found_class = pool.truth.class_id * by_class, pool.found.class_id * by_class
    right, excused = _judged(pool, truth_class, found_class, oriented)
    best_first = np.argsort(-pool.found.score, kind="stable")
    ids, counts = np.unique(truth_class[pool.counted], return_counts=True)
    curves, tallies = [], []
    for class_id, count in zip(ids, counts.tolist(), strict=True):
        own = best_first[(pool.judged & (found_class == class_id))[best_first]]
        kept = [own[~some[own]] for some in excused]
        curves.append([_curve(hit[rows], count) for hit, rows in zip(right, kept, strict=True)])
        tallies.append((pool.found.score[kept[0]], right[0, kept[0]], count))
    aps = np.mean(curves, axis=2)
    each = np.column_stack([aps.mean(axis=1), aps[:, 0], aps[:, 5]])
    classes = (ClassScores(count, *row) for count, row in zip(counts.tolist(), each.tolist(), strict=True))
    (ap, ap50, ap75), curve = each.mean(axis=0).tolist(), tuple(np.mean(curves, axis=0)[0].tolist())
    by_id = tuple(zip(ids.tolist(), classes, strict=True))
    return StandardScores(oriented, ap, ap50, ap75, *_at_best_f1(tallies), curve, by_id)


def _judged(pool: Pool, truth_class: Ints, found_class: Ints, oriented: bool) -> tuple[Mask, Mask]:
    """For each level of overlap and each detection: whether it is right, and whether it counts neither way."""
    truth, found = pool.truth, pool.found
    pairs = pool.matches.centre  # A box that is half covered has its centre covered, so no match is missing.
    pairs = pairs.where((truth_class[pairs.label] == found_class[pairs.found]) | truth.regions[pairs.label])
    labels, guesses = (
        some.outline if oriented else outline(some.xyxy) for some in (truth[pairs.label], found[pairs.found])
    )
    shared = shared_area(labels, guesses)
    iou, covered = (shared / whole.clip(1e-9) for whole in (area(labels) + area(guesses) - shared, area(guesses)))
    covered[truth.regions[pairs.label] & (covered >= 0.5)] = 1
    counted = pool.counted[pairs.label]
    order = np.lexsort([-iou, pairs.found, -found.score[pairs.found]])
    right, excused = np.zeros((2, len(OVERLAPS), len(found)), bool)
    for level, least in enumerate(OVERLAPS):
        rows = order[(counted & (iou >= least))[order]]
        right[level, _greedily(Pairs(pairs.label[rows], pairs.found[rows]))] = True
        excused[level, pairs.found[~counted & (covered >= least)]] = True
    return right, excused & ~right


def _greedily(pairs: Pairs) -> Ints:
    """The detections that get a label, when the pairs are taken in order and nothing is used twice."""
    taken = [np.zeros(0, int)]
    while len(pairs.label):
        # A pair that comes first for both its label and its detection cannot be forestalled.
        firsts = [np.unique(side, return_index=True)[1] for side in pairs]
        won = np.intersect1d(firsts[0], firsts[1], assume_unique=True)
        taken.append(pairs.found[won])
        pairs = pairs.where(~(np.isin(pairs.label, pairs.label[won]) | np.isin(pairs.found, pairs.found[won])))
    return np.concatenate(taken)


def _curve(right: Mask, labels: int) -> Floats:
    """The best precision at each of RECALLS or beyond, for detections in order of score."""
    hits = right.cumsum()
    envelope = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    curve: Floats = np.append(envelope, 0)[np.searchsorted(hits / labels, RECALLS)]
    return curve


def _at_best_f1(tallies: list[tuple[Floats, Mask, int]]) -> tuple[float, float, float | None]:
    """Precision, recall and the threshold. Each class gives its falling scores, which are right, and its labels."""
    thresholds = np.unique(np.concatenate([scores[right] for scores, right, _ in tallies]))[::-1]
    if not len(thresholds):
        return 0, 0, None
    sums = np.zeros((3, len(thresholds)))
    for scores, right, labels in tallies:
        accepted = np.searchsorted(-scores, -thresholds, side="right")
        hits = np.append(0, right.cumsum())[accepted]
        sums += 2 * hits / (accepted + labels), hits / accepted.clip(1), hits / labels
    best = sums[0].argmax()
    return float(sums[1, best] / len(tallies)), float(sums[2, best] / len(tallies)), float(thresholds[best])
