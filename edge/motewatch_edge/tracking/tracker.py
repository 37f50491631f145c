"""Joins detections into tracks by distance from a predicted centre: tiny fast objects never overlap themselves."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.detections import NO_TRACK, Detections
from motewatch_edge.stacks.poses import carried
from motewatch_edge.tracking import motion

MAX_TRACKS = 1024

_TRACK = np.dtype(
    [
        *motion.FIELDS,
        ("id", int),
        ("hits", int),
        ("belief", float),
        ("score", float),
        ("evidence_s", float),
        ("seen_s", float),
        ("origin", float, 3),
    ]
)
_GATE = 14.0  # Squared standard deviations.
_MAX_REACH_PX = 120.0
_MIN_SCORE = 0.02
_WORTH_A_LOOK = 0.03
_MIN_LIKELIHOOD = 1e-3  # For an object 1 px across; the centres of larger ones wander more.
_BELIEF_S = 0.7
_OWN_SHARE = 0.5
_CONFIRM_S = 0.12
_CONFIRM_HITS = 3
_LOST_S = 1.5
_UNCONFIRMED_LOST_S = 0.4


class Expected(NamedTuple):
    """Where the tracks that are worth a look should be, likeliest first."""

    centre_xy: Floats
    likely: int
    """How many are confirmed, or last scored above the threshold."""
    young: Mask
    """Those that did so but are not confirmed. Their speed may still be unknown."""


class Tracker:
    """A track is confirmed, and gets its id, once it has scored above the threshold for long enough."""

    def __init__(self, size_wh: tuple[int, int] = (0, 0)) -> None:
        self._size_wh = size_wh
        self._tracks = np.zeros(0, _TRACK)
        self._time_s = 0.0
        self._last_id = 0

    def confirmed(self) -> dict[int, tuple[float, float, float]]:
        """The time, x and y at which each confirmed track began, by id."""
        known = self._tracks["id"] != NO_TRACK
        return dict(
            zip(self._tracks["id"][known].tolist(), map(tuple, self._tracks["origin"][known].tolist()), strict=True)
        )

    def restart(self, size_wh: tuple[int, int]) -> None:
        """End every track, and go on in a picture of this size. Ids are not used again."""
        self._tracks, self._size_wh = self._tracks[:0], size_wh

    def expected(self, time_s: float, threshold: float) -> Expected:
        tracks = self._tracks
        confirmed, strong = tracks["id"] != NO_TRACK, tracks["score"] >= threshold
        rows = np.flatnonzero(confirmed | strong | (tracks["belief"] >= _WORTH_A_LOOK))
        rows = rows[np.lexsort([-tracks["belief"][rows], ~(confirmed | strong)[rows]])]
        centre_xy = tracks["centre_xy"][rows] + tracks["velocity_xy"][rows] * (time_s - self._time_s)
        return Expected(centre_xy, int((confirmed | strong).sum()), (strong & ~confirmed)[rows])

    def follow_camera(self, homography: Floats) -> None:
        """Move every track with the scene."""
        self._tracks["centre_xy"] = carried(self._tracks["centre_xy"], homography)

    def update(self, found: Detections, time_s: float, threshold: float) -> Detections:
        """The same detections with track ids, and with scores that weigh in each one's past."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        centre_xy, size_px = found.centre_xy, found.size_wh.max(axis=1)
        tracks = self._tracks
        motion.predict(tracks, elapsed_s)
        rows, columns = self._match(found)

        scores = np.zeros(len(tracks))
        scores[rows] = found.score[columns]
        tracks["score"] = scores
        tracks["belief"] += -math.expm1(-elapsed_s / _BELIEF_S) * (scores - tracks["belief"])
        tracks["evidence_s"] = np.maximum(tracks["evidence_s"] + elapsed_s * (scores - threshold), 0)
        matched = tracks[rows]
        motion.correct(matched, centre_xy[columns], size_px[columns])
        _begin(matched, (matched["hits"] == 0) & (scores[rows] >= threshold), time_s)
        matched["hits"] += scores[rows] >= threshold
        # Faint detections carry a confirmed track across a bad patch, but cannot keep it alive by themselves.
        matched["seen_s"][(matched["id"] == NO_TRACK) | (scores[rows] >= threshold / 2)] = time_s
        self._confirm(matched)
        tracks[rows] = matched

        belief, track_id = found.score / 3, np.full(len(found), NO_TRACK)
        belief[columns], track_id[columns] = matched["belief"], matched["id"]
        fresh = found.score >= _MIN_SCORE
        fresh[columns] = False
        born = np.zeros(fresh.sum(), _TRACK)
        motion.start(born, centre_xy[fresh], size_px[fresh])
        born["id"], born["belief"], born["seen_s"] = NO_TRACK, belief[fresh], time_s
        born["score"] = found.score[fresh]
        born["hits"] = found.score[fresh] >= threshold
        _begin(born, born["hits"] > 0, time_s)
        alive = time_s - tracks["seen_s"] <= np.where(tracks["id"] == NO_TRACK, _UNCONFIRMED_LOST_S, _LOST_S)
        # What has left the picture is gone, and must not be mistaken for the next thing to enter there.
        outside_px = np.maximum(-tracks["centre_xy"], tracks["centre_xy"] - self._size_wh).max(axis=1)
        alive &= outside_px < tracks["size_px"] + 4
        self._tracks = np.concatenate([tracks[alive], born])[:MAX_TRACKS]
        return replace(found, score=_OWN_SHARE * found.score + (1 - _OWN_SHARE) * belief, track_id=track_id)

    def _match(self, found: Detections) -> tuple[Ints, Ints]:
        """Pairs of track and detection. Each gains by how likely the step is, and how likely both are to be real."""
        variance = motion.spread(self._tracks)[:, None]
        squared_px: Floats = cdist(self._tracks["centre_xy"], found.centre_xy, "sqeuclidean")
        rows, columns = np.nonzero(
            (squared_px < np.minimum(_GATE * variance, _MAX_REACH_PX**2)) & (found.score >= _MIN_SCORE)
        )
        near_var = variance[rows, 0]
        likelihood = found.score[columns] ** 2 * np.exp(-squared_px[rows, columns] / near_var / 2) / near_var
        # The longer a confirmed track has been unseen, the better a detection must be to claim it.
        least = _MIN_LIKELIHOOD / self._tracks["size_px"][rows] ** 2
        likelihood *= (likelihood >= least) | (self._tracks["id"][rows] == NO_TRACK)
        gain = np.zeros_like(squared_px)
        # A root rather than a logarithm, so that one good pair is worth more than two poor ones.
        gain[rows, columns] = (self._tracks["belief"][rows] * likelihood) ** 0.3
        rows, columns = linear_sum_assignment(gain, maximize=True)
        paired = gain[rows, columns] > 0
        return rows[paired], columns[paired]

    def _confirm(self, tracks: motion.Table) -> None:
        proven = (tracks["evidence_s"] >= _CONFIRM_S) & (tracks["hits"] >= _CONFIRM_HITS)
        for row in np.flatnonzero(proven & (tracks["id"] == NO_TRACK)):
            self._last_id += 1
            tracks["id"][row] = self._last_id


def _begin(tracks: motion.Table, which: Mask, time_s: float) -> None:
    """A track begins at its first good detection, not at the noise that it may have followed before."""
    tracks["origin"][which, 0], tracks["origin"][which, 1:] = time_s, tracks["centre_xy"][which]
