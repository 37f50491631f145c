"""What is known to be in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.boxes import Boxes


class Kind(IntEnum):
    EXACT = 1
    """The box is the object's outline."""
    LOOSE = 2
    """The object is somewhere near the middle of the box, as when a person labels something 3 px wide."""
    IGNORED = 3
    """Finding it is neither a hit nor a mistake."""


@dataclass(frozen=True, slots=True, eq=False)
class Labels(Boxes):
    kind: Ints
    track_id: Ints

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]] | Floats = ()) -> Self:
        """Each row is left, top, right, bottom, kind, track id."""
        table = np.asarray(rows, np.float64).reshape(-1, 6)
        return cls(table[:, :4], table[:, 4].astype(int), table[:, 5].astype(int))

    @property
    def counted(self) -> Mask:
        return np.not_equal(self.kind, Kind.IGNORED)

    def moved(self, shift_xy: Floats, scale: float = 1.0) -> Self:
        """Scaled about the origin, then shifted."""
        return replace(self, xyxy=self.xyxy * scale + np.concatenate([shift_xy, shift_xy]))

    def seen_in(self, size_wh: tuple[int, int]) -> Self:
        """Without what lies well outside the picture. Whatever has its centre just outside is ignored."""
        outside_xy = np.maximum(-self.centre_xy, self.centre_xy - size_wh)
        near = (outside_xy < self.size_wh / 2 + 4).all(axis=1)
        kind = np.where((outside_xy >= 0).any(axis=1), Kind.IGNORED, self.kind)
        return type(self)(self.xyxy[near], kind[near], self.track_id[near])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in self.__match_args__)
        )
