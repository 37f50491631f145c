"""What the API answers."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Time = Annotated[
    datetime, BeforeValidator(lambda us: _EPOCH + timedelta(microseconds=us) if isinstance(us, int) else us)
]
Item = TypeVar("Item", bound=BaseModel)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `cursor` for the following page. Null on the last.")


class _Record(BaseModel):
    id: str
    site: str
    camera: str
    revision: int
    time: Time = Field(validation_alias="time_us", description="When it began, by the site's clock.")
    stored: Time = Field(validation_alias="stored_us", description="When it first arrived, by the aggregator's clock.")


class Event(_Record):
    ended: bool
    duration_s: float
    source_time_s: float = Field(description="When it began, from the start of the file or the connection.")
    class_name: str
    score: float
    width_px: float
    height_px: float
    speed_px_s: float
    frame_width_px: int
    frame_height_px: int
    zones: list[str]
    trail: list[tuple[float, float, float]] = Field(description="Seconds since it began, and x and y in pixels.")
    model_id: str
    context_url: str | None
    crop_url: str | None


class Notice(_Record):
    kind: str = Field(description="offline, frozen, covered, degraded, failing, recovered or losses.")
    message: str


class Camera(BaseModel):
    site: str
    camera: str
    preview_time: Time = Field(validation_alias="time_us")
    preview_age_s: float
    preview_url: str
