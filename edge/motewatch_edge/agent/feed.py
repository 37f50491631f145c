"""Live detections, for whoever is listening."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Full, Queue
from typing import NamedTuple

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.model import Model

_BACKLOG = 256


class Analysed(NamedTuple):
    camera: str
    wall_s: float
    model: Model
    confirmed: Detections
    candidates: Detections


class Feed:
    def __init__(self) -> None:
        self._listeners: set[Queue[Analysed]] = set()

    def publish(self, analysed: Analysed) -> None:
        for listener in self._listeners.copy():
            with suppress(Full):
                listener.put_nowait(analysed)

    @contextmanager
    def listen(self) -> Iterator[Queue[Analysed]]:
        listener: Queue[Analysed] = Queue(_BACKLOG)
        self._listeners.add(listener)
        try:
            yield listener
        finally:
            self._listeners.discard(listener)
