"""Sites and cameras: their health, their pictures and their false alarms."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from motewatch_cloud.clock import HOUR_US, now_us, to_datetime
from motewatch_cloud.fleet import commands, presence
from motewatch_cloud.fleet.overview import Camera, Overview, Site
from motewatch_cloud.schemas import Page
from motewatch_cloud.store import reading, tables, tallies, verdicts
from motewatch_cloud.store.database import Store
from motewatch_cloud.store.filters import Filter, Name
from motewatch_cloud.web.api.events import Part

Hours = Annotated[int, Field(ge=1, le=24 * 366, description="The present hour of the clock, and this many before it.")]


class Period(BaseModel, extra="forbid"):
    hours: Hours = 24
    site: Name | None = None
    camera: Name | None = None


class FalseAlarms(BaseModel):
    site: str
    camera: str
    watched_hours: float
    events: int
    real: int
    false_alarms: int
    per_hour: float | None = Field(description="False alarms for each hour watched. Unreviewed events may hide more.")


class Places(BaseModel):
    trails: list[list[tuple[float, float]]] = Field(description="Of the latest 500, from 0 to 1 across and down.")


def router(store: Store, stale_s: float) -> APIRouter:
    api, overview = APIRouter(tags=["cameras"]), Overview(store, stale_s)

    @api.get("/sites")
    def sites() -> Page[Site]:
        """Every site that has sent anything."""
        return Page(items=overview.sites())

    @api.delete("/sites/{site}", status_code=204)
    def forget_site(site: Part) -> None:
        """Take its silent agents and their cameras off the wall, until they report again. Its events stay."""
        with store.writing() as connection:
            presence.forget_silent(connection, site, stale_s)
            commands.cancel_orphans(connection)

    @api.get("/cameras")
    def cameras(site: Name | None = None) -> Page[Camera]:
        return Page(items=overview.cameras(site))

    @api.get("/preview", response_class=Response)
    def preview(site: Name, camera: Name) -> Response:
        """A camera's latest picture, as a JPEG."""
        row = reading.one(store, tables.previews, "picture", site=site, camera=camera)
        return Response(row["content"], media_type="image/jpeg")

    @api.get("/false-alarms")
    def false_alarms(wanted: Annotated[Period, Query()]) -> Page[FalseAlarms]:
        """For each camera that was watched or had an event."""
        only = wanted.model_dump(exclude={"hours"}, exclude_none=True)
        items = [
            FalseAlarms(
                **{name: row[name] for name in ("site", "camera", "events", "real")},
                watched_hours=(watched_hours := int(row["watched_ms"]) / 3_600_000),
                false_alarms=row["false_alarm"],
                per_hour=int(row["false_alarm"]) / watched_hours if watched_hours else None,
            )
            for row in tallies.since(store, _first_hour_us(wanted.hours), **only)
        ]
        return Page(items=items)

    @api.get("/false-alarms/map")
    def false_alarm_map(site: Name, camera: Name, hours: Hours = 24) -> Places:
        wanted = Filter(site=site, camera=camera, since=to_datetime(_first_hour_us(hours)))
        return Places(trails=verdicts.false_alarm_trails(store, wanted))

    return api


def _first_hour_us(hours: int) -> int:
    """Whole hours, since that is how the time watched is counted."""
    return (now_us() // HOUR_US - hours) * HOUR_US
