"""Where things go in the report's charts, in a square of 100 with the origin at its top left."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

_LABEL_HEIGHT = 5.0


class Axis(NamedTuple):
    low: float
    high: float
    ticks: tuple[float, ...]
    log: bool = False

    @classmethod
    def linear(cls, values: Sequence[float]) -> Self:
        """For scores, from 0 to 1 at most."""
        step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if max(values) - min(values) <= 5 * step)
        first = max(math.floor(min(values) / step - 0.1), 0)
        last = min(math.ceil(max(values) / step + 0.1), round(1 / step))
        return cls(first * step, last * step, tuple(round(at * step, 2) for at in range(first, last + 1)))

    @classmethod
    def logarithmic(cls, values: Sequence[float]) -> Self:
        leads = (1, 2, 5) if max(values) < 100 * min(values) else (1,)
        marks = [lead * 10.0**power for power in range(-3, 9) for lead in leads]
        low, high = max(m for m in marks if m < min(values) / 1.05), min(m for m in marks if m > max(values) * 1.05)
        return cls(low, high, tuple(mark for mark in marks if low <= mark <= high), log=True)

    def at(self, value: float) -> float:
        low, high, place = map(math.log, (self.low, self.high, value)) if self.log else (self.low, self.high, value)
        return round(100 * (place - low) / (high - low), 2)


def mean_curve(curves: Sequence[Sequence[float]]) -> str:
    """The points of a polyline, up to where the last seed's precision falls to nothing."""
    precision = np.mean(curves, axis=0)
    points = list(zip(np.linspace(0, 100, len(precision)), 100 - 100 * precision, strict=True))
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points[: np.count_nonzero(precision) + 1])


def apart(heights: Sequence[float]) -> list[float]:
    """For labels that are given from the top down, heights at which they do not overlap."""
    placed: list[float] = []
    for height in heights:
        placed.append(max(height, placed[-1] + _LABEL_HEIGHT) if placed else height)
    return [min(height, 100 - _LABEL_HEIGHT * (len(placed) - 1 - at)) for at, height in enumerate(placed)]
