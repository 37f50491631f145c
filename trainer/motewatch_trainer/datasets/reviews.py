"""Events that an operator has judged, each with crops of what the detector saw: reviews.json, and a PNG a crop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from motewatch_edge.arrays import Image
from motewatch_edge.errors import SourceError
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.video.pictures import read_picture
from motewatch_proto.errors import describe
from motewatch_proto.v1.records_pb2 import StackCrops
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.tables import read_text
from motewatch_trainer.errors import DataError

FORMAT_VERSION = 1
INDEX = "reviews.json"
HELD_OUT_EVERY = 5


class Review(BaseModel, frozen=True):
    site: str
    camera: str
    id: str
    verdict: Literal["real", "false_alarm"]


class _Crop(BaseModel):
    picture: str = Field(pattern=r"^crops/[\w-]+\.png$")
    boxes: list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]] = Field(min_length=1)


class _Entry(Review, frozen=True):
    stack: StackSpec
    crops: list[_Crop] = Field(min_length=1)


class _Index(BaseModel):
    format_version: int = FORMAT_VERSION
    events: list[_Entry]


@dataclass(frozen=True)
class ReviewedCrop:
    path: Path
    labels: Labels
    """A false alarm has no label of its own. Other tracks are ignored, since nobody has judged them here."""

    def planes(self, count: int) -> Image:
        try:
            picture = read_picture(self.path).luma
        except SourceError as error:
            raise DataError(str(error)) from None
        if picture.shape[1] != count * picture.shape[0]:
            raise DataError(f"{self.path}: expected {count} square planes side by side. Fetch the dataset again.")
        return np.stack(np.hsplit(picture, count))


@dataclass(frozen=True)
class ReviewedEvent:
    review: Review
    stack: StackSpec
    crops: list[ReviewedCrop]

    @property
    def real(self) -> bool:
        return self.review.verdict == "real"


def holds_reviews(folder: Path) -> bool:
    return (folder / INDEX).exists()


def hold_out(events: Sequence[ReviewedEvent]) -> tuple[list[ReviewedEvent], list[ReviewedEvent]]:
    """Those to train on, and every fifth of each verdict to check with."""
    training: list[ReviewedEvent] = []
    aside: list[ReviewedEvent] = []
    for real in (True, False):
        for number, event in enumerate((event for event in events if event.real is real), start=1):
            (training if number % HELD_OUT_EVERY else aside).append(event)
    return training, aside


def write_reviews(folder: Path, events: Iterable[tuple[Review, StackCrops]]) -> None:
    (folder / "crops").mkdir(parents=True, exist_ok=True)
    entries = []
    for number, (review, kept) in enumerate(events):
        crops = [
            {
                "picture": f"crops/{number:06}-{moment}.png",
                "boxes": [np.round([box.left, box.top, box.right, box.bottom], 2).tolist() for box in crop.boxes],
            }
            for moment, crop in enumerate(kept.crops)
        ]
        try:
            entry = _Entry.model_validate(dict(review, stack=StackSpec.model_validate_json(kept.stack), crops=crops))
        except ValidationError as error:
            raise DataError(f"event {review.id} of {review.site}: {describe(error)}. Clear its verdict.") from None
        for named, crop in zip(entry.crops, kept.crops, strict=True):
            (folder / named.picture).write_bytes(crop.png)
        entries.append(entry)
    (folder / INDEX).write_text(_Index(events=entries).model_dump_json(indent=1), encoding="utf-8")


def read_reviews(folder: Path) -> list[ReviewedEvent]:
    path = folder / INDEX
    try:
        index = _Index.model_validate_json(read_text(path))
    except ValidationError as error:
        raise DataError(f"{path}: {describe(error)}.") from None
    if index.format_version > FORMAT_VERSION:
        raise DataError(f"{path}: format {index.format_version} is newer than this release. Upgrade motewatch.")
    if not index.events:
        raise DataError(f"{path}: it lists no events.")
    return [
        ReviewedEvent(entry, entry.stack, [_crop(folder, crop, entry.verdict == "real") for crop in entry.crops])
        for entry in index.events
    ]


def _crop(folder: Path, crop: _Crop, real: bool) -> ReviewedCrop:
    own, *others = crop.boxes
    rows = [*([(*own, Kind.LOOSE, -1)] if real else []), *((*box, Kind.IGNORED, -1) for box in others)]
    return ReviewedCrop(folder / crop.picture, Labels.from_rows(rows))
