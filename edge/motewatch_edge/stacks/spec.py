"""What a model wants to be shown."""

from typing import Annotated, Literal

import cv2
from pydantic import BaseModel, Field

from motewatch_edge.arrays import Image

MAX_LOOKAHEAD_S = 0.5


class StackSpec(BaseModel, frozen=True, extra="forbid"):
    offsets_s: tuple[Annotated[float, Field(ge=-10, le=MAX_LOOKAHEAD_S)], ...] = Field(min_length=1, max_length=32)
    """For each, the frame that far from the one being judged."""
    colour: Literal["grey", "rgb"] = "grey"
    """A frame gives one plane, or three: red, green and blue."""
    memory_s: float | None = Field(None, gt=0)
    """If set, two more planes follow, background and restlessness, which forget with this time constant."""
    size_multiple: int = Field(1, ge=1, le=128)
    """Planes are extended right and down, by repeating their edge, to a multiple of this."""

    def extended(self, image: Image) -> Image:
        below, right = (-side % self.size_multiple for side in image.shape[:2])
        return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE) if right or below else image

    @property
    def lookahead_s(self) -> float:
        return max(*self.offsets_s, 0.0)

    @property
    def planes_per_frame(self) -> int:
        return 3 if self.colour == "rgb" else 1

    @property
    def plane_names(self) -> list[str]:
        parts = ("_red", "_green", "_blue") if self.colour == "rgb" else ("",)
        frames = [f"frame_{index}{part}" for index in range(len(self.offsets_s)) for part in parts]
        return [*frames, "background", "restlessness"] if self.memory_s else frames
