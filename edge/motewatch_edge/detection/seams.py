"""Makes one answer of those of overlapping tiles.

Two boxes from different tiles are compared only within the part of the picture that both tiles saw, where a piece
of an object agrees with the whole of it. Boxes from one tile are never merged: the network has told them apart.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Ints
from motewatch_edge.detection.geometry import bounds, meet, outline, shared_area, turned

_SAME_IOU = 0.3
_SAME_IOU_ACROSS_CLASSES = 0.6
_INSIDE = 0.5
_SLACK_PX = 1
"""Boxes are compared a little larger than they are, since two that are a pixel wide may well miss each other."""
_CUT_PX = 4
"""A box that ends this near to its tile's edge may be a piece of something."""
CREDIBLE = 0.25
"""A box with less than this share of its object's best score has no say in the object's shape."""
_OUTWARD = np.array([-1, -1, 1, 1])


def merged(found: Sequence[Floats], tiles: Ints) -> Floats:
    """Takes each tile's rows, in the picture's pixels, and each tile's left, top, right and bottom."""
    rows, owner = np.concatenate(found), np.repeat(np.arange(len(tiles)), list(map(len, found)))
    corners, loose = _corners(rows, 0), _corners(rows, _SLACK_PX)
    xyxy = bounds(corners).clip(0, np.tile(tiles[:, 2:].max(axis=0), 2))
    pairs = np.concatenate([np.empty((0, 2), int), *_touching(bounds(loose), owner, tiles)])
    likeness = _likeness(pairs, rows, loose, xyxy, owner, tiles)
    order = np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness)]
    groups = _grouped(pairs[order], owner)

    best = np.zeros(len(rows))
    np.maximum.at(best, groups, rows[:, 4])
    order = np.lexsort((-rows[:, 4], groups))
    order = order[rows[order, 4] >= CREDIBLE * best[groups[order]]]
    return _one_each(rows[order], corners[order], xyxy[order], tiles[owner[order]], groups[order])


def _corners(rows: Floats, more_px: float) -> Floats:
    xyxy = rows[:, :4] + more_px * _OUTWARD
    return turned(xyxy, rows[:, 6]) if rows.shape[1] > 6 else outline(xyxy)


def _one_each(rows: Floats, corners: Floats, xyxy: Floats, tiles: Ints, groups: Ints) -> Floats:
    """Each group's rows lie together, best first. It gets the best box from a tile that saw all of it, if any did."""
    _, starts, groups, counts = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    extent = np.maximum.reduceat(xyxy * _OUTWARD, starts)
    whole = (tiles * _OUTWARD >= extent[groups]).all(axis=1) | (counts[groups] == 1)
    chosen = np.lexsort((~whole, groups))[starts]
    answer = rows[chosen]
    for group in np.flatnonzero(~whole[chosen]):
        pieces = slice(starts[group], starts[group] + counts[group])
        answer[group] = _stitched(rows[pieces], corners[pieces], tiles[pieces])
    answer[:, 4] = rows[starts, 4]
    return answer


def _touching(xyxy: Floats, owner: Ints, tiles: Ints) -> Iterator[Ints]:
    """Pairs of boxes, from different tiles, whose bounds overlap."""
    ends = np.searchsorted(owner, np.arange(len(tiles) + 1)).tolist()
    for tile in np.unique(owner).tolist():
        own = np.arange(ends[tile], ends[tile + 1])
        for other in tile + 1 + np.flatnonzero(meet(tiles[tile + 1 :], tiles[tile])):
            theirs = np.arange(ends[other], ends[other + 1])
            ours, theirs = own[meet(xyxy[own], tiles[other])], theirs[meet(xyxy[theirs], tiles[tile])]
            first, second = np.nonzero(meet(xyxy[ours, None], xyxy[theirs]))
            yield np.column_stack([ours[first], theirs[second]])


def _likeness(pairs: Ints, rows: Floats, corners: Floats, xyxy: Floats, owner: Ints, tiles: Ints) -> Floats:
    """For pairs of boxes: 0 if they are two objects, and otherwise the more, the surer it is that they are one."""
    # A box has many partners in few tiles, so how it lies towards each of those tiles is worked out once.
    keys, key_of = np.unique(pairs * len(tiles) + owner[pairs[:, ::-1]], return_inverse=True)
    box, own, other = (
        keys // len(tiles),
        tiles[owner[keys // len(tiles)]] * _OUTWARD,
        tiles[keys % len(tiles)] * _OUTWARD,
    )
    seen = shared_area(corners[box], outline(np.minimum(own, other) * _OUTWARD))[key_of.T]
    cut = ((other > own) & (own - xyxy[box] * _OUTWARD < _CUT_PX)).any(axis=1)[key_of.T]
    shared = np.minimum(shared_area(*corners[pairs.T]), seen.min(axis=0))
    iou = shared / (seen.sum(axis=0) - shared).clip(1e-9)
    # A sliver's box is too rough for its IoU to mean much. So are the upright boxes of a long, slanting object's ends.
    piece = (cut & (shared > _INSIDE * seen)).any(axis=0) | (cut.all(axis=0) & (iou > 0.01))
    weight = np.where(np.equal(*rows[pairs.T, 5]), piece | (iou > _SAME_IOU), (iou > _SAME_IOU_ACROSS_CLASSES) / 2)
    likeness: Floats = weight * iou * rows[pairs.T, 4].min(axis=0)
    return likeness


def _grouped(pairs: Ints, owner: Ints) -> Ints:
    """A number for each box that it shares with the others of its object. Earlier pairs are joined first."""
    group_of, members = list(range(len(owner))), [{tile: box} for box, tile in enumerate(owner.tolist())]
    for first, second in pairs.tolist():
        ours, theirs = members[kept := group_of[first]], members[group_of[second]]
        if ours.keys().isdisjoint(theirs):
            ours |= theirs
            for box in theirs.values():
                group_of[box] = kept
    return np.array(group_of, int)


def _stitched(rows: Floats, corners: Floats, tiles: Ints) -> Floats:
    """One row round the pieces of an object that no tile saw whole, with the first's score and class."""
    if rows.shape[1] == 6:
        return np.array([*rows[:, :2].min(axis=0), *rows[:, 2:4].max(axis=0), *rows[0, 4:]])
    # The box of a piece that grazes its tile's edge may point anywhere. So those that lie deepest in their tiles come
    # first, and the others have a say only where the tiles before theirs do not reach.
    order = np.argsort(((np.tile(corners.mean(axis=1), 2) - tiles) * _OUTWARD).max(axis=1), kind="stable")
    points, tiles, origin_xy = corners[order, :, None], tiles[order], corners[0, 0]
    seen = ((points >= tiles[:, :2]) & (points <= tiles[:, 2:])).all(axis=3) & np.tri(len(order), k=-1, dtype=bool)[
        :, None
    ]
    points = (points[~seen.any(axis=2)] - origin_xy).astype(np.float32)
    centre_xy, size_wh, degrees = map(np.array, cv2.minAreaRect(points))
    return np.array(
        [*origin_xy + centre_xy - size_wh / 2, *origin_xy + centre_xy + size_wh / 2, *rows[0, 4:6], degrees]
    )
