"""When a track has proved to be an object, and whether that is one that is known already."""

import math

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.detections import NO_TRACK
from motewatch_edge.tracking.motion import Table
from motewatch_edge.tracking.table import in_view, unlike

_CONFIRM_S, _CONFIRM_HITS = 0.12, 3
_WARY_CONFIRM_S, _WARY_TRAVEL_PX, _WARY_SHARE = 0.05, 18, 0.45
_COURSE_S, _TRAVEL_PX = 0.5, 8
_IN_PIECES_PX, _WIDEST_S = 32, 4.0


def proven(tracks: Table, elapsed_s: float, threshold: float, wary: bool) -> Ints:
    """Adds each track's latest score to its evidence, and returns the rows without an id that now have enough."""
    surplus = tracks["score"][:, None] - (threshold, threshold + _WARY_SHARE * (1 - threshold))
    tracks["evidence_s"] = np.maximum(tracks["evidence_s"] + elapsed_s * surplus, 0)
    unknown = tracks["id"] == NO_TRACK
    afresh = unknown & (tracks["evidence_s"][:, 0] == 0)
    tracks["anchor_xy"][afresh], tracks["travelled"][afresh] = tracks["centre_xy"][afresh], False
    good, strong = (tracks["evidence_s"] >= (_WARY_CONFIRM_S if wary else _CONFIRM_S)).T
    enough = strong | (good & _beyond(tracks, _WARY_TRAVEL_PX)) if wary else good
    return np.flatnonzero(enough & unknown & (tracks["hits"] >= _CONFIRM_HITS))


def is_new(tracks: Table, row: int, time_s: float) -> bool:
    """If not, the track has either taken the place of a known one, or is to wait because it is a part of one."""
    new, known = tracks[row], in_view(tracks, time_s)
    apart_px = np.abs(tracks["centre_xy"] - new["centre_xy"]).max(axis=1)
    whole_px = np.maximum(tracks["widest_px"], new["size_px"])
    # A large object comes into view, and leaves it, a piece at a time.
    # Its box may also fall short of a wheel or a tail, which gives itself away by keeping pace.
    pace = np.hypot(*(tracks["velocity_xy"] - new["velocity_xy"]).T) < 0.3 * np.hypot(*new["velocity_xy"])
    pieces = known & (whole_px >= _IN_PIECES_PX) & (apart_px < np.where(pace, 1.2, 0.8) * whole_px)
    if (pieces & (tracks["sure_s"] == time_s) & (tracks["widest_px"] > new["size_px"])).any():
        return False
    old = int(np.where(pieces, apart_px, np.inf).argmin()) if pieces.any() else _forerunner(tracks, row)
    if old is not None:
        for inherited in ("id", "origin", "travelled", "widest_px"):
            tracks[inherited][row] = tracks[inherited][old]
        tracks["id"][old], tracks["evidence_s"][old], tracks["seen_s"][old] = NO_TRACK, 0, -math.inf
    return old is None


def follow_course(tracks: Table, sure: Mask, time_s: float) -> None:
    """Only good detections count: as an object goes behind leaves, its track strays after whatever flickers there."""
    some = tracks[sure]
    unseen_s: Floats = time_s - some["sure_s"]
    weight = np.where(some["id"] == NO_TRACK, 1, -np.expm1(-unseen_s / _COURSE_S))[:, None]
    some["course_velocity_xy"] += weight * (some["velocity_xy"] - some["course_velocity_xy"])
    some["widest_px"] = np.maximum(some["widest_px"] * np.exp(-unseen_s / _WIDEST_S), some["size_px"])
    some["course_xy"], some["sure_s"] = some["centre_xy"], time_s
    some["travelled"] |= _beyond(some, _TRAVEL_PX)
    tracks[sure] = some


def _beyond(tracks: Table, least_px: float) -> Mask:
    far: Mask = np.hypot(*(tracks["centre_xy"] - tracks["anchor_xy"]).T) > least_px + tracks["size_px"] / 2
    return far


def _forerunner(tracks: Table, row: int) -> int | None:
    """The confirmed track that was last seen well before this one began, and on whose course this one lies."""
    new, velocity_xy = tracks[row], tracks["course_velocity_xy"]
    speed, gap_s = np.hypot(*velocity_xy.T), np.abs(new["sure_s"] - tracks["sure_s"])
    astray = np.hypot(*(tracks["course_xy"] - new["centre_xy"]).T) / (6 + tracks["size_px"] + 0.35 * speed * gap_s)
    turned = np.hypot(*(velocity_xy - new["velocity_xy"]).T) / (10 + 2 * tracks["size_px"] + 0.6 * speed)
    misfit = np.max([astray, turned, np.abs(unlike(tracks["size_px"], new["size_px"])) / 1.3], axis=0)
    misfit[(tracks["id"] == NO_TRACK) | (tracks["sure_s"] >= new["origin"][0])] = np.inf
    return int(misfit.argmin()) if misfit.min() < 1 else None
