"""Everything that decides a training run."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field


class TrainSettings(BaseModel, frozen=True, extra="forbid"):
    out: Path
    data: Path | None = None
    """Labelled clips. Without them, training uses generated scenes alone."""
    backdrops: Path | None = None
    """A folder of still pictures for generated objects to move over."""
    licences: tuple[str, ...] = ()
    """If given, only clips under one of these licences are trained on."""
    validation_sites: tuple[str, ...] | None = None
    """Sites that are only scored. By default, every fifth in alphabetical order."""
    exact_boxes: bool = False
    """The clips' boxes fit their objects, so sizes may be learned from them as well as from generated objects."""
    scale: Literal["n", "s", "m", "l", "x"] = "n"
    size: int = Field(96, ge=32, le=1024, multiple_of=16)
    weights: str = "none"
    device: str = "auto"
    max_steps: int = Field(12_000, ge=1)
    max_minutes: float | None = Field(None, gt=0)
    """The schedule is squeezed to end by then, so the run is no longer repeatable to the bit."""
    batch: int = Field(32, ge=2)
    learning_rate: float = Field(3e-3, gt=0)
    reuse: float = Field(8, ge=1)
    """How many times, on average, each crop is shown."""
    pool: int = Field(12_000, ge=64)
    """How many crops are held to draw batches from. Each takes 8 bytes a pixel of the device's memory."""
    workers: int | None = Field(None, ge=0)
    """Processes that make episodes. By default a quarter of the cores, or all but one beside a GPU."""
    threshold: float = Field(0.6, gt=0, lt=1)
    seed: int = Field(0, ge=0)
