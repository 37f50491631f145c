"""Where each track should be now: a constant-velocity Kalman filter over a table of tracks.

Both axes share one covariance, so the filter is a few lines of arithmetic on columns.
"""

import numpy as np
from numpy.typing import NDArray

from motewatch_edge.arrays import Floats

Table = NDArray[np.void]

FIELDS = [
    ("centre_xy", float, 2),
    ("velocity_xy", float, 2),
    ("size_px", float),
    ("position_var", float),
    ("cross_var", float),
    ("velocity_var", float),
]

_FIRST_SPEED = 150.0  # px/s, as a standard deviation: nothing is known of a new track's speed.
_AGILITY = 12.0  # px/s by which a hovering object's speed changes in a second.
_AGILITY_PER_SPEED = 1.0


def start(tracks: Table, centre_xy: Floats, size_px: Floats) -> None:
    tracks["centre_xy"], tracks["size_px"] = centre_xy, size_px
    tracks["position_var"], tracks["velocity_var"] = _measurement_var(tracks), _FIRST_SPEED**2


def predict(tracks: Table, elapsed_s: float) -> None:
    noise = (_AGILITY + _AGILITY_PER_SPEED * np.hypot(*tracks["velocity_xy"].T)) ** 2 * elapsed_s
    tracks["centre_xy"] += tracks["velocity_xy"] * elapsed_s
    tracks["position_var"] += elapsed_s * (2 * tracks["cross_var"] + elapsed_s * (tracks["velocity_var"] + noise / 3))
    tracks["cross_var"] += elapsed_s * (tracks["velocity_var"] + noise / 2)
    tracks["velocity_var"] += noise


def spread(tracks: Table) -> Floats:
    """The variance, along one axis, of where each track's next detection will be."""
    variance: Floats = tracks["position_var"] + _measurement_var(tracks)
    return variance


def correct(tracks: Table, centre_xy: Floats, size_px: Floats) -> None:
    variance, surprise_xy = spread(tracks), centre_xy - tracks["centre_xy"]
    position_gain, velocity_gain = tracks["position_var"] / variance, tracks["cross_var"] / variance
    tracks["centre_xy"] += position_gain[:, None] * surprise_xy
    tracks["velocity_xy"] += velocity_gain[:, None] * surprise_xy
    tracks["velocity_var"] -= velocity_gain * tracks["cross_var"]
    tracks["cross_var"] *= 1 - position_gain
    tracks["position_var"] *= 1 - position_gain
    tracks["size_px"] += 0.3 * (size_px - tracks["size_px"])


def _measurement_var(tracks: Table) -> Floats:
    variance: Floats = (1 + 0.12 * tracks["size_px"]) ** 2
    return variance
