"""Lists of events and notices, and their pictures."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Table, select, tuple_

from motewatch_cloud.clock import to_us
from motewatch_cloud.errors import NotFoundError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store
from motewatch_cloud.store.filters import EventFilter, Filter

Position = tuple[int, str, str]
"""A row's time, id and site: its place in the order of a list."""

_EXPORT_ROWS = 500
_STRETCHES = (2000, 40_000)


def position(row: Row) -> Position:
    return row["time_us"], row["id"], row["site"]


def newest_first(
    store: Store, table: Table, wanted: Filter, limit: int, after: Position | None = None
) -> Sequence[Row]:
    """In widening stretches of time. A common filter is done within the first, whichever index the planner takes, and
    only a rare one, which leaves little to sort, gets as far as the last."""
    time_us, order = table.c.time_us, (table.c.time_us, table.c.id, table.c.site)
    query = select(table).where(*wanted.conditions(store, table)).order_by(*(column.desc() for column in order))
    query, end_us = (query.where(tuple_(*order) < after), after[0] + 1) if after else (query, 2**62)
    end_us, rows = min(end_us, to_us(wanted.until)) if wanted.until else end_us, list[Row]()
    for length in (*_STRETCHES, None):
        edge = select(time_us).where(time_us < end_us).order_by(time_us.desc()).offset(length).limit(1)
        start_us = store.value(edge) if length else None
        stretch = query.where(time_us < end_us, *([] if start_us is None else [time_us >= start_us]))
        rows += store.rows(stretch.limit(limit - len(rows)))
        if start_us is None or len(rows) == limit:
            break
        end_us = start_us
    return rows


def every_page(store: Store, wanted: EventFilter) -> Iterator[Sequence[Row]]:
    """Each is a query of its own, so a slow download holds no connection and no snapshot."""
    after = None
    while rows := newest_first(store, tables.events, wanted, _EXPORT_ROWS, after):
        yield rows
        after = position(rows[-1])


def last_change(store: Store) -> int:
    last: int = store.value(select(tables.counter.c.last))
    return last


def changed(store: Store, table: Table, wanted: Filter, after: int, up_to: int) -> Sequence[Row]:
    """The rows whose latest change has a number in this range."""
    recent = select(table).where(table.c.change > after, table.c.change <= up_to).limit(up_to - after).subquery()
    return store.rows(select(recent).where(*wanted.conditions(store, recent)))


def one(store: Store, table: Table, what: str, **key: object) -> Row:
    if not (rows := store.rows(select(table).filter_by(**key))):
        raise NotFoundError(f"there is no such {what}.")
    return rows[0]
