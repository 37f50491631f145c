"""Lists of events and notices, and their pictures."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Table, select, tuple_

from motewatch_cloud.errors import NotFoundError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store
from motewatch_cloud.store.filters import EventFilter, Filter

Position = tuple[int, str, str]
"""A row's time, id and site: its place in the order of a list."""

_EXPORT_ROWS = 500


def position(row: Row) -> Position:
    return row["time_us"], row["id"], row["site"]


def newest_first(
    store: Store, table: Table, wanted: Filter, limit: int, after: Position | None = None
) -> Sequence[Row]:
    order = (table.c.time_us, table.c.id, table.c.site)
    query = select(table).where(*wanted.conditions(table)).order_by(*(column.desc() for column in order)).limit(limit)
    # The second bound says no more than the first, but an index that lacks the id can use it.
    return store.rows(query.where(tuple_(*order) < after, order[0] <= after[0]) if after else query)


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
    return store.rows(select(recent).where(*wanted.conditions(recent)))


def one(store: Store, table: Table, what: str, **key: object) -> Row:
    if not (rows := store.rows(select(table).filter_by(**key))):
        raise NotFoundError(f"there is no such {what}.")
    return rows[0]
