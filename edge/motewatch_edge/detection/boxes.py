"""What detections and labels have in common."""

from dataclasses import dataclass

from motewatch_edge.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Boxes:
    xyxy: Floats
    """Left, top, right and bottom, in pixels from the picture's top left corner."""

    @property
    def centre_xy(self) -> Floats:
        centre_xy: Floats = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        return centre_xy

    @property
    def size_wh(self) -> Floats:
        size_wh: Floats = self.xyxy[:, 2:] - self.xyxy[:, :2]
        return size_wh

    def __len__(self) -> int:
        return len(self.xyxy)
