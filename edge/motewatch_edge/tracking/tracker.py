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
from motewatch_edge.tracking import identity, motion
from motewatch_edge.tracking.table import LOST_S, TRACK, begin, hidden, in_view, unlike

MAX_TRACKS = 1024

_GATE = 14.0  # Squared standard deviations.
_MAX_REACH_PX = 120.0
_MIN_SCORE = 0.02
_WORTH_A_LOOK = 0.1
_MIN_LIKELIHOOD = 1e-3  # For an object 1 px across; the centres of larger ones wander more.
_BELIEF_S = 0.7
_OWN_SHARE = 0.5
_UNCONFIRMED_LOST_S = 0.4
_HIDDEN_S = 5.0  # A track that was going somewhere waits this long for a new one to appear on its course.


class Expected(NamedTuple):
    """Where the tracks that are worth a look should be, likeliest first."""

    centre_xy: Floats
    likely: int
    """How many are confirmed, or last scored above the threshold."""
    young: Mask
    """Those that are new and scored well above it, and whose speed is still unknown."""
    size_px: Floats


class Tracker:
    """A track is confirmed, and gets its id, once it has scored above the threshold for long enough."""

    def __init__(self, size_wh: tuple[int, int] = (0, 0)) -> None:
        self._size_wh = size_wh
        self._tracks = np.zeros(0, TRACK)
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
        confirmed, strong = in_view(tracks, self._time_s), tracks["score"] >= threshold
        rows = np.flatnonzero(confirmed | strong | (np.maximum(tracks["score"], tracks["belief"] / 2) >= _WORTH_A_LOOK))
        rows = rows[np.lexsort([-tracks["belief"][rows], ~(confirmed | strong)[rows]])]
        centre_xy = tracks["centre_xy"][rows] + tracks["velocity_xy"][rows] * (time_s - self._time_s)
        return Expected(
            centre_xy,
            int((confirmed | strong).sum()),
            ((tracks["score"] >= (1 + threshold) / 2) & (tracks["hits"] == 1))[rows],
            tracks["size_px"][rows],
        )

    def halted(self) -> dict[int, Floats]:
        """Where each confirmed track is that has come from elsewhere and now hardly moves, by id."""
        tracks = self._tracks[self._tracks["travelled"] & in_view(self._tracks, self._time_s)]
        tracks = tracks[np.hypot(*tracks["velocity_xy"].T) < 6 + tracks["size_px"] / 2]
        return dict(zip(tracks["id"].tolist(), tracks["centre_xy"], strict=True))

    def follow_camera(self, homography: Floats) -> None:
        """Move every track with the scene."""
        for place in ("centre_xy", "anchor_xy", "course_xy"):
            self._tracks[place] = carried(self._tracks[place], homography)

    def update(self, found: Detections, time_s: float, threshold: float, wary: bool = False) -> Detections:
        """The same detections with track ids, and with scores that weigh in each one's past.

        If `wary`, a track must also get further than a branch sways, or else score well above the threshold.
        """
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        centre_xy, size_px = found.centre_xy, found.size_wh.max(axis=1)
        tracks = self._tracks
        motion.predict(tracks, elapsed_s)
        tracks["course_xy"] += tracks["course_velocity_xy"] * elapsed_s
        rows, columns = self._match(found)

        scores = np.zeros(len(tracks))
        scores[rows] = found.score[columns]
        tracks["score"] = scores
        tracks["belief"] += -math.expm1(-elapsed_s / _BELIEF_S) * (scores - tracks["belief"])
        matched = tracks[rows]
        motion.correct(matched, centre_xy[columns], size_px[columns])
        begin(matched, (matched["hits"] == 0) & (scores[rows] >= threshold), time_s)
        matched["hits"] += scores[rows] >= threshold
        # Faint detections carry a confirmed track across a bad patch, but cannot keep it alive by themselves.
        matched["seen_s"][(matched["id"] == NO_TRACK) | (scores[rows] >= threshold / 2)] = time_s
        identity.follow_course(matched, scores[rows] >= threshold, time_s)
        tracks[rows] = matched
        for row in identity.proven(tracks, elapsed_s, threshold, wary):
            if identity.is_new(tracks, row, time_s):
                tracks["id"][row] = self._last_id = self._last_id + 1

        belief, track_id = found.score / 3, np.full(len(found), NO_TRACK)
        belief[columns], track_id[columns] = matched["belief"], tracks["id"][rows]
        fresh = found.score >= _MIN_SCORE
        fresh[columns] = False
        born = np.zeros(fresh.sum(), TRACK)
        motion.start(born, centre_xy[fresh], size_px[fresh])
        born["id"], born["belief"], born["seen_s"] = NO_TRACK, belief[fresh], time_s
        born["score"] = found.score[fresh]
        born["hits"] = found.score[fresh] >= threshold
        begin(born, born["hits"] > 0, time_s)
        patience_s = np.select(
            [tracks["id"] == NO_TRACK, tracks["travelled"]], [_UNCONFIRMED_LOST_S, _HIDDEN_S], LOST_S
        )
        alive, place_xy = time_s - tracks["seen_s"] <= patience_s, tracks["centre_xy"]
        # What has left the picture is gone, and must not be mistaken for the next thing to enter there.
        outside_px = np.maximum(-place_xy, place_xy - self._size_wh).max(axis=1)
        alive &= outside_px < tracks["size_px"] + 4
        self._tracks = np.concatenate([tracks[alive], born])[:MAX_TRACKS]
        return replace(found, score=_OWN_SHARE * found.score + (1 - _OWN_SHARE) * belief, track_id=track_id)

    def _match(self, found: Detections) -> tuple[Ints, Ints]:
        """Pairs of track and detection. Each gains by how likely the step is, and how likely both are to be real."""
        variance = motion.spread(self._tracks)[:, None]
        squared_px: Floats = cdist(self._tracks["centre_xy"], found.centre_xy, "sqeuclidean")
        reach_px = np.maximum(self._tracks["size_px"], _MAX_REACH_PX) * ~hidden(self._tracks, self._time_s)
        rows, columns = np.nonzero(
            (squared_px < np.minimum(_GATE * variance, reach_px[:, None] ** 2)) & (found.score >= _MIN_SCORE)
        )
        near_var = variance[rows, 0]
        likelihood = found.score[columns] ** 2 * np.exp(-squared_px[rows, columns] / near_var / 2) / near_var
        likelihood *= np.exp(-(unlike(self._tracks["size_px"][rows], found.size_wh.max(axis=1)[columns]) ** 2) / 2)
        # The longer a confirmed track has been unseen, the better a detection must be to claim it.
        least = _MIN_LIKELIHOOD / self._tracks["size_px"][rows] ** 2
        likelihood *= (likelihood >= least) | (self._tracks["id"][rows] == NO_TRACK)
        gain = np.zeros_like(squared_px)
        # A root rather than a logarithm, so that one good pair is worth more than two poor ones.
        gain[rows, columns] = (self._tracks["belief"][rows] * likelihood) ** 0.3
        rows, columns = linear_sum_assignment(gain, maximize=True)
        paired = gain[rows, columns] > 0
        return rows[paired], columns[paired]
