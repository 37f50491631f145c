"""What is known to be in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.boxes import Boxes
from motewatch_edge.detection.geometry import outline

MIN_SIDE_PX = 15
"""What Temporal-YOLOv8 grows small boxes to, in training and in scoring."""


class Kind(IntEnum):
    EXACT = 1
    """The box is the object's outline."""
    LOOSE = 2
    """The object is somewhere near the middle of the box, as when a person labels something 3 px wide."""
    IGNORED = 3
    """Finding it is neither a hit nor a mistake."""
    REGION = 4
    """An area in doubt. It is painted black in training, and nothing in it counts either way."""


@dataclass(frozen=True, slots=True, eq=False)
class Labels(Boxes):
    kind: Ints
    track_id: Ints
    """-1 where it is not known."""
    class_id: Ints
    corners: Floats | None = None
    """(n, 4, 2) if the boxes are oriented, and then `xyxy` holds their upright bounds."""

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]] | Floats = ()) -> Self:
        """Each row is left, top, right, bottom, kind, track id."""
        table = np.asarray(rows, np.float64).reshape(-1, 6)
        return cls(table[:, :4], table[:, 4].astype(int), table[:, 5].astype(int), np.zeros(len(table), int))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        parts = parts or [cls.from_rows()]
        oriented = any(part.corners is not None for part in parts)
        xyxy, kind, track_id, class_id = (
            np.concatenate([getattr(part, name) for part in parts]) for name in cls.__match_args__[:4]
        )
        return cls(xyxy, kind, track_id, class_id, np.concatenate([p.outline for p in parts]) if oriented else None)

    @property
    def counted(self) -> Mask:
        return np.less(self.kind, Kind.IGNORED)

    @property
    def regions(self) -> Mask:
        in_doubt: Mask = np.equal(self.kind, Kind.REGION)
        return in_doubt

    @property
    def outline(self) -> Floats:
        """The four corners of each box, oriented or not."""
        return outline(self.xyxy) if self.corners is None else self.corners

    def moved(self, shift_xy: Floats, scale: float | Floats = 1.0) -> Self:
        """Scaled about the origin, then shifted. A scale may be one for each axis, and a negative one mirrors."""
        ends = np.sort(self.xyxy.reshape(-1, 2, 2) * scale + shift_xy, axis=1)
        corners = None if self.corners is None else self.corners * scale + shift_xy
        return replace(self, xyxy=ends.reshape(-1, 4), corners=corners)

    def grown(self, side_px: float = MIN_SIDE_PX) -> Self:
        """Each side that is shorter grows to `side_px` about its centre. Regions stay as they were drawn."""
        more_wh = (side_px - self.size_wh).clip(0) / 2 * ~self.regions[:, None]
        return replace(self, xyxy=self.xyxy + np.hstack([-more_wh, more_wh]))

    def ignoring(self, which: Mask) -> Self:
        return replace(self, kind=np.where(which & self.counted, Kind.IGNORED, self.kind))

    def seen_in(self, size_wh: tuple[int, int]) -> Self:
        """Without what lies well outside the picture. Whatever has its centre just outside is ignored."""
        centre_xy = self.centre_xy
        outside_xy = np.maximum(-centre_xy, centre_xy - size_wh)
        near: Mask = (outside_xy - self.size_wh / 2).max(axis=1) < 4
        return self.ignoring(outside_xy.max(axis=1) >= 0)[near]

    def __getitem__(self, which: Mask | Ints | slice) -> Self:
        corners = None if self.corners is None else self.corners[which]
        return type(self)(self.xyxy[which], self.kind[which], self.track_id[which], self.class_id[which], corners)

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])


def from_ltwh(ltwh: Floats) -> Floats:
    """From left, top, width and height to left, top, right and bottom."""
    return np.hstack([ltwh[:, :2], ltwh[:, :2] + ltwh[:, 2:4]])
