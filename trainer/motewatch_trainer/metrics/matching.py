"""Which detections find which labels. Overlap is no measure for a 3 px object, so both rules first grow boxes to 15 px.

By the centre rule, a detection's centre must lie in the label. By the lenient rule, from the Temporal-YOLOv8 paper, the
two must overlap by 1%. By either, one detection may find several labels, and several on one label are not false.
"""

from typing import NamedTuple

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.boxes import Boxes
from motewatch_trainer.datasets.labels import MIN_SIDE_PX, Labels

MIN_IOU = 0.01

_PAIRS_AT_ONCE = 2**19


class Pairs(NamedTuple):
    """Rows of a label and of a detection that finds it."""

    label: Ints
    found: Ints

    def where(self, which: Mask) -> Pairs:
        return Pairs(self.label[which], self.found[which])


class Matches(NamedTuple):
    centre: Pairs
    lenient: Pairs


def match(truth: Labels, truth_pictures: Ints, found: Boxes, found_pictures: Ints) -> Matches:
    """For any number of pictures at once, each known by a number. Only boxes that are near each other are compared."""
    truth_xy, truth_wh, regions = truth.centre_xy, truth.grown().size_wh, truth.regions
    found_xy, found_wh = found.centre_xy, np.maximum(found.size_wh, MIN_SIDE_PX)
    # Complex numbers sort by their real part first: by picture, then from left to right.
    keys = found_pictures + 1j * found_xy[:, 0]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    pictures, firsts = np.unique(found_pictures[order], return_index=True)
    widest = np.append(np.maximum.reduceat(found_wh[order, 0], firsts) if len(found) else [], 0)
    reach = (truth_wh[:, 0] + widest[pictures.searchsorted(truth_pictures)]) / 2
    starts, ends = (keys.searchsorted(truth_pictures + 1j * (truth_xy[:, 0] + side)) for side in (-reach, reach))
    counts = ends - starts
    centre, lenient = [], []
    for rows in np.split(np.arange(len(truth)), np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1):
        label = np.repeat(rows, counts[rows])
        places = np.arange(len(label)) + np.repeat(ends[rows] - counts[rows].cumsum(), counts[rows])
        pairs = Pairs(label, order[places])
        apart_xy = np.abs(truth_xy[label] - found_xy[pairs.found])
        inside = (apart_xy <= truth_wh[label] / 2).all(axis=1)
        centre.append(pairs.where(inside))
        overlapping = _iou(apart_xy, truth_wh[label], found_wh[pairs.found]) >= MIN_IOU
        lenient.append(pairs.where(np.where(regions[label], inside, overlapping)))
    return Matches(*(Pairs(*map(np.concatenate, zip(*parts, strict=True))) for parts in (centre, lenient)))


def _iou(apart_xy: Floats, a_wh: Floats, b_wh: Floats) -> Floats:
    shared = np.minimum((a_wh + b_wh) / 2 - apart_xy, np.minimum(a_wh, b_wh)).clip(0).prod(axis=1)
    iou: Floats = shared / (a_wh.prod(axis=1) + b_wh.prod(axis=1) - shared)
    return iou
