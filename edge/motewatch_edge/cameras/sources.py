"""What the agent needs of anything that gives frames."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Protocol

from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import open_recording


@dataclass(frozen=True, slots=True)
class Arrival:
    frame: Frame
    arrived_s: float
    """By the monotonic clock."""


@dataclass(frozen=True, slots=True)
class Outage:
    """The connection ended or could not be made. The source tries again by itself."""

    problem: str


class Throttle:
    """Chooses `rate` frames a second, and counts the frames of a source."""

    def __init__(self, rate: float | None) -> None:
        self.decoded = 0
        self.dropped = 0.0
        """Frames that would have been chosen, but were never decoded because decoding had fallen behind."""
        self._interval_s = 1 / rate if rate else 0.0
        self._due_s = -math.inf

    def wants(self, time_s: float) -> bool:
        self.decoded += 1
        if time_s < self._due_s - self._interval_s / 10:
            return False
        self._due_s = max(self._due_s, time_s - self._interval_s / 2) + self._interval_s
        return True

    def drop(self, duration_s: float) -> None:
        self.dropped += min(duration_s / self._interval_s, 1) if self._interval_s else 1


class Source(Protocol):
    live: bool
    """It will not wait, so frames are skipped when analysis falls behind."""

    def read(self, throttle: Throttle, stop: Event) -> Iterator[Arrival | Outage]:
        """Times always rise. It ends soon after `stop` is set, and otherwise only if it is not live."""


class FileSource:
    live = False

    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps = path, fps

    def read(self, throttle: Throttle, stop: Event) -> Iterator[Arrival | Outage]:
        for frame in open_recording(self._path, self._fps):
            if stop.is_set():
                return
            if throttle.wants(frame.time_s):
                yield Arrival(frame, time.monotonic())
