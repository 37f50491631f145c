"""Deletes what is too old or too much. An event with a verdict is training data, and is never deleted."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, tuple_

from motewatch_cloud.clock import DAY_US, HOUR_US, now_us
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store, put
from motewatch_cloud.store.hashes import hash_of
from motewatch_cloud.store.tallies import recount

_BATCH = 200  # Ingest waits for one of these.
_REMEMBERED_US = 400 * DAY_US
_REVISABLE_US = 60 * DAY_US
_LEAST_SHARE = 0.1


def stored_bytes(store: Store) -> tuple[int, int]:
    """Of all events, and of those with a verdict."""
    events = tables.events.c
    total = func.sum(events.size_bytes)
    (row,) = store.rows(select(total.label("all"), total.filter(events.verdict.is_not(None)).label("judged")))
    return int(row["all"] or 0), int(row["judged"] or 0)


def trim_events(store: Store, keep_us: int, keep_bytes: int) -> Iterator[int]:
    """Oldest first, by when they arrived, since a site's clock may be anything. Yields each transaction's count."""
    events, (all_bytes, judged_bytes) = tables.events.c, stored_bytes(store)
    # However many verdicts there are, new events must last long enough to be seen.
    excess_bytes = all_bytes - max(keep_bytes, judged_bytes + _LEAST_SHARE * keep_bytes)
    oldest = select(*events["id", "site", "camera", "time_us", "verdict", "stored_us", "size_bytes"]).where(
        events.verdict.is_(None)
    )
    from_us, cutoff_us = 0, now_us() - keep_us
    while True:
        with store.writing() as connection:
            doomed = []
            query = oldest.where(events.stored_us >= from_us).order_by(events.stored_us).limit(_BATCH)
            for row in connection.execute(query).mappings().all():
                if row["stored_us"] >= cutoff_us and excess_bytes <= 0:
                    break
                doomed.append(row)
                from_us, excess_bytes = row["stored_us"], excess_bytes - row["size_bytes"]
            _bury(connection, (tables.events, tables.pictures), doomed)
            recount(connection, doomed, [])
        if not doomed:
            return
        yield len(doomed)


def trim_the_rest(store: Store, keep_us: int) -> Iterator[int]:
    cutoff_us = now_us() - keep_us
    while notices := store.rows(select(tables.notices).where(tables.notices.c.stored_us < cutoff_us).limit(_BATCH)):
        with store.writing() as connection:
            _bury(connection, [tables.notices], notices)
        yield len(notices)
    for table, old in (
        (tables.watches, tables.watches.c.stored_us < now_us() - _REVISABLE_US),
        (
            tables.tallies,
            tables.tallies.c.span_us.in_([HOUR_US, DAY_US]) & (tables.tallies.c.start_us < now_us() - _REMEMBERED_US),
        ),
        (tables.previews, tables.previews.c.time_us < cutoff_us),
        (tables.commands, tables.commands.c.time_us < cutoff_us),
        (tables.cooldowns, tables.cooldowns.c.until_us < now_us() - 7 * DAY_US),
        (tables.deleted, tables.deleted.c.time_us < now_us() - _REMEMBERED_US),
    ):
        yield from trim(store, table, old)


def trim(store: Store, table: Table, doomed: ColumnElement[bool]) -> Iterator[int]:
    key = table.primary_key.columns
    while rows := store.rows(select(*key).where(doomed).limit(_BATCH)):
        with store.writing() as connection:
            connection.execute(delete(table).where(doomed, tuple_(*key).in_([tuple(row.values()) for row in rows])))
        yield len(rows)


def _bury(connection: Connection, places: Sequence[Table], rows: Sequence[Row]) -> None:
    for site in {row["site"] for row in rows}:
        ids = [row["id"] for row in rows if row["site"] == site]
        for table in places:
            # The site is hidden from the planner, which might otherwise walk all of that site's events.
            connection.execute(delete(table).where(table.c.id.in_(ids), table.c.site.concat("") == site))
    put(connection, tables.deleted, [{"key": hash_of(row["site"], row["id"]), "time_us": now_us()} for row in rows])
