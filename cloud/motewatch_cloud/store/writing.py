"""Records into tables. Writing one twice, or an old revision after a new one, changes nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select

from motewatch_cloud.clock import SECOND_US, now_us
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, put, reserve
from motewatch_cloud.store.hashes import hash_of
from motewatch_cloud.store.tallies import recount
from motewatch_proto.pictures import pictures_of
from motewatch_proto.v1.records_pb2 import Event, NoticeKind, Record

PICTURE_KINDS = {"context_jpeg": "context", "crop_webp": "crop", "stack_crops": "stacks"}

_COPIED = [field.name for field in Event.DESCRIPTOR.fields if field.name in tables.events.c]
_SIZES = [f"{kind}_bytes" for kind in PICTURE_KINDS.values()]
_KEPT = ("time_us", "stored_us", "delay_s", "verdict", "judged_us")
_ROW_BYTES, _POINT_BYTES = 700, 24
_KINDS = {number: name.removeprefix("NOTICE_KIND_").lower() for name, number in NoticeKind.items()}
_MOST_KEYS = 5000

Key = tuple[str, str]
Records = Sequence[tuple[str, Record]]
"""Each with its site."""


class Revised(NamedTuple):
    row: Row
    before: Row | None


def write_events(connection: Connection, records: Records) -> list[Revised]:
    """Returns the events that are new or have changed."""
    records = _undeleted(connection, records)
    stored, stored_us = _stored(connection, tables.events, records), now_us()
    rows: dict[Key, dict[str, Any]] = {}
    pictures = []
    for site, record in records:
        row, key = _event_row(site, record, stored_us), (record.id, site)
        for name, content in pictures_of(record.event).items():
            kind = PICTURE_KINDS[name]
            row[f"{kind}_bytes"] = len(content)
            pictures.append(
                {"id": record.id, "site": site, "revision": record.revision, "kind": kind, "content": content}
            )
        if old := rows.get(key) or stored.get(key):
            sizes = {name: max(row[name], old[name]) for name in _SIZES}
            if record.revision <= old["revision"] and all(old[name] == size for name, size in sizes.items()):
                continue
            row = (
                row | {name: old[name] for name in _KEPT} if record.revision > old["revision"] else dict(old)
            ) | sizes
        row["size_bytes"] = _ROW_BYTES + _POINT_BYTES * len(row["trail"]) + sum(row[name] for name in _SIZES)
        rows[key] = row
    _put_changed(connection, tables.events, list(rows.values()))
    put(connection, tables.pictures, pictures)
    zones = {(zone, row["zone_set"]) for row in rows.values() for zone in row["zones"]}
    put(connection, tables.zone_sets, [{"zone": zone, "zone_set": zone_set} for zone, zone_set in zones])
    recount(connection, (stored[key] for key in rows if key in stored), rows.values())
    return [Revised(row, stored.get(key)) for key, row in rows.items()]


def write_notices(connection: Connection, records: Records) -> list[Row]:
    """Returns those that are new, oldest first."""
    records = _undeleted(connection, records)
    stored, stored_us = _stored(connection, tables.notices, records), now_us()
    fresh = {
        (record.id, site): _head(site, record, stored_us)
        | {
            "kind": _KINDS.get(record.notice.kind, "unspecified"),
            "message": record.notice.message,
            "agent": record.notice.agent,
        }
        for site, record in records
        if (record.id, site) not in stored
    }
    rows = sorted(fresh.values(), key=lambda row: row["time_us"])
    _put_changed(connection, tables.notices, rows)
    return list(rows)


def write_watches(connection: Connection, records: Records) -> None:
    stored, rows = _stored(connection, tables.watches, records), dict[Key, Row]()
    for site, record in sorted(records, key=lambda pair: pair[1].revision):
        if record.revision > stored.get((record.id, site), {"revision": 0})["revision"]:
            rows[record.id, site] = _head(site, record, now_us()) | {"duration_s": record.watch.duration_s}
    put(connection, tables.watches, list(rows.values()))
    recount(connection, (stored[key] for key in rows if key in stored), rows.values())


def _head(site: str, record: Record, stored_us: int) -> dict[str, Any]:
    return {
        "id": record.id,
        "site": site,
        "revision": record.revision,
        "camera": record.camera,
        "time_us": record.time_us,
        "stored_us": stored_us,
    }


def _event_row(site: str, record: Record, stored_us: int) -> dict[str, Any]:
    event = record.event
    zones, corners = sorted(set(event.zones)), [round(value, 2) for value in event.corners]
    return {
        **_head(site, record, stored_us),
        **{name: getattr(event, name) for name in _COPIED},
        **dict.fromkeys(_SIZES, 0),
        "zones": zones,
        "zone_set": hash_of(*zones) if zones else 0,
        # Rounding to a whole number is several times quicker than to decimals, and this is the busiest line.
        "trail": [
            (round(1e3 * at.time_s) / 1e3, round(100 * at.x) / 100, round(100 * at.y) / 100) for at in event.trail
        ],
        "corners": list(zip(corners[::2], corners[1::2], strict=True)) or None,
        "angle_deg": round(event.angle_deg, 2) if corners else None,
        "delay_s": (stored_us - record.time_us) / SECOND_US - event.duration_s,
        "verdict": None,
        "judged_us": None,
    }


def _put_changed(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        for row, change in zip(rows, reserve(connection, len(rows)), strict=True):
            row["change"] = change
        put(connection, table, rows)


def _among(connection: Connection, table: Table, column: str, values: list[Any]) -> list[Row]:
    parts = (values[at : at + _MOST_KEYS] for at in range(0, len(values), _MOST_KEYS))
    return [
        row for part in parts for row in connection.execute(select(table).where(table.c[column].in_(part))).mappings()
    ]


def _stored(connection: Connection, table: Table, records: Records) -> dict[Key, Row]:
    return {
        (row["id"], row["site"]): row for row in _among(connection, table, "id", [record.id for _, record in records])
    }


def _undeleted(connection: Connection, records: Records) -> Records:
    keys = [hash_of(site, record.id) for site, record in records]
    gone = {row["key"] for row in _among(connection, tables.deleted, "key", keys)}
    return [record for record, key in zip(records, keys, strict=True) if key not in gone]
