"""What a model file says about itself."""

from typing import Literal

from pydantic import BaseModel, Field

from motewatch_edge.stacks.spec import StackSpec

METADATA_KEY = "motewatch"
FORMAT_VERSION = 1


class ModelMetadata(BaseModel, frozen=True):
    """Stored as JSON under METADATA_KEY in the ONNX file's own metadata."""

    format_version: int = FORMAT_VERSION
    name: str
    stack: StackSpec
    classes: tuple[str, ...] = Field(min_length=1)
    output: Literal["boxes"] = "boxes"
    """One output of rows: left, top, right, bottom, score, class."""
    threshold: float = Field(gt=0, lt=1)
    """The score above which a track gathers evidence that it is real, and is shown."""
