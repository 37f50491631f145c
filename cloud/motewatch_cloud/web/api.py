"""Version 1 of the HTTP API."""

import time
from collections.abc import Callable
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, HTTPException, Query, Response
from sqlalchemy import Engine, RowMapping, Table

from motewatch_cloud.store import reading, tables
from motewatch_cloud.web.schemas import Camera, Event, Item, Notice, Page

PREFIX = "/api/v1"
MAX_PAGE = 10_000

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


def router(engine: Engine) -> APIRouter:
    api = APIRouter(prefix=PREFIX)

    def page(table: Table, limit: int, cursor: str | None, item: Callable[[RowMapping], Item]) -> Page[Item]:
        rows = reading.newest_first(engine, table, limit + 1, _position(cursor) if cursor else None)
        following = "{time_us}.{id}.{site}".format_map(rows[limit - 1]) if len(rows) > limit else None
        return Page(items=[item(row) for row in rows[:limit]], next=following)

    def picture(table: Table, media_type: str, **key: str) -> Response:
        if (content := reading.picture(engine, table, **key)) is None:
            raise HTTPException(404, "there is no such picture")
        return Response(content, media_type=media_type)

    @api.get("/events")
    def events(limit: Limit = 100, cursor: str | None = None) -> Page[Event]:
        """Events, newest first."""
        return page(tables.events, limit, cursor, _event)

    @api.get("/events/{site}/{event_id}/{kind}", response_class=Response)
    def event_picture(site: str, event_id: str, kind: Literal["context", "crop"]) -> Response:
        """The whole view as a JPEG, or the enlarged object as an animated WebP."""
        return picture(
            tables.pictures, "image/webp" if kind == "crop" else "image/jpeg", site=site, id=event_id, kind=kind
        )

    @api.get("/notices")
    def notices(limit: Limit = 100, cursor: str | None = None) -> Page[Notice]:
        """Changes in the health of cameras and sites, newest first."""
        return page(tables.notices, limit, cursor, lambda row: Notice.model_validate(dict(row)))

    @api.get("/cameras")
    def cameras() -> Page[Camera]:
        """Every camera that has sent a preview."""
        return Page(items=[_camera(row) for row in reading.cameras(engine)], next=None)

    @api.get("/preview", response_class=Response)
    def preview(site: str, camera: str) -> Response:
        """A camera's latest picture, as a JPEG."""
        return picture(tables.previews, "image/jpeg", site=site, camera=camera)

    return api


def _position(cursor: str) -> reading.Position:
    time_us, *names = cursor.split(".", 2)
    if not (time_us.isdecimal() and len(time_us) <= 18 and len(names) == 2):
        raise HTTPException(422, "cursor: pass the `next` of an earlier answer, unchanged")
    return int(time_us), names[0], names[1]


def _event(row: RowMapping) -> Event:
    base = f"{PREFIX}/events/{quote(row['site'])}/{row['id']}"
    urls = {f"{kind}_url": f"{base}/{kind}" if row[kind] else None for kind in ("context", "crop")}
    return Event.model_validate({**row, **urls})


def _camera(row: RowMapping) -> Camera:
    url = f"{PREFIX}/preview?{urlencode({'site': row['site'], 'camera': row['camera']})}"
    return Camera.model_validate({**row, "preview_url": url, "preview_age_s": time.time() - row["time_us"] / 1e6})
