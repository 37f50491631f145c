"""Everything that decides a training run. The defaults are those of `mote`; each other variant replaces some."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

Scale = Literal["n", "s", "m", "l", "x"]
LoaderName = Literal["balanced", "crops", "whole", "stock"]
Chance = Annotated[float, Field(ge=0, le=1)]

FAMILY_SETTINGS = {
    "mote": {"backdrops", "exact_boxes", "pool"},
    "yolo": {"offsets_s", "past_only", "colour", "stride_4", "keep_classes", "loader", "min_box_px", "pool_mb"}
    | {"clahe_chance", "rescale_chance", "flip_chance"},
}
"""Those that mean nothing to another family."""


class Source(BaseModel, frozen=True, extra="forbid"):
    """One dataset. As text it is PATH, or PATH=WEIGHT."""

    path: Path
    weight: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Its share of the samples, relative to the others'. By default 1."""
    format: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str) and (weighed := re.fullmatch(r"(.+)=([-\d.]+)", value)) and not Path(value).exists():
            return {"path": weighed[1], "weight": weighed[2]}
        return {"path": value} if isinstance(value, str | Path) else value


class TrainSettings(BaseModel, frozen=True, extra="forbid"):
    out: Path
    data: tuple[Source, ...] = ()
    data_format: str | None = None
    licences: tuple[str, ...] = ()
    """If given, only clips under one of these licences are trained on."""
    validation_sites: tuple[str, ...] | None = None
    """Sites that are only scored. By default a dataset's own val split, or every fifth site in alphabetical order."""
    scale: Scale = "n"
    size: int = Field(96, ge=32, le=4096, multiple_of=16)
    weights: str = "none"
    device: str = "auto"
    mixed_precision: bool = True
    max_steps: int = Field(12_000, ge=1)
    epochs: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Sets the number of steps, at one training picture for each labelled frame."""
    max_minutes: float | None = Field(None, gt=0)
    """The schedule is squeezed to end by then, so the run is no longer repeatable to the bit."""
    batch: int = Field(32, ge=2)
    learning_rate: float = Field(3e-3, gt=0)
    warm_up_steps: int = Field(1, ge=1)
    """The warm-up takes at least this many, and at least 3% of the run. By default 100 when starting from weights."""
    weight_decay: float = Field(0.03, ge=0)
    reuse: float = Field(8, ge=1)
    """How many training pictures, on average, are made for each stack that is built. More for a large frame."""
    workers: int | None = Field(None, ge=0)
    """Processes that make samples. By default a few of the cores, or most of them beside a GPU."""
    validations: int = Field(4, ge=1)
    """How many checkpoints, evenly spaced, compete to be the best."""
    checkpoint_s: float = Field(60, ge=0)
    threshold: float | None = Field(None, gt=0, lt=1)
    """By default it is chosen on the validation data."""
    seed: int = Field(0, ge=0)

    backdrops: Path | None = None
    """A folder of still pictures for generated objects to move over."""
    exact_boxes: bool = False
    """The clips' boxes fit their objects, so sizes may be learned from them as well as from generated objects."""
    pool: int = Field(12_000, ge=64)
    """How many crops are held to draw batches from. Each takes 8 bytes a pixel of the device's memory."""

    offsets_s: tuple[float, ...] = (0,)
    past_only: bool = False
    """Moves every offset back until none lies ahead, so that results come without delay."""
    colour: Literal["grey", "rgb"] = "grey"
    stride_4: bool = False
    keep_classes: bool = False
    loader: LoaderName = "balanced"
    min_box_px: float = Field(0, ge=0, le=256)
    clahe_chance: Chance = 0
    rescale_chance: Chance = 0
    flip_chance: Chance = 0
    pool_mb: int = Field(2048, ge=16)
    """The memory for decoded stacks, shared among the workers and the datasets."""
    weights_url: str = "https://github.com/ultralytics/assets/releases/download/v8.3.0"
    """Where weights that are asked for by name are fetched from."""

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else () if value is None else (value,)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """They hold only where nothing was given."""
        return self.model_copy(update={name: defaults[name] for name in defaults.keys() - self.model_fields_set})
