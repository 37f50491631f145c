"""The one type that detections have, from the network to the scorer."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple, Self, overload

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.boxes import Boxes

NO_TRACK = -1


class Detection(NamedTuple):
    xyxy: tuple[float, float, float, float]
    score: float
    class_id: int
    track_id: int


@dataclass(frozen=True, slots=True, eq=False)
class Detections(Boxes):
    """Parallel arrays, one row for each detection. Index it with a mask to filter, or loop over it for single ones."""

    score: Floats
    class_id: Ints
    track_id: Ints
    """-1 unless the detection belongs to a confirmed track."""

    def __post_init__(self) -> None:
        rows = len(self.xyxy)
        shapes = [getattr(self, field.name).shape for field in fields(self)]
        if shapes != [(rows, 4), (rows,), (rows,), (rows,)]:
            raise ValueError(f"expected the shapes (n, 4), (n,), (n,) and (n,); got {shapes}")

    @classmethod
    def from_rows(cls, rows: Floats) -> Self:
        """Each row is left, top, right, bottom, score, class."""
        rows = np.asarray(rows, np.float64).reshape(-1, 6)
        return cls(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), np.full(len(rows), NO_TRACK))

    @overload
    def __getitem__(self, which: int) -> Detection: ...
    @overload
    def __getitem__(self, which: Mask | Ints | slice) -> Self: ...
    def __getitem__(self, which: int | Mask | Ints | slice) -> Detection | Self:
        if isinstance(which, int | np.integer):
            return next(iter(self[np.array([which])]))
        return type(self)(self.xyxy[which], self.score[which], self.class_id[which], self.track_id[which])

    def __iter__(self) -> Iterator[Detection]:
        boxes = map(tuple, self.xyxy.tolist())
        return map(Detection, boxes, self.score.tolist(), self.class_id.tolist(), self.track_id.tolist())
