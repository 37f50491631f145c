"""Events and notices: lists, pictures, verdicts and exports."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse
from google.protobuf.json_format import MessageToJson
from pydantic import BaseModel, Field
from sqlalchemy import Table

from motewatch_cloud.clock import DAY_US, SECOND_US, now_us, to_us
from motewatch_cloud.schemas import Event, Notice, Page, Time
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import Row, Store
from motewatch_cloud.store.filters import EventFilter, Filter, Verdict
from motewatch_cloud.store.timeline import timeline
from motewatch_cloud.store.verdicts import judge
from motewatch_cloud.web import exports
from motewatch_proto.v1.records_pb2 import StackCrops

MAX_PAGE = 10_000
MAX_BARS = 500

Part = Annotated[str, Path(pattern=r"^[^\x00]{1,128}$")]

_MEDIA_TYPES = {"context": "image/jpeg", "crop": "image/webp", "stacks": "application/json"}


class Paging(BaseModel, frozen=True):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, pattern=r"^(\d{1,18}\.[^.\x00]*\.[^\x00]*)?$", description="An answer's `next`.")


class EventList(EventFilter, Paging, frozen=True):
    pass


class NoticeList(Filter, Paging, frozen=True):
    pass


class Export(EventFilter, frozen=True):
    format: Literal["csv", "jsonl"] = "csv"
    bom: bool = Field(False, description="Begin the CSV with the mark by which Excel recognises UTF-8.")


class Activity(EventFilter, frozen=True):
    step_s: int = Field(900, ge=1, le=366 * 86_400)


class Bar(BaseModel):
    time: Time = Field(validation_alias="time_us")
    events: int
    real: int
    false_alarm: int


class Judgement(BaseModel, extra="forbid"):
    verdict: Verdict | None = Field(description="Null takes it back.")
    replaces: Verdict | None = Field(None, description="If given, even as null, any other verdict is left, with 409.")


def router(store: Store) -> APIRouter:
    api = APIRouter(tags=["events"])

    def page[Item: BaseModel](table: Table, wanted: EventList | NoticeList, item: Callable[[Row], Item]) -> Page[Item]:
        after = None
        if wanted.cursor:
            time_us, record_id, site = wanted.cursor.split(".", 2)
            after = int(time_us), record_id, site
        rows, limit = reading.newest_first(store, table, wanted, wanted.limit + 1, after), wanted.limit
        following = "{}.{}.{}".format(*reading.position(rows[limit - 1])) if len(rows) > limit else None
        return Page(items=[item(row) for row in rows[:limit]], next=following)

    @api.get("/events")
    def events(wanted: Annotated[EventList, Query()]) -> Page[Event]:
        """Events, newest first."""
        return page(tables.events, wanted, Event.of)

    @api.get("/events/export", response_class=StreamingResponse)
    def export(wanted: Annotated[Export, Query()]) -> Response:
        """Every event that the filter lets through, newest first, as CSV or JSON Lines."""
        reading.last_change(store)  # While an error can still be the answer.
        pages = ([Event.of(row) for row in rows] for rows in reading.every_page(store, wanted))
        return StreamingResponse(
            exports.as_csv(pages, wanted.bom) if wanted.format == "csv" else exports.as_jsonl(pages),
            media_type="text/csv" if wanted.format == "csv" else "application/jsonl",
            headers={"Content-Disposition": f'attachment; filename="motewatch-events.{wanted.format}"'},
        )

    @api.get("/events/timeline")
    def activity(wanted: Annotated[Activity, Query()]) -> Page[Bar]:
        """Counts for each whole step that touches the time asked for, by default the last day. Oldest first."""
        step_us, end_us = wanted.step_s * SECOND_US, to_us(wanted.until) if wanted.until else now_us()
        first_us = max(to_us(wanted.since) if wanted.since else end_us - DAY_US, 0) // step_us * step_us
        if not 0 < end_us - first_us <= MAX_BARS * step_us:
            raise HTTPException(422, f"since and until should span 1 to {MAX_BARS} steps of step_s.")
        rows = timeline(store, wanted, first_us, step_us, end_us)
        return Page(items=[Bar.model_validate(dict(row)) for row in rows])

    @api.get("/events/{site}/{event_id}")
    def event(site: Part, event_id: Part) -> Event:
        return Event.of(reading.one(store, tables.events, "event", site=site, id=event_id))

    @api.put("/events/{site}/{event_id}/verdict")
    def set_verdict(site: Part, event_id: Part, judgement: Judgement) -> Event:
        """An event with a verdict is never deleted, and `motewatch learn` trains on it."""
        allowed = (judgement.replaces, judgement.verdict) if "replaces" in judgement.model_fields_set else None
        return Event.of(judge(store, site, event_id, judgement.verdict, allowed))

    @api.get("/events/{site}/{event_id}/{kind}", response_class=Response)
    def picture(site: Part, event_id: Part, kind: Literal["context", "crop", "stacks"], v: str = "") -> Response:
        """The whole view as a JPEG, the enlarged object as an animated WebP, or `StackCrops` in protobuf's JSON.

        With any `v`, such as the event's revision, a browser may keep it.
        """
        content = reading.one(store, tables.pictures, "picture", site=site, id=event_id, kind=kind)["content"]
        if kind == "stacks":
            content = MessageToJson(StackCrops.FromString(content), indent=None)
        return Response(
            content, headers={"Cache-Control": "private, max-age=86400"} if v else {}, media_type=_MEDIA_TYPES[kind]
        )

    @api.get("/notices")
    def notices(wanted: Annotated[NoticeList, Query()]) -> Page[Notice]:
        """Changes in the health of cameras and sites, newest first."""
        return page(tables.notices, wanted, Notice.of)

    return api
