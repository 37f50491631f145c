"""Opens the database, and brings its tables up to date. All that differs between SQLite and PostgreSQL is here."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Event, Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from pydantic_core import to_json
from sqlalchemy import URL, Connection, Engine, Executable, Table, create_engine, event, make_url, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, TimeoutError

from motewatch_cloud.errors import StoreError
from motewatch_cloud.store import tables
from motewatch_proto.outage import OutageLog
from motewatch_proto.secrets import redact, with_credentials

log = logging.getLogger(__name__)

Row = Mapping[Any, Any]
OUTAGES = (DBAPIError, TimeoutError)
"""What is raised while the database is away, locked or full."""
STALL_S = 8.0
"""Whatever has not answered for this long is taken to hang."""

_ENGINE: dict[str, Any] = {"hide_parameters": True, "json_serializer": lambda value: to_json(value).decode()}
_MIGRATION_LOCK = 0x6D6F7465
_EXPECTED = "db: expected sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."


class Store:
    def __init__(self, engine: Engine) -> None:
        self.engine, self._turn = engine, Lock()

    def rows(self, query: Executable) -> Sequence[Row]:
        with self.engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def value(self, query: Executable) -> Any:
        with self.engine.connect() as connection:
            return connection.scalar(query)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that no other writer, in any aggregator, overlaps. What it reads stays true until it ends."""
        with self._turn, self.engine.begin() as connection:
            reserve(connection, 0)
            yield connection

    @contextmanager
    def rebuilding(self) -> Iterator[Connection]:
        """As `writing`, for dropping tables. Writers that waited for the row would hold the table, and deadlock."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.engine.name == "sqlite" else "LOCK TABLE counter")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """All that it reads is as it was at one moment. Writers go on."""
        with self.engine.connect() as connection:
            embedded = self.engine.name == "sqlite"
            connection.exec_driver_sql("BEGIN" if embedded else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection


def reserve(connection: Connection, count: int) -> range:
    """Numbers above all that came before, for the order of changes."""
    last = tables.counter.c.last
    end: int = connection.execute(update(tables.counter).values(last=last + count).returning(last)).scalar_one() + 1
    return range(end - count, end)


def put(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Insert whole rows, each in place of any with its key. One with a revision replaces none that is later."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, adding=False), rows)


def add(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Insert rows of numbers, each added to any with its key."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, adding=True), rows)


def cause_of(error: Exception) -> str:
    """On one line, and without the statement."""
    return " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split()).rstrip(".")


def open_store(url: str, stop: Event | None = None) -> Store:
    """`url` may also be just an SQLite file's path. With `stop`, a server that is not up yet is waited for."""
    name, engine = engine_for(url)
    if engine.name == "sqlite":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    outage, was_up = OutageLog(log, name), False
    while True:
        try:
            _migrate_in_turn(engine)
        except CommandError:
            raise StoreError(f"{name}: the database is from a newer release. Upgrade motewatch.") from None
        except DBAPIError as error:
            if stop and _server_is_away(engine):
                outage.failed(f"{cause_of(error)}. Retrying.")
                was_up = False
                if not stop.wait(1):
                    continue
            elif stop and engine.name != "sqlite" and not was_up:
                was_up = True  # It may have come up between that refusal and our asking.
                continue
            raise StoreError(f"{name}: cannot open the database: {cause_of(error)}.") from None
        return Store(engine)


def engine_for(url: str) -> tuple[str, Engine]:
    """A name for it that holds no password, and an engine that has not connected yet."""
    address = _address(url)
    if address.get_backend_name() == "sqlite":
        return str(address.database), _sqlite(address)
    return redact(url), _postgresql(address)


def migrate(connection: Connection, version: str = "head") -> None:
    """Raises CommandError for a version that this release does not know."""
    config = Config()
    config.set_main_option("script_location", "motewatch_cloud.store:migrations")
    config.attributes["connection"] = connection
    command.upgrade(config, version)


def _address(url: str) -> URL:
    try:
        if "://" not in url and "@" not in url:
            address = URL.create("sqlite", database=url)
        else:
            address = make_url(url if url.startswith("sqlite") else with_credentials(url))
    except ArgumentError, ValueError:
        raise StoreError(_EXPECTED) from None
    if address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise StoreError(_EXPECTED)
    return address


def _sqlite(address: URL) -> Engine:
    engine = create_engine(address, connect_args={"timeout": 30}, pool_size=8, max_overflow=40, **_ENGINE)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _write_ahead(connection)
        # A site deletes its copy on our word, so a commit has to survive a power cut.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")

    return engine


def _write_ahead(connection: sqlite3.Connection) -> None:
    """Of two processes that switch a new file over at once, one is refused on the spot, whatever its timeout."""
    deadline_s = time.monotonic() + STALL_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline_s:
                raise
            time.sleep(0.02)


def _postgresql(address: URL) -> Engine:
    deadlines = {
        "connect_timeout": "5",
        "tcp_user_timeout": "15000",
        "keepalives_idle": "10",
        "keepalives_interval": "2",
    }
    engine = create_engine(address.update_query_dict(deadlines | dict(address.query)), pool_pre_ping=True, **_ENGINE)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # With another, one camera's name could fail every batch that it came in.
        if connection.info.parameter_status("server_encoding") != "UTF8":
            raise StoreError("db: the database is not in UTF-8. Create it with ENCODING 'UTF8' TEMPLATE template0.")
        # An aggregator that hangs in a transaction must not keep the others out.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'; SET jit = off")
        connection.commit()

    return engine


def _migrate_in_turn(engine: Engine) -> None:
    """In one transaction, and one aggregator at a time."""
    with engine.begin() as connection:
        lock = "BEGIN IMMEDIATE" if engine.name == "sqlite" else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        connection.exec_driver_sql(lock)
        migrate(connection)


def _server_is_away(engine: Engine) -> bool:
    """Rather than there, and refusing us."""
    if engine.name == "sqlite":
        return False
    from psycopg import pq

    target = engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    return pq.PGconn.ping(target.encode()) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE)


@cache
def _upsert(dialect: str, table: Table, adding: bool) -> Executable:
    statement = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes = {
        new.name: table.c[new.name] + new if adding else new
        for new in statement.excluded
        if new.name not in table.primary_key.columns
    }
    if not changes:
        return statement.on_conflict_do_nothing()
    later = statement.excluded.revision >= table.c.revision if "revision" in table.c else None
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes, where=later)
