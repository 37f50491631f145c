"""All that is known of one confirmed track, in bounded space."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detection
from motewatch_proto.streams import MAX_NAME_LENGTH
from motewatch_proto.v1.records_pb2 import Event, TrailPoint

MAX_TRAIL = 128


@dataclass
class Sighting:
    trail: list[tuple[float, float, float]]
    """Time, x and y. The last point is always the latest; the rest are thinned as it grows."""
    zones: set[str] = field(default_factory=set)
    crops: list[Image] = field(default_factory=list)
    size_wh: Floats = field(default_factory=lambda: np.zeros(2))
    score: float = 0.0
    _votes: dict[str, float] = field(default_factory=dict)
    _count: int = 0
    _interval_s: float = 0.25

    def add(self, time_s: float, found: Detection, class_name: str) -> None:
        left, top, right, bottom = found.xyxy
        self._count += 1
        self.size_wh += (np.array([right - left, bottom - top]) - self.size_wh) / self._count
        self.score = max(self.score, found.score)
        self._votes[class_name] = self._votes.get(class_name, 0) + found.score
        if len(self.trail) > 1 and self.trail[-1][0] - self.trail[-2][0] < self._interval_s:
            self.trail.pop()
        if len(self.trail) == MAX_TRAIL:
            self.trail, self._interval_s = self.trail[::2], 2 * self._interval_s
        self.trail.append((time_s, (left + right) / 2, (top + bottom) / 2))

    @property
    def duration_s(self) -> float:
        return self.trail[-1][0] - self.trail[0][0]

    @property
    def speed_px_s(self) -> float:
        length_px = sum(math.dist(a[1:], b[1:]) for a, b in pairwise(self.trail))
        return length_px / self.duration_s if self.duration_s else 0.0

    def describe(self, event: Event) -> None:
        start_s = event.source_time_s = self.trail[0][0]
        event.duration_s, event.speed_px_s, event.score = self.duration_s, self.speed_px_s, self.score
        event.class_name = max(self._votes, key=self._votes.__getitem__)[:MAX_NAME_LENGTH]
        event.width_px, event.height_px = self.size_wh
        event.zones[:] = sorted(self.zones)
        del event.trail[:]
        event.trail.extend(TrailPoint(time_s=time_s - start_s, x=x, y=y) for time_s, x, y in self.trail)
