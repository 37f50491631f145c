"""Queries."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Engine, RowMapping, Table, exists, select, tuple_

from motewatch_cloud.store import tables

Position = tuple[int, str, str]
"""A row's time, id and site: its place in the order of a list."""


def newest_first(engine: Engine, table: Table, limit: int, after: Position | None) -> Sequence[RowMapping]:
    order = (table.c.time_us, table.c.id, table.c.site)
    extras = [_has_picture(kind) for kind in ("context", "crop")] if table is tables.events else []
    query = select(table, *extras).order_by(*(column.desc() for column in order)).limit(limit)
    with engine.connect() as connection:
        return connection.execute(query.where(tuple_(*order) < after) if after else query).mappings().all()


def cameras(engine: Engine) -> Sequence[RowMapping]:
    """Each camera that has sent a preview, and when it last did."""
    columns = tables.previews.c
    query = select(columns.site, columns.camera, columns.time_us).order_by(columns.site, columns.camera)
    with engine.connect() as connection:
        return connection.execute(query).mappings().all()


def picture(engine: Engine, table: Table, **key: str) -> bytes | None:
    with engine.connect() as connection:
        content: bytes | None = connection.scalar(select(table.c.content).filter_by(**key))
    return content


def _has_picture(kind: str) -> ColumnElement[Any]:
    pictures, events = tables.pictures.c, tables.events.c
    return exists().where(pictures.id == events.id, pictures.site == events.site, pictures.kind == kind).label(kind)
