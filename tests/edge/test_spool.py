import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.delivery.spool import Spool
from motewatch_edge.errors import SpoolError
from motewatch_proto.pictures import pictures_of
from motewatch_proto.v1.records_pb2 import Receipt, Record
from tests.rig.records import event

PLENTY = 2**30


def held(spool):
    return [Record.FromString(message) for _, message in spool.newest(10**6, PLENTY, skip=())]


def test_records_wait_across_restarts_newest_first_until_confirmed(tmp_path):
    records = [event(name) for name in "abc"]
    with closing(Spool(tmp_path, PLENTY)) as spool:
        spool.put(records)
        spool.confirm([Receipt(id="b", revision=1)])
    spool = Spool(tmp_path, PLENTY)
    assert held(spool) == [records[2], records[0]]
    assert not any(spool.backlog().losses.values())


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abc"), st.integers(1, 3)), max_size=12))
def test_a_receipt_removes_its_revision_and_never_a_later_one(tmp_path_factory, steps):
    expected = {}
    with closing(Spool(tmp_path_factory.mktemp("spool"), PLENTY)) as spool:
        for is_put, name, revision in steps:
            if is_put:
                spool.put([event(name, revision)])
                expected[name] = max(revision, expected.get(name, 0))
            else:
                spool.confirm([Receipt(id=name, revision=revision)])
                expected = {other: kept for other, kept in expected.items() if other != name or kept > revision}
        assert {record.id: record.revision for record in held(spool)} == expected
        assert spool.backlog().records == len(expected)


def test_an_update_takes_over_the_pictures_of_the_unsent_revision_that_it_replaces(tmp_path):
    first, update = event("a", 1, picture_bytes=50), event("a", 2)
    first.event.crop_webp, first.event.stack_crops.stack, update.event.crop_webp = b"short", "{}", b"whole"
    with closing(Spool(tmp_path, PLENTY)) as spool:
        spool.put([first, update])
        (kept,) = held(spool)
    assert (kept.revision, pictures_of(kept.event)) == (2, pictures_of(first.event) | {"crop_webp": b"whole"})


def test_at_the_cap_pictures_go_first_then_the_oldest_events_and_each_loss_is_counted(tmp_path):
    spool = Spool(tmp_path, 100_000)
    for index in range(30):
        spool.put([event(str(index), picture_bytes=10_000)])
    assert [bool(record.event.context_jpeg) for record in held(spool)] == [True] * 9 + [False] * 21
    assert spool.backlog().losses == {"pictures": 21, "full": 0, "damaged": 0, "rejected": 0}
    spool.put([event(str(index)) for index in range(30, 2000)])
    kept = [int(record.id) for record in held(spool)]
    assert kept == list(range(1999, 1999 - len(kept), -1))
    assert spool.backlog().size_bytes <= 100_000
    assert (tmp_path / "spool.db").stat().st_size < 150_000
    spool.close()
    assert Spool(tmp_path, 100_000).backlog().losses["full"] == 2000 - len(kept)


@pytest.mark.parametrize("seed", range(60))
def test_after_damage_each_record_is_intact_or_counted(tmp_path, seed):
    rng = random.Random(seed)
    records = {str(index): event(str(index), picture_bytes=rng.choice([0, 6000])) for index in range(150)}
    spool, path = Spool(tmp_path, PLENTY), tmp_path / "spool.db"
    spool.put(list(records.values()))
    if restarted := seed % 2:
        spool.close()
    size = path.stat().st_size
    with path.open("r+b") as file:
        if seed % 10 < 2:
            file.truncate(rng.randrange(size))
        for _ in range(rng.randrange(1, 5)):
            file.seek(0 if seed % 10 == 3 else rng.randrange(size))
            file.write(rng.randbytes(rng.choice([1, 30, 5000])))
    spool = Spool(tmp_path, PLENTY) if restarted else spool
    spool.put([fresh := event("fresh")])
    survivors = held(spool)
    assert survivors[0] == fresh
    assert all(record == records[record.id] for record in survivors[1:])
    assert len(survivors) - 1 + spool.backlog().losses["damaged"] == 150


def test_damage_in_one_place_loses_only_what_was_there(tmp_path):
    with closing(Spool(tmp_path, PLENTY)) as spool:
        spool.put([event(str(index)) for index in range(3000)])
    with (tmp_path / "spool.db").open("r+b") as file:
        file.seek(4096 * 60)
        file.write(bytes(4096))
    assert len(held(Spool(tmp_path, PLENTY))) > 2950


def test_a_spool_from_a_later_release_is_left_alone(tmp_path):
    Spool(tmp_path, PLENTY).close()
    with closing(sqlite3.connect(tmp_path / "spool.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(SpoolError, match="newer"):
        Spool(tmp_path, PLENTY)


def test_a_spool_whose_file_is_deleted_counts_the_loss_and_carries_on(tmp_path):
    with closing(Spool(tmp_path, PLENTY)) as spool:
        spool.put([event("a")])
        (tmp_path / "spool.db").unlink()
        spool.put([event("b")])
    spool = Spool(tmp_path, PLENTY)
    assert ([record.id for record in held(spool)], spool.backlog().losses["damaged"]) == (["b"], 1)
