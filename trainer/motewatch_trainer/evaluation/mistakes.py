"""The worst misses and false alarms, as enlarged crops."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motewatch_edge.arrays import Floats, Image, Ints
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.sheets import enlarged, outlined, span_px
from motewatch_trainer.metrics.pool import Pool

SHOWN = 8

_CROP_PX = 132
_PLACE_PX = 48
_FALSE = (60, 60, 255)


@dataclass(frozen=True, eq=False)
class Mistake:
    clip: Clip
    frame: int
    xyxy: Floats
    score: float
    """For a miss, the best that the label got in that frame."""
    frames: int
    """How many like it there are, of that track or at that place."""
    false: bool

    def crops(self) -> Iterator[Image]:
        """Half a second before, the frame itself, and half a second after: a tiny object is known by its motion."""
        clip, box = self.clip, Labels.from_rows([(*self.xyxy, Kind.LOOSE, -1)])
        indices = np.unique((self.frame + round(clip.fps / 2) * np.arange(-1, 2)).clip(0, clip.length - 1))
        for index, frame in clip.frames(indices) if clip.media else ():
            crop, shift_xy, scale = enlarged(frame.bgr(), box.centre_xy[0], span_px(box.size_wh), _CROP_PX)
            if index == self.frame:
                outlined(crop, clip.timeline.at(index).moved(shift_xy, scale))
                outlined(crop, box.grown(10).moved(shift_xy, scale)[: self.false], _FALSE)
            yield crop


def misses(pool: Pool) -> list[Mistake]:
    """One for each track, by how much of AP it cost. It is shown in the middle of its worst frames."""
    truth, pictures = pool.truth[pool.counted], pool.truth_pictures[pool.counted]
    cost, hits = 1 - pool.centre.credit, pool.centre.hits
    poor = np.flatnonzero(cost > 0.5)
    group = _groups(pool, pictures[poor], truth.track_id[poor], truth.centre_xy[poor])
    mistakes = []
    for worst in np.argsort(-np.bincount(group, cost[poor]), kind="stable")[:SHOWN]:
        rows = poor[group == worst]
        lowest = rows[hits[rows] == hits[rows].min()]
        row = lowest[len(lowest) // 2]
        mistakes.append(_mistake(pool, pictures[row], truth.xyxy[row], hits[row], len(rows), false=False))
    return mistakes


def false_alarms(pool: Pool) -> list[Mistake]:
    """The highest scores, one for each track."""
    which = pool.judged & ~pool.on_a_label
    found, pictures = pool.found[which], pool.found_pictures[which]
    order = np.argsort(-found.score, kind="stable")
    group = _groups(pool, pictures, found.track_id, found.centre_xy)
    _, firsts, counts = np.unique(group[order], return_index=True, return_counts=True)
    rows = order[np.sort(firsts)[:SHOWN]]
    return [_mistake(pool, pictures[row], found.xyxy[row], found.score[row], counts[group[row]], True) for row in rows]


def _groups(pool: Pool, pictures: Ints, track_id: Ints, centre_xy: Floats) -> Ints:
    """By clip and track, or where there is no id, by clip and place."""
    place = (centre_xy.clip(0, 2**15) // _PLACE_PX) @ (1, 2**10)
    key = pool.clip_of(pictures) * 2.0**32 + np.where(track_id >= 0, track_id % 2**30 + 2**21, place)
    groups: Ints = np.unique(key, return_inverse=True)[1]
    return groups


def _mistake(pool: Pool, picture: Ints, xyxy: Floats, score: float, frames: int, false: bool) -> Mistake:
    at = int(pool.clip_of(picture))
    return Mistake(pool.clips[at], int(picture - pool.starts[at]), xyxy, float(score), int(frames), false)
