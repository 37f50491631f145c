import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Timer

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, text

from motewatch_cloud.clock import now_us
from motewatch_cloud.errors import StoreError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import open_store
from tests.rig.cloud import Cloud
from tests.rig.postgres import PASSWORD
from tests.rig.processes import MOTEWATCH, Process, eventually, free_port, listening
from tests.rig.records import event
from tests.rig.servers import Console


def test_the_migrations_build_the_tables_that_the_code_uses(cloud):
    with cloud.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_aggregators_that_start_together_migrate_once(tmp_path, new_db, redis):
    db, ports = new_db(), [free_port() for _ in range(3)]

    def start(port):
        arguments = "aggregator", "--redis", redis.url, "--port", port
        with Process([*MOTEWATCH, *arguments], tmp_path / f"{port}.log", port, {"MOTEWATCH_DB": db}) as process:
            assert listening(port), process.output
            return eventually(lambda: Console(port).http.get("/readyz").status_code == 200)

    with ThreadPoolExecutor() as threads:
        assert all(threads.map(start, ports))


def test_a_new_sqlite_file_that_another_is_writing_is_waited_for(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        Timer(0.3, other.rollback).start()
        assert open_store(str(tmp_path / "new.db")).value(text("PRAGMA journal_mode")) == "wal"


def test_a_database_of_the_first_version_opens_whole(tmp_path):
    db, config, time_us = f"sqlite:///{tmp_path / 'old.db'}", Config(), now_us() - 10**9
    config.set_main_option("script_location", "motewatch_cloud.store:migrations")
    with create_engine(db).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "1")
        for name, zones in (("a", ["yard", "gäte"]), ("b", [])):
            values = {"id": name, "time": time_us, "stored": time_us + 10**8, "zones": json.dumps(zones)}
            row = ":id, 'north', 3, 'gate', :time, :stored, 1, 2, 0, 'object', 0.9, 4, 4, 9, 64, 48, 'm', :zones"
            connection.execute(text(f"INSERT INTO events VALUES ({row}, '[[0, 1, 2]]')"), values)
        connection.execute(text("INSERT INTO pictures VALUES ('a', 'north', 'crop', 3, x'0102')"))
        connection.execute(
            text("INSERT INTO notices VALUES ('n', 'north', 1, 'gate', :t, :t, 'offline', 'why')"), {"t": time_us}
        )
        connection.execute(text("INSERT INTO previews VALUES ('north', 'gate', :t, x'03')"), {"t": time_us})
    with Cloud(db) as cloud:
        b, a = cloud.items("events")
        assert (a["trail"], a["delay_s"], a["context_url"], b["crop_url"]) == ([[0, 1, 2]], 98, None, None)
        assert (a["angle_deg"], a["corners"]) == (None, None)
        assert cloud.http.get(a["crop_url"]).content == b"\1\2"
        assert (cloud.ids(zone="gäte"), cloud.ids("notices")) == (["a"], ["n"])
        assert [(one["site"], one["state"]) for one in cloud.items("cameras") + cloud.items("sites")] == [
            ("north", "silent")
        ] * 2
        assert cloud.items("false-alarms")[0]["events"] == len(cloud.ids(camera="gate")) == 2
        cloud.take("north", event("a", 1), event("c"))
        assert [one["revision"] for one in cloud.items("events")] == [1, 3, 3]


def test_a_database_from_a_later_release_is_refused(new_db):
    with open_store(db := new_db()).writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(StoreError, match="newer release"):
        open_store(db)


def test_what_cannot_be_opened_is_named_without_its_password(tmp_path, postgres):
    (tmp_path / "list.db").write_text("a shopping list " * 100)
    good = postgres.new_database()
    for db, complaint in (
        (str(tmp_path / "list.db"), "not a database"),
        (good.replace(PASSWORD, "wr@ng/w#rd"), "password authentication failed"),
        (postgres.new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"), "not in UTF-8"),
        (good + "x", "does not exist"),
        (good.replace("postgresql", "mysql"), "expected sqlite"),
        (good.replace("://", ":/"), "expected sqlite"),
    ):
        with pytest.raises(StoreError, match=complaint) as refused:
            open_store(db)
        assert "w#rd" not in str(refused.value)
