"""Copies a database of either kind to one SQLite file, and back into either kind."""

import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import Connection, LargeBinary, MetaData, NullPool, create_engine, func, select, text, update

from motewatch_cloud.errors import StoreError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import OUTAGES, Store, cause_of, engine_for, migrate, open_store, reserve

_VERSIONS = "alembic_version"
_COUNT = select(func.count()).select_from(tables.events)


def back_up(url: str, file: Path) -> int:
    """As it was at one moment, while aggregators go on. The database is only read. Returns the number of events."""
    name, engine = engine_for(url)
    if file.exists():
        raise StoreError(f"{file}: it exists already. Name a new file.")
    if not file.parent.is_dir():
        raise StoreError(f"{file.parent}: there is no such folder.")
    if engine.name == "sqlite" and not Path(name).is_file():
        raise StoreError(f"{name}: there is no such database. Name it with --db.")
    # It takes its name only when it is whole, so that half a backup never passes for one.
    with TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        (draft := Path(folder, "draft")).touch(0o600)
        try:
            with Store(engine).snapshot() as source, _opened(draft, "rw") as target:
                _copy(source, name, target)
                target.commit()
                events: int = target.execute(_COUNT).scalar_one()
        except OUTAGES as error:
            raise StoreError(f"cannot copy {name} to {file}: {cause_of(error)}.") from None
        finally:
            engine.dispose()
        draft.rename(file)
    return events


def restore(file: Path, url: str, replace: bool) -> int:
    """In one transaction, so a failure changes nothing. The file is only read. Returns the number of events."""
    file.stat()
    store = open_store(url)
    try:
        with _opened(file, "ro") as source, store.rebuilding() as target:
            if not replace and (held := target.execute(_COUNT).scalar_one()):
                raise StoreError(f"the database holds {held:,} events, which would be lost. Give --replace to go on.")
            last_change = reserve(target, 0).start
            tables.metadata.drop_all(target)
            target.execute(text(f"DROP TABLE {_VERSIONS}"))
            _copy(source, str(file), target)
            migrate(target)
            # Open consoles follow these numbers, so they must not go back.
            target.execute(update(tables.counter).where(tables.counter.c.last < last_change).values(last=last_change))
            events: int = target.execute(_COUNT).scalar_one()
    except OUTAGES as error:
        raise StoreError(f"cannot restore {file}, and nothing has changed: {cause_of(error)}.") from None
    finally:
        store.engine.dispose()
    return events


def _opened(file: Path, mode: str) -> Connection:
    address = f"{file.resolve().as_uri()}?mode={mode}"
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool, hide_parameters=True
    ).connect()


def _copy(source: Connection, name: str, target: Connection) -> None:
    """Into tables of the source's version, which may be an earlier one than this release's."""
    if not (version := MigrationContext.configure(source).get_current_revision()):
        raise StoreError(f"{name}: this is not a motewatch database.")
    try:
        migrate(target, version)
    except CommandError:
        raise StoreError(f"{name}: it is from a newer release. Upgrade motewatch.") from None
    theirs, ours = MetaData(), MetaData()
    for schema, connection in ((theirs, source), (ours, target)):
        schema.reflect(connection, only=lambda table, _: table in tables.metadata.tables)
    for table in ours.tables.values():
        target.execute(table.delete())  # A migration may have put in a first row.
        batch = 32 if any(isinstance(column.type, LargeBinary) for column in table.c) else 2000
        query = select(theirs.tables[table.name]).execution_options(yield_per=batch)
        for rows in source.execute(query).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
