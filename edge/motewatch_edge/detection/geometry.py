"""Upright and oriented boxes. `xyxy` is (n, 4); `corners` is (n, 4, 2), in order round each box."""

from functools import reduce

import numpy as np

from motewatch_edge.arrays import Floats, Mask

_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]
_PAIRS_AT_ONCE = 2048  # So that the working arrays stay in the processor's cache.


def outline(xyxy: Floats) -> Floats:
    """The corners of upright boxes, clockwise from the top left."""
    return xyxy[:, _CORNERS]


def bounds(corners: Floats) -> Floats:
    each = np.moveaxis(corners, -2, 0)  # Several times quicker than `min` and `max` along so short an axis.
    return np.concatenate([reduce(np.minimum, each), reduce(np.maximum, each)], axis=-1)


def meet(xyxy: Floats, others: Floats) -> Mask:
    """Whether upright boxes overlap their counterparts. The two broadcast."""
    left, top, right, bottom = np.moveaxis(xyxy, -1, 0)
    near: Mask = (left < others[..., 2]) & (top < others[..., 3]) & (right > others[..., 0]) & (bottom > others[..., 1])
    return near


def turned(xyxy: Floats, degrees: Floats) -> Floats:
    """The corners of boxes that are turned clockwise about their centres."""
    centre_xy = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
    arms = (outline(xyxy) - centre_xy) @ [1, 1j] * np.exp(1j * np.radians(degrees))[:, None]
    corners: Floats = centre_xy + np.stack([arms.real, arms.imag], axis=-1)
    return corners


def unturned(corners: Floats) -> tuple[Floats, Floats]:
    """What `turned` makes these rectangles from: boxes that are no higher than wide, and degrees from -90 up to 90."""
    first, second = (np.diff(corners[:, :3], axis=1) @ [1, 1j]).T
    length = np.where(np.abs(first) >= np.abs(second), first, second)
    half_wh = np.column_stack([np.abs(length), np.minimum(np.abs(first), np.abs(second))]) / 2
    centre_xy = corners.mean(axis=1)
    return np.hstack([centre_xy - half_wh, centre_xy + half_wh]), (np.angle(length, deg=True) + 90) % 180 - 90


def area(corners: Floats) -> Floats:
    one, other = corners[..., 2, :] - corners[..., 0, :], corners[..., 3, :] - corners[..., 1, :]
    square_px: Floats = np.abs(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]) / 2
    return square_px


def shared_area(corners: Floats, others: Floats) -> Floats:
    """How much each quadrilateral has in common with its counterpart. The two are (..., 4, 2), and broadcast.

    Either may run clockwise or not. It is exact also where sides touch or coincide.
    """
    near = meet(bounds(corners), bounds(others))
    first, second = (np.broadcast_to(some, (*near.shape, 4, 2))[near].astype(float) for some in (corners, others))
    parts = [slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(first), _PAIRS_AT_ONCE)]
    shared = np.zeros(near.shape)
    shared[near] = np.concatenate([np.empty(0), *(_shared_area(first[part], second[part]) for part in parts)])
    return shared


def _shared_area(first: Floats, second: Floats) -> Floats:
    """A vertical line meets each shape in an interval, and two intervals share half of a signed sum of the distances
    between their ends. So the area is a signed sum, over pairs of sides, of the area between the two. No point of
    crossing is sought, so there are no special cases.
    """
    starts = first.T[:, :, None], second.T[:, None]  # Each is x or y, then the sides of both, then the pair.
    ends = np.roll(starts[0], -1, axis=1), np.roll(starts[1], -1, axis=2)
    left = np.maximum(*(np.minimum(start[0], end[0]) for start, end in zip(starts, ends, strict=True)))
    right = np.minimum(*(np.maximum(start[0], end[0]) for start, end in zip(starts, ends, strict=True)))
    heights, sign = [], np.ones(1)
    for (x, y), (run, rise) in zip(starts, map(np.subtract, ends, starts, strict=True), strict=True):
        heights.append(y + ((np.stack([left, right]) - x) / np.where(run, run, 1)).clip(0, 1) * rise)
        sign = sign * np.sign(run)
    at_left, at_right = heights[0] - heights[1]
    total = np.abs(at_left) + np.abs(at_right)
    mean_gap = total / 2 + np.minimum(at_left * at_right, 0) / np.where(total, total, 1)
    shared: Floats = np.abs((sign * (right - left).clip(0) * mean_gap).sum(axis=(0, 1))) / 2
    return shared
