import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry
from sqlalchemy import delete

from motewatch_cloud.errors import StoreError
from motewatch_cloud.ingest import Ingest
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import open_database
from motewatch_proto.v1.records_pb2 import Record
from tests.rig.records import event


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return open_database(str(tmp_path_factory.mktemp("store") / "events.db"))


def emptied(engine):
    with engine.begin() as connection:
        for table in tables.metadata.tables.values():
            connection.execute(delete(table))
    return Ingest(engine, CollectorRegistry())


def stored(engine):
    return {(row["site"], row["id"]): row["revision"] for row in reading.newest_first(engine, tables.events, 100, None)}


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("ns"), st.sampled_from("ab"), st.integers(1, 3)), max_size=4), max_size=4
    )
)
def test_in_any_order_and_however_often_each_sites_latest_revision_stays(engine, batches):
    ingest, expected = emptied(engine), {}
    for batch in batches:
        receipts = ingest.take([(site, event(name, revision).SerializeToString()) for site, name, revision in batch])
        assert sorted((site, one.id, one.revision) for site in receipts for one in receipts[site]) == sorted(batch)
        for site, name, revision in batch:
            expected[site, name] = max(revision, expected.get((site, name), 0))
    assert stored(engine) == expected


def spoilt(**changes):
    record = event("bad")
    for name, value in changes.items():
        setattr(record.event if name == "score" else record, name, value)
    return record


@pytest.mark.parametrize(
    "record",
    [
        spoilt(score=float("nan")),
        spoilt(time_us=2**62),
        spoilt(camera="x" * 200),
        spoilt(id="../bad"),
        event("bad", picture_bytes=2**20),
        Record(id="bad", revision=1),
    ],
    ids=["not a number", "time", "name", "id", "size", "unknown kind"],
)
def test_what_can_never_be_stored_is_confirmed_as_rejected_and_the_rest_flows(engine, record):
    messages = [record.SerializeToString(), b"\xff junk", event("good").SerializeToString()]
    bad, good = emptied(engine).take([("north", message) for message in messages])["north"]
    assert (bad.id, bool(bad.rejection), good.rejection) == (record.id, True, "")
    assert stored(engine) == {("north", "good"): 1}


def test_an_update_without_pictures_keeps_those_that_came_before(engine):
    first = event("a", 1, picture_bytes=50)
    emptied(engine).take([("north", record.SerializeToString()) for record in (first, event("a", 2))])
    assert reading.picture(engine, tables.pictures, site="north", id="a", kind="context") == first.event.context_jpeg


def test_the_migrations_build_the_tables_that_the_code_uses(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_from_a_later_release_or_a_file_that_is_none_is_refused(tmp_path):
    open_database(str(tmp_path / "a.db")).dispose()
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '99'")
    (tmp_path / "b.db").write_text("a shopping list " * 100)
    for name, complaint in (("a.db", "newer release"), ("b.db", "not a database")):
        with pytest.raises(StoreError, match=complaint):
            open_database(f"sqlite:///{tmp_path / name}")
