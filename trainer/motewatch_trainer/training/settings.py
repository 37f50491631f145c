"""Everything that decides a training run. The defaults are those of `mote`; each other variant replaces some."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, Field, field_validator, model_validator

from motewatch_edge.detection.tiles import Tiling

Scale = Literal["n", "s", "m", "l", "x"]
LoaderName = Literal["balanced", "crops", "whole", "stock"]
PackageName = Literal["none", "default", "geometric", "colour"]
AttentionKind = Literal["se", "cbam", "none"]
Gate = Literal["sigmoid", "tanh"]
Chance = Annotated[float, Field(ge=0, le=1)]

USUAL_TILE_PX = 1024
DESIGNS: dict[int, tuple[AttentionKind, ...]] = {
    1: ("se", "se", "se", "se", "se"),
    2: ("cbam", "cbam", "cbam", "cbam", "cbam"),
    3: ("se", "se", "se", "cbam", "cbam"),
    4: ("cbam", "cbam", "cbam", "se", "se"),
    5: ("se", "cbam", "se", "cbam", "se"),
    6: ("cbam", "se", "cbam", "se", "cbam"),
}
"""The MoonNet paper's, at strides 2 to 32. A backbone that begins at stride 4 takes the last four."""

_ON_PICTURES = {"keep_classes", "pool_mb", "attention", "gate", "flip_chance"}
FAMILY_SETTINGS = {
    "mote": {"backdrops", "exact_boxes", "pool", "mine_with"},
    "yolo": _ON_PICTURES
    | {"offsets_s", "past_only", "colour", "stride_4", "loader", "min_box_px", "clahe_chance", "rescale_chance"}
    | {"augmentation", "tile_px", "boxes", "stock_rules"},
    "yolc": _ON_PICTURES | {"zoom_crops"},
}
"""Those that mean nothing to a family that does not list them."""


def tiling_of(tile_px: int, input_px: int) -> Tiling:
    """Tiles overlap by the share that DOTA's usually do."""
    return Tiling(tile_px=tile_px, input_px=input_px, overlap_px=round(tile_px * 200 / USUAL_TILE_PX))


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
    domains: tuple[str, ...] = ()
    """If given, only clips of these domains are trained on. Every domain is still validated."""
    unused_sites: tuple[str, ...] = ()
    """Sites that are neither trained on nor scored."""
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
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """SGD has a momentum of 0.9."""
    learning_rate: float = Field(3e-3, gt=0)
    schedule: Literal["cosine", "linear"] = "cosine"
    final_rate: float = Field(0, ge=0, le=1)
    """The share of `learning_rate` that the schedule ends at."""
    max_gradient: float = Field(5, gt=0)
    warm_up_steps: int = Field(1, ge=1)
    """The warm-up takes at least this many, and at least 3% of the run. By default 100 when starting from weights."""
    weight_decay: float = Field(0.03, ge=0)
    reuse: float = Field(8, ge=1)
    """How many training pictures, on average, are made for each stack that is built. More for a large frame."""
    workers: int | None = Field(None, ge=0)
    """Processes that make samples. By default a few of the cores, or most of them beside a GPU."""
    validations: int = Field(4, ge=1)
    """How many checkpoints, evenly spaced, compete to be the best."""
    metric: Literal["centre", "standard"] = "centre"
    """What they compete by: AP by the centre rule, or the mean over the classes of AP at IoU 0.5."""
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
    mine_with: Path | None = None
    """An earlier model's file. What it fires on in generated weather is trained on too. Samples take twice as long."""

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
    attention: Literal["none"] | int | tuple[AttentionKind, ...] = "none"
    """One of `DESIGNS`, or a module for each stage of the backbone."""
    gate: Gate = "sigmoid"
    """`tanh` is 1 + tanh."""
    augmentation: PackageName | None = None
    """One of the MoonNet paper's packages. It implies the `stock` loader, or for `none`, `whole`."""
    stock_rules: bool = False
    """Ultralytics' own: small boxes are widened when anchors are assigned, and duplicates must overlap by 0.7."""
    boxes: Literal["auto", "upright", "oriented"] = "upright"
    """`auto` is oriented if the data is."""
    tile_px: Literal["auto"] | Annotated[int, Field(ge=64, le=8192)] | None = None
    """A picture up to this long is scaled to `size`, and a larger one is cut into such tiles. None scales nothing."""
    pool_mb: int = Field(2048, ge=16)
    """The memory for decoded stacks, shared among the workers and the datasets."""
    weights_url: str = "https://github.com/ultralytics/assets/releases/download/v8.3.0"
    """Where weights that are asked for by name are fetched from."""

    zoom_crops: int = Field(1, ge=0, le=16)
    """How many clusters of objects get a second, closer look. With 0 there is no zoom, in training or after it."""

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else () if value is None else (value,)

    @field_validator("attention", mode="before")
    @classmethod
    def _design_or_modules(cls, value: Any) -> Any:
        """As text, modules are separated by commas."""
        given = value if isinstance(value, list | tuple) else str(value).split(",")
        words = [str(word).strip().lower() for word in given]
        if len(words) == 1 and words[0] in ("none", *map(str, DESIGNS)):
            return int(words[0]) if words[0].isdigit() else "none"
        if not words or not set(words) <= set(get_args(AttentionKind)):
            raise ValueError(f"give none, a design from 1 to {len(DESIGNS)}, or se, cbam or none for each stage")
        return words

    @property
    def tiling(self) -> Tiling | None:
        """Once `tile_px` is a number."""
        return tiling_of(self.tile_px, self.size) if isinstance(self.tile_px, int) else None

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """They hold only where nothing was given."""
        return self.model_copy(update={name: defaults[name] for name in defaults.keys() - self.model_fields_set})
