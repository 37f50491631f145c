"""Standard COCO AP, for comparison with other work. It asks for overlaps that few people could draw at 3 px."""

from itertools import pairwise
from typing import NamedTuple

import hotcoco
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from motewatch_edge.arrays import Floats, Ints
from motewatch_edge.detection.boxes import Boxes
from motewatch_trainer.datasets.summary import SIZE_EDGES_PX
from motewatch_trainer.metrics.pool import Pool

MAX_DETECTIONS = 100

_LARGEST_PX = 2.0**17
_GROUPS_PER_IMAGE = 12


class CocoScores(NamedTuple):
    ap: float | None
    ap50: float | None
    ap75: float | None


def coco_scores(pool: Pool, by_class: bool) -> list[CocoScores]:
    """For all sizes, then for each band of sizes. Ignored boxes and regions are COCO's crowds."""
    areas = [[low**2, high**2] for low, high in ((0, _LARGEST_PX), *pairwise((*SIZE_EDGES_PX, _LARGEST_PX)))]
    if not pool.counted.any():
        return [CocoScores(None, None, None)] * len(areas)
    truth, found = pool.truth, pool.found
    truth_class, found_class = truth.class_id * by_class, found.class_id * by_class
    classes = np.unique(truth_class[pool.counted])
    own = np.flatnonzero(pool.in_scored_frame & np.isin(truth_class, classes) & ~truth.regions)
    regions = np.flatnonzero(pool.in_scored_frame & truth.regions)  # These excuse a detection of any class.
    rows = np.append(own, np.tile(regions, len(classes)))
    truth_group, found_group = _groups(pool)
    labels = hotcoco.COCO.from_arrays(
        [{"id": image} for image in range(max(truth_group.max(), found_group.max(initial=0)) // _GROUPS_PER_IMAGE + 1)],
        [{"id": number, "name": str(number)} for number in classes.tolist()],
        truth_group[rows] // _GROUPS_PER_IMAGE,
        np.append(truth_class[own], np.repeat(classes, len(regions))),
        _side_by_side(truth, truth_group)[rows],
        iscrowd=~truth.counted[rows],
    )
    table = np.column_stack(
        [found_group // _GROUPS_PER_IMAGE, _side_by_side(found, found_group), found.score, found_class]
    )
    table = table[_best_of_each_picture(pool, found_class, np.flatnonzero(pool.judged & np.isin(found_class, classes)))]
    evaluator = hotcoco.COCOeval(labels, labels.load_res(table), "bbox")
    evaluator.params.area_rng, evaluator.params.area_rng_lbl = areas, list(map(str, range(len(areas))))
    evaluator.params.max_dets = [MAX_DETECTIONS * _GROUPS_PER_IMAGE]
    evaluator.evaluate()
    evaluator.accumulate()
    assert evaluator.eval is not None
    by_size = np.moveaxis(evaluator.eval["precision"], 3, 0)
    return [CocoScores(_mean(precision), _mean(precision[0]), _mean(precision[5])) for precision in by_size]


def _groups(pool: Pool) -> tuple[Ints, Ints]:
    """Numbers the groups of labels and detections that could match each other, in order of picture.

    The evaluator pays for each image, and for each pair of boxes in one. So it is given images of a few groups each,
    however crowded or empty the pictures are. No match is lost: a box that is half covered has its centre covered.
    """
    pairs, labels = pool.matches.centre, len(pool.truth)
    pictures = np.append(pool.truth_pictures, pool.found_pictures)
    links = coo_array((np.ones(len(pairs.label)), (pairs.label, pairs.found + labels)), (len(pictures),) * 2)
    count, group = connected_components(links, directed=False)
    picture_of, rank = np.zeros((2, count), int)
    picture_of[group] = pictures
    rank[np.argsort(picture_of, kind="stable")] = np.arange(count)
    return rank[group[:labels]], rank[group[labels:]]


def _side_by_side(boxes: Boxes, group: Ints) -> Floats:
    """Left, top, width and height, with each group of an image moved clear of the others."""
    return np.column_stack(
        [boxes.xyxy[:, 0] + group % _GROUPS_PER_IMAGE * _LARGEST_PX, boxes.xyxy[:, 1], boxes.size_wh]
    )


def _best_of_each_picture(pool: Pool, class_id: Ints, rows: Ints) -> Ints:
    key = pool.found_pictures[rows] * (class_id.max(initial=0) + 1) + class_id[rows]
    order = np.lexsort([-pool.found.score[rows], key])
    place: Ints = np.arange(len(rows)) - key[order].searchsorted(key[order])
    return rows[order[place < MAX_DETECTIONS]]


def _mean(precision: Floats) -> float | None:
    """The evaluator writes -1 where there are no labels."""
    return float(precision[precision > -1].mean()) if (precision > -1).any() else None
