"""Regions in doubt: unseen in training, and unscored."""

from collections.abc import Iterable

import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_trainer.datasets.labels import Labels


def windows(xyxy: Floats) -> list[tuple[slice, slice]]:
    """The rows and columns of every pixel that each box touches."""
    corners = np.hstack([np.floor(xyxy[:, :2]), np.ceil(xyxy[:, 2:])]).clip(0).astype(int).tolist()
    return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in corners]


def black_out(planes: Iterable[Image], labels: Labels) -> Labels:
    """Paint the regions in every plane, in place. Returns the labels with whatever is now hidden ignored."""
    if not labels.regions.any():
        return labels
    regions = labels[labels.regions]
    for plane in planes:
        for window in windows(regions.xyxy):
            plane[window] = 0
    hidden = (np.abs(labels.centre_xy[:, None] - regions.centre_xy) <= regions.size_wh / 2).all(axis=2)
    return labels.ignoring(hidden.any(axis=1))
