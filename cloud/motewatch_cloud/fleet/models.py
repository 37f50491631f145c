"""Uploaded models, kept in the database in the parts in which they travel, so that any aggregator can send them."""

import hashlib
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice

from sqlalchemy import Connection, delete, select

from motewatch_cloud.clock import HOUR_US, now_us
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store, put
from motewatch_cloud.store.retention import trim

MAX_BYTES = 512 * 2**20
KEPT = 10

_PART_BYTES = 128 * 2**10  # What a fresh event may have to wait behind on a slow link.
_PARTS_AT_ONCE = 16


def add(store: Store, name: str, file: BufferedIOBase) -> Row:
    file.seek(0)
    sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    row = {"sha256": sha256, "name": name, "size_bytes": file.tell(), "time_us": now_us()}
    starts = iter(range(0, file.tell(), _PART_BYTES))
    file.seek(0)
    while some := list(islice(starts, _PARTS_AT_ONCE)):
        parts = [{"sha256": sha256, "start": at, "time_us": now_us(), "content": file.read(_PART_BYTES)} for at in some]
        with store.writing() as connection:
            put(connection, tables.model_parts, parts)
    with store.writing() as connection:
        put(connection, tables.models, [row])
    return row


def part(connection: Connection, sha256: str, start: int) -> bytes:
    return connection.scalar(select(tables.model_parts.c.content).filter_by(sha256=sha256, start=start)) or b""


def trim_models(store: Store, open_states: tuple[str, ...]) -> Iterator[int]:
    """All but the latest go, unless a command in one of `open_states` needs them. So do uploads that broke off."""
    models, parts, commands = tables.models.c, tables.model_parts.c, tables.commands.c
    latest = select(models.sha256).order_by(models.time_us.desc()).limit(KEPT)
    needed = select(commands.subject).where(commands.state.in_(open_states))
    with store.writing() as connection:
        connection.execute(delete(tables.models).where(models.sha256.not_in(latest), models.sha256.not_in(needed)))
    yield from trim(
        store, tables.model_parts, parts.sha256.not_in(select(models.sha256)) & (parts.time_us < now_us() - HOUR_US)
    )
