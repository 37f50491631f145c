"""The one type that detections have, from the network to the scorer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, overload

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.boxes import Boxes
from motewatch_edge.detection.geometry import bounds, outline, turned, unturned

NO_TRACK = -1


class Detection(NamedTuple):
    xyxy: tuple[float, float, float, float]
    score: float
    class_id: int
    track_id: int
    corners: tuple[tuple[float, float], ...] | None = None
    angle_deg: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Detections(Boxes):
    """Parallel arrays, one row for each detection. Index it with a mask to filter, or loop over it for single ones."""

    score: Floats
    class_id: Ints
    track_id: Ints
    """-1 unless the detection belongs to a confirmed track."""
    corners: Floats | None = field(default=None, kw_only=True)
    """(n, 4, 2) if the boxes are oriented, and then `xyxy` holds their upright bounds."""

    def __post_init__(self) -> None:
        rows = len(self.xyxy)
        shapes = [getattr(self, name).shape for name in self.__match_args__]
        if shapes != [(rows, 4), (rows,), (rows,), (rows,)]:
            raise ValueError(f"expected the shapes (n, 4), (n,), (n,) and (n,); got {shapes}")
        if self.corners is not None and self.corners.shape != (rows, 4, 2):
            raise ValueError(f"expected corners of the shape {(rows, 4, 2)}; got {self.corners.shape}")

    @classmethod
    def from_rows(cls, rows: Floats) -> Self:
        """Each row is left, top, right, bottom, score, class, and perhaps the degrees by which the box is turned."""
        rows = np.asarray(rows, np.float64)
        rows = rows if rows.shape[1:] == (7,) else rows.reshape(-1, 6)
        corners = turned(rows[:, :4], rows[:, 6]) if rows.shape[1] == 7 else None
        xyxy = rows[:, :4] if corners is None else bounds(corners)
        return cls(xyxy, rows[:, 4], rows[:, 5].astype(int), np.full(len(rows), NO_TRACK), corners=corners)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Oriented if any part is."""
        parts = parts or [cls.from_rows(np.empty(0))]
        oriented = any(part.corners is not None for part in parts)
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in cls.__match_args__)
        return cls(*columns, corners=np.concatenate([part.outline for part in parts]) if oriented else None)

    @property
    def outline(self) -> Floats:
        """The four corners of each box, oriented or not."""
        return outline(self.xyxy) if self.corners is None else self.corners

    @property
    def angle_deg(self) -> Floats | None:
        """If the boxes are oriented, how far each one's longer side is turned clockwise from level: -90 up to 90."""
        return None if self.corners is None else unturned(self.corners)[1]

    @overload
    def __getitem__(self, which: int) -> Detection: ...
    @overload
    def __getitem__(self, which: Mask | Ints | slice) -> Self: ...
    def __getitem__(self, which: int | Mask | Ints | slice) -> Detection | Self:
        if isinstance(which, int | np.integer):
            return next(iter(self[np.array([which])]))
        columns = self.xyxy[which], self.score[which], self.class_id[which], self.track_id[which]
        return type(self)(*columns, corners=None if self.corners is None else self.corners[which])

    def __iter__(self) -> Iterator[Detection]:
        columns = map(tuple, self.xyxy.tolist()), self.score.tolist(), self.class_id.tolist(), self.track_id.tolist()
        if self.corners is None:
            return map(Detection, *columns, strict=True)
        corners = (tuple(map(tuple, one)) for one in self.corners.tolist())
        return map(Detection, *columns, corners, unturned(self.corners)[1].tolist(), strict=True)
