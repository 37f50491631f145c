"""Opens the database, and brings its tables up to date."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from motewatch_cloud.errors import StoreError


def open_database(url: str) -> Engine:
    """`url` is sqlite:///PATH, or just the path."""
    try:
        address = make_url(url if "://" in url else f"sqlite:///{url}")
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise StoreError("db: expected an SQLite file, as sqlite:///motewatch.db.")
    path = Path(str(address.database))
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(address, connect_args={"timeout": 30}, hide_parameters=True)
    event.listen(engine, "connect", _configure)
    config = Config()
    config.set_main_option("script_location", "motewatch_cloud.store:migrations")
    try:
        with engine.begin() as connection:
            # Python's driver would commit each CREATE alone, and a kill in between would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError:
        raise StoreError(f"{path}: the database is from a newer release. Upgrade motewatch.") from None
    except DBAPIError as error:
        raise StoreError(f"{path}: cannot open the database: {error.orig}.") from None
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    # A site deletes its copy on our word, so a commit has to survive a power cut.
    connection.execute("PRAGMA synchronous = FULL")
