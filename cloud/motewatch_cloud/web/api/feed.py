"""Events and notices as they are stored or change, as server-sent events.

It reads the database rather than this process's ingest, so every aggregator gives the whole feed, and a client that
was away resumes where it left off.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from threading import Event as Flag
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import Field

from motewatch_cloud.schemas import Event, Notice
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import OUTAGES, Store
from motewatch_cloud.store.filters import EventFilter, Filter

MAX_LISTENERS = 200

_POLL_S = 0.1
_BEAT_S = 5.0
_MOST_CHANGES = 1000


class Listening(EventFilter, frozen=True):
    after: int | None = Field(None, ge=0, lt=2**62, description="As the Last-Event-ID header. By default, from now on.")


class _Feed:
    def __init__(self, store: Store, stop: Flag) -> None:
        self.listeners = 0
        self._store, self._stop = store, stop
        self._last, self._read_s = 0, -math.inf

    async def follow(self, wanted: EventFilter, after: int) -> AsyncIterator[bytes]:
        self.listeners += 1
        try:
            yield format_sse_event(event="ready", data_str="{}", id=str(after), retry=1000)
            said_s = time.monotonic()
            with suppress(*OUTAGES):  # The client connects again.
                while not self._stop.is_set():
                    if (up_to := min(await self._last_change(), after + _MOST_CHANGES)) > after:
                        news, after = await run_in_threadpool(self._between, wanted, after, up_to), up_to
                        if news:
                            said_s = time.monotonic()
                            yield news
                    if time.monotonic() - said_s > _BEAT_S:
                        said_s = time.monotonic()
                        yield format_sse_event(event="alive", data_str="{}", id=str(after))
                    await asyncio.sleep(_POLL_S if after >= self._last else 0)
        finally:
            self.listeners -= 1

    async def _last_change(self) -> int:
        """One query serves all listeners."""
        if time.monotonic() - self._read_s >= _POLL_S:
            self._read_s = time.monotonic()
            self._last = await run_in_threadpool(reading.last_change, self._store)
        return self._last

    def _between(self, wanted: EventFilter, after: int, up_to: int) -> bytes:
        of_notices = Filter(**{name: getattr(wanted, name) for name in Filter.model_fields})
        events = reading.changed(self._store, tables.events, wanted, after, up_to)
        notices = reading.changed(self._store, tables.notices, of_notices, after, up_to)
        news = [(row["change"], "event", Event.of(row).model_dump_json()) for row in events]
        news += [(row["change"], "notice", Notice.of(row).model_dump_json()) for row in notices]
        return b"".join(
            format_sse_event(id=str(change), event=kind, data_str=data) for change, kind, data in sorted(news)
        )


def router(store: Store, stop: Flag) -> APIRouter:
    api, feed = APIRouter(tags=["events"]), _Feed(store, stop)

    @api.get("/feed", response_class=StreamingResponse)
    def live_feed(
        wanted: Annotated[Listening, Query()], last_event_id: Annotated[int | None, Header(ge=0, lt=2**62)] = None
    ) -> EventSourceResponse:
        """`ready`, then an `event` whenever one is stored, revised or judged, and each `notice`, as in the lists.

        When there is nothing to tell, `alive` comes every 5 s.
        """
        if feed.listeners >= MAX_LISTENERS:
            raise HTTPException(503, f"{MAX_LISTENERS} clients are listening already.")
        last = reading.last_change(store)
        after = min(next(number for number in (last_event_id, wanted.after, last) if number is not None), last)
        return EventSourceResponse(feed.follow(wanted, after), headers={"X-Accel-Buffering": "no"})

    return api
