import sqlite3
import time

import pytest
from sqlalchemy import select, text

from motewatch_cloud.errors import StoreError
from motewatch_cloud.store import tables
from motewatch_cloud.store.backup import back_up, restore
from motewatch_cloud.store.database import engine_for, migrate, open_store
from tests.rig.cloud import Cloud
from tests.rig.processes import eventually, motewatch
from tests.rig.records import event, notice, preview, report

KEPT = [table for table in tables.metadata.sorted_tables if table is not tables.counter]


def contents(db):
    store = open_store(db)
    rows = {table.name: list(map(dict, store.rows(select(table).order_by(*table.primary_key)))) for table in KEPT}
    store.engine.dispose()
    return rows


@pytest.fixture(scope="module")
def saved(new_db, tmp_path_factory):
    """A backup that was taken beside a running aggregator, and what its database held."""
    db, file = new_db(), tmp_path_factory.mktemp("backup") / "a 100% ?#.db"
    with Cloud(db) as cloud:
        events = (event(f"e{number}", picture_bytes=300, camera="gäte") for number in range(70))
        cloud.take("north", report(["gäte"]), preview("gäte", b"\0\xff"), notice("n", "offline"), b"junk", *events)
        assert back_up(db, file) == 70
    return file, contents(db)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_backup_of_either_kind_restores_whole_into_either(saved, kind, tmp_path, postgres):
    (file, rows), db = saved, postgres.new_database() if kind == "postgresql" else str(tmp_path / "new/events.db")
    before = file.read_bytes()
    assert restore(file, db, replace=False) == 70
    assert (contents(db), len(rows["pictures"])) == (rows, 70)
    assert (file.read_bytes(), file.stat().st_mode & 0o77, list(file.parent.iterdir())) == (before, 0, [file])


def test_events_are_replaced_only_on_request_and_a_running_aggregator_goes_on(saved, new_db, monkeypatch):
    drop = tables.metadata.drop_all
    # Long enough for the aggregator to be waiting with a write of its own, and past PostgreSQL's look for deadlocks.
    monkeypatch.setattr(tables.metadata, "drop_all", lambda connection: (time.sleep(2.5), drop(connection)))
    with Cloud(db := new_db()) as cloud:
        cloud.take("south", *(event(f"s{number}") for number in range(200)))
        with pytest.raises(StoreError, match=r"holds 200 events.*--replace"):
            restore(saved[0], db, replace=False)
        with cloud.listening() as messages:
            restore(saved[0], db, replace=True)
            cloud.take("south", event("later"))
            eventually(lambda: any('"later"' in message.get("data", "") for message in messages))
        assert sorted(cloud.ids()) == sorted(["later", *(f"e{number}" for number in range(70))])


def test_a_bad_file_changes_nothing(saved, new_db, tmp_path):
    whole, db = saved[0].read_bytes(), new_db()
    restore(saved[0], db, replace=False)
    for name, content in {"cut": whole[: len(whole) // 2], "text": b"a list " * 99, "empty": b"", "new": whole}.items():
        (tmp_path / name).write_bytes(content)
    with sqlite3.connect(tmp_path / "new") as later:
        later.execute("UPDATE alembic_version SET version_num = '99'")
    for name, complaint in (
        ("cut", "malformed"),
        ("text", "not a data"),
        ("empty", "not a motewatch"),
        ("new", "newer"),
    ):
        with pytest.raises(StoreError, match=complaint):
            restore(tmp_path / name, db, replace=True)
    assert contents(db) == saved[1]


def test_an_earlier_version_is_backed_up_as_it_is_and_migrated_when_restored(new_db, tmp_path):
    _, old = engine_for(db := new_db())
    with old.begin() as connection:
        migrate(connection, "1")
        connection.execute(text("INSERT INTO notices VALUES ('n', 'north', 1, 'gate', 5, 5, 'offline', 'why')"))
    back_up(db, tmp_path / "old.db")
    with old.connect() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "1"
    old.dispose()
    restore(tmp_path / "old.db", db := new_db(), replace=False)
    assert [row["message"] for row in contents(db)["notices"]] == ["why"]


def test_the_command_neither_overwrites_a_file_nor_invents_a_database(tmp_path):
    (tmp_path / "a.yaml").write_text("db: events.db\nport: 80\n")
    assert "events.db: there is no such database" in motewatch("backup", "b", "--config", "a.yaml", cwd=tmp_path).stderr
    with pytest.raises(StoreError, match="exists already"):
        back_up(str(tmp_path / "a.yaml"), tmp_path / "a.yaml")
    with pytest.raises(StoreError, match="not a database"):
        back_up(str(tmp_path / "a.yaml"), tmp_path / "b")
    assert [path.name for path in tmp_path.iterdir()] == ["a.yaml"]
