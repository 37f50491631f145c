"""What is known of each track: one row of a table."""

import numpy as np

from motewatch_edge.arrays import Floats, Mask
from motewatch_edge.detection.detections import NO_TRACK
from motewatch_edge.tracking import motion

TRACK = np.dtype(
    [
        *motion.FIELDS,
        ("id", int),
        ("hits", int),
        ("belief", float),
        ("score", float),
        ("evidence_s", float, 2),  # Of scores above the threshold, and above the higher one for things that stay put.
        ("seen_s", float),
        ("origin", float, 3),
        ("anchor_xy", float, 2),  # Where its evidence began, moved with the scene.
        ("travelled", bool),
        ("course_xy", float, 2),  # Where it would be by now, had it kept its mean velocity since it was last seen well.
        ("course_velocity_xy", float, 2),
        ("sure_s", float),
        ("widest_px", float),  # Its largest size of late.
    ]
)
LOST_S = 1.5

_SIZE_SPREAD = 0.8  # Of the logarithm of the ratio between two detections of one object.


def begin(tracks: motion.Table, which: Mask, time_s: float) -> None:
    """A track begins at its first good detection, not at the noise that it may have followed before."""
    tracks["origin"][which, 0], tracks["origin"][which, 1:] = time_s, tracks["centre_xy"][which]
    tracks["anchor_xy"][which] = tracks["centre_xy"][which]


def hidden(tracks: motion.Table, time_s: float) -> Mask:
    """These claim no more detections, but may yet hand their id on."""
    unseen: Mask = time_s - tracks["seen_s"] > LOST_S
    return unseen


def in_view(tracks: motion.Table, time_s: float) -> Mask:
    """Confirmed, and not hidden."""
    known: Mask = (tracks["id"] != NO_TRACK) & ~hidden(tracks, time_s)
    return known


def unlike(size_px: Floats, other_px: Floats) -> Floats:
    """In standard deviations. Sizes of a few pixels say little."""
    deviations: Floats = np.log((size_px + 6) / (other_px + 6)) / _SIZE_SPREAD
    return deviations
