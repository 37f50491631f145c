"""Events and notices as the API, the exports and the alerts give them."""

from datetime import datetime
from typing import Annotated, Self
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, Field

from motewatch_cloud.clock import to_datetime
from motewatch_cloud.store.database import Row
from motewatch_cloud.store.filters import Verdict
from motewatch_cloud.store.writing import PICTURE_KINDS

API = "/api/v1"
LATE_S = 30

Time = Annotated[datetime, BeforeValidator(lambda us: to_datetime(us) if isinstance(us, int) else us)]


class Page[Item: BaseModel](BaseModel):
    items: list[Item]
    next: str | None = Field(None, description="Pass as `cursor` for the following page. Null on the last.")


class _Record(BaseModel):
    id: str
    site: str
    camera: str
    revision: int
    time: Time = Field(
        validation_alias="time_us", description="When it began. A site's clock that is off is corrected for."
    )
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
    delay_s: float = Field(description="How old the news was when it first arrived.")
    late: bool = Field(description=f"The delay was over {LATE_S} s.")
    verdict: Verdict | None
    judged: Time | None = Field(validation_alias="judged_us")
    context_url: str | None
    crop_url: str | None
    stacks_url: str | None
    angle_deg: float | None = Field(description="If its box is oriented: clockwise from level, from -90 up to 90.")
    corners: list[tuple[float, float]] | None = Field(description="That box, as it lies in the context picture.")

    @classmethod
    def of(cls, row: Row) -> Self:
        base = f"{API}/events/{quote(row['site'])}/{row['id']}"
        urls = {f"{kind}_url": f"{base}/{kind}" if row[f"{kind}_bytes"] else None for kind in PICTURE_KINDS.values()}
        return cls.model_validate({**row, **urls, "late": is_late(row)})


class Notice(_Record):
    kind: str = Field(description="offline, frozen, covered, degraded, failing, losses, silent or recovered.")
    message: str
    agent: str = Field(description="Which one, if it is about an agent's silence.")

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls.model_validate(dict(row))


def is_late(event: Row) -> bool:
    return bool(event["delay_s"] > LATE_S)


def event_link(row: Row) -> str:
    """Its page in the console."""
    return f"/#/event/{quote(row['site'])}/{row['id']}"
