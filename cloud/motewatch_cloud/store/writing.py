"""Records into tables. Writing one twice, or an old revision after a new one, changes nothing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from sqlalchemy import Engine, Table
from sqlalchemy.dialects.sqlite import Insert, insert

from motewatch_cloud.store import tables
from motewatch_proto.v1.records_pb2 import Event, NoticeKind, Record

_COPIED = [field.name for field in Event.DESCRIPTOR.fields if field.name in tables.events.c]


def write(engine: Engine, records: Iterable[tuple[str, Record]]) -> None:
    """Commit all of them, each under its site, or none."""
    rows, now_us = defaultdict(list), time.time_ns() // 1000
    for site, record in records:
        for table, row in _rows(site, record, now_us):
            rows[table].append(row)
    with engine.begin() as connection:
        for table, batch in rows.items():
            connection.execute(_upsert(table), batch)


def _rows(site: str, record: Record, now_us: int) -> Iterator[tuple[Table, dict[str, Any]]]:
    identity = {"id": record.id, "site": site, "revision": record.revision}
    head = identity | {"camera": record.camera, "time_us": record.time_us, "stored_us": now_us}
    match record.WhichOneof("body"):
        case "event":
            event = record.event
            trail = [(round(point.time_s, 3), round(point.x, 2), round(point.y, 2)) for point in event.trail]
            measures = {name: getattr(event, name) for name in _COPIED}
            yield tables.events, head | measures | {"zones": list(event.zones), "trail": trail}
            for kind, content in (("context", event.context_jpeg), ("crop", event.crop_webp)):
                if content:
                    yield tables.pictures, identity | {"kind": kind, "content": content}
        case "notice":
            known = (
                record.notice.kind if record.notice.kind in NoticeKind.values() else NoticeKind.NOTICE_KIND_UNSPECIFIED
            )
            kind = NoticeKind.Name(known).removeprefix("NOTICE_KIND_").lower()
            yield tables.notices, head | {"kind": kind, "message": record.notice.message}
        case "preview":
            # By our clock: a site whose own runs ahead would look live long after it had died.
            yield (
                tables.previews,
                {"site": site, "camera": record.camera, "time_us": now_us, "content": record.preview.jpeg},
            )


@cache
def _upsert(table: Table) -> Insert:
    statement = insert(table)
    changes = {
        new.name: new for new in statement.excluded if new.name not in {"stored_us", *table.primary_key.columns.keys()}
    }
    newer = statement.excluded.revision > table.c.revision if "revision" in table.c else None
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes, where=newer)
