"""What a model file says about itself."""

from typing import Literal

from pydantic import BaseModel, Field, field_serializer

from motewatch_edge.detection.tiles import Tiling
from motewatch_edge.detection.zoom import Zoom
from motewatch_edge.stacks.spec import StackSpec

METADATA_KEY = "motewatch"
FORMAT_VERSION = 2


class ModelMetadata(BaseModel, frozen=True):
    """Stored as JSON under METADATA_KEY in the ONNX file's own metadata."""

    format_version: int = FORMAT_VERSION
    name: str
    stack: StackSpec
    classes: tuple[str, ...] = Field(min_length=1)
    output: Literal["boxes", "oriented"] = "boxes"
    """One output of rows: left, top, right, bottom, score, class. An oriented row has a seventh number, the degrees
    by which that box is turned clockwise about its centre."""
    threshold: float = Field(gt=0, lt=1)
    """The score above which a track gathers evidence that it is real, and is shown."""
    tiling: Tiling | None = None
    """None for a network that sees every picture at its own resolution."""
    zoom: Zoom | None = None

    @property
    def columns(self) -> int:
        return 7 if self.output == "oriented" else 6

    @property
    def for_stills(self) -> bool:
        return bool(self.tiling or self.zoom) and self.stack.offsets_s == (0,)

    @field_serializer("format_version")
    def _oldest_that_fits(self, _: int) -> int:
        """Earlier releases pass over keys that they do not know, so they must refuse a file that depends on one."""
        return 2 if self.output == "oriented" or self.tiling or self.zoom else 1
