import time
import uuid
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_cloud.ingest.intake import KEPT_REJECTS
from motewatch_proto.v1.records_pb2 import Event, Record, Watch
from tests.rig.records import event, notice, preview, report

arrivals = st.tuples(st.sampled_from("ab"), st.integers(1, 4), st.booleans())


@given(st.lists(st.lists(arrivals, max_size=4), max_size=4))
def test_in_any_order_and_however_often_the_latest_revision_and_the_latest_picture_stay(shared_cloud, batches):
    site, revisions, pictures = uuid.uuid4().hex, {}, {}
    for batch in batches:
        records = [event(name, revision, picture_bytes=revision * pictured) for name, revision, pictured in batch]
        receipts = shared_cloud.take(site, *records).receipts
        assert [(one.id, one.revision, one.rejection) for one in receipts] == [(*one[:2], "") for one in batch]
        for name, revision, pictured in batch:
            revisions[name] = max(revision, revisions.get(name, 0))
            pictures[name] = max(revision * pictured, pictures.get(name, 0))
    stored = shared_cloud.items("events", site=site)
    assert {one["id"]: (one["revision"], one["duration_s"]) for one in stored} == {
        k: (v, v) for k, v in revisions.items()
    }
    sizes = {
        one["id"]: len(shared_cloud.http.get(one["context_url"]).content) if one["context_url"] else 0 for one in stored
    }
    assert sizes == pictures


def test_one_id_at_two_sites_is_two_events_and_a_revision_keeps_its_verdict(cloud):
    for site in ("north", "south"):
        cloud.take(site, event("a"))
    first = cloud.http.put("/api/v1/events/north/a/verdict", json={"verdict": "real"}).json()
    cloud.take("north", event("a", 3))
    north, south = sorted(cloud.items("events"), key=lambda one: one["site"])
    assert (north["revision"], north["verdict"], north["stored"]) == (3, "real", first["stored"])
    assert (south["revision"], south["verdict"]) == (1, None)


def spoilt(record=None, **changes):
    record = record or event("bad")
    for name, value in changes.items():
        setattr(record if hasattr(record, name) else getattr(record, record.WhichOneof("body")), name, value)
    return record


@pytest.mark.parametrize(
    "record",
    [
        spoilt(score=float("nan")),
        spoilt(angle_deg=float("nan")),
        Record(id="bad", revision=1, event=Event(corners=[1, 2, 3])),
        Record(id="bad", revision=1, event=Event(corners=[float("inf")] * 8)),
        spoilt(duration_s=1e300),
        spoilt(frame_width_px=2**32 - 1),
        spoilt(time_us=2**62),
        spoilt(camera="x" * 200),
        spoilt(camera="a\0b"),
        spoilt(class_name="a\0b"),
        spoilt(id="../bad"),
        spoilt(notice("bad", "offline"), message="\0"),
        Record(id="bad", revision=1, watch=Watch(duration_s=float("inf"))),
        event("bad", picture_bytes=2**20),
        Record(id="bad", revision=1),
    ],
    ids=lambda _: "",
)
def test_what_can_never_be_stored_is_set_aside_and_confirmed_as_rejected_and_the_rest_flows(shared_cloud, record):
    site, before = uuid.uuid4().hex, shared_cloud.metric("motewatch_rejected_records_total")
    bad, good = shared_cloud.take(site, record, b"\xff junk", event("good")).receipts
    assert (bad.id, bool(bad.rejection), good.rejection) == (record.id, True, "")
    assert shared_cloud.ids(site=site) == ["good"]
    junk, first = shared_cloud.items("rejects")[:2]
    assert (first["site"], first["reason"], first["size_bytes"]) == (site, bad.rejection, record.ByteSize())
    assert shared_cloud.http.get(f"/api/v1/rejects/{junk['number']}").content == b"\xff junk"
    assert shared_cloud.metric("motewatch_rejected_records_total") == before + 2


@given(st.data())
def test_no_damage_to_a_message_stops_ingest_or_the_api(shared_cloud, data):
    whole = data.draw(
        st.sampled_from([event("a", time_us=1), notice("n", "frozen", time_us=1), spoilt(report("ab"), time_us=1)])
    )
    content, site = bytearray(whole.SerializeToString()), uuid.uuid4().hex
    for at, byte in data.draw(
        st.dictionaries(st.integers(0, 2**16), st.sampled_from([0, 1, 0x7F, 0xF0, 0xFF]), max_size=3)
    ).items():
        content[at % len(content)] = byte
    shared_cloud.take(site, bytes(content), event("good"))
    assert "good" in shared_cloud.ids(site=site)
    for path in ("notices", "cameras", "false-alarms", "events/export"):
        shared_cloud.http.get(f"/api/v1/{path}", params={"site": site}).raise_for_status()


def test_only_the_latest_rejects_are_kept(cloud):
    for _ in range(3):
        cloud.take("north", *[b"\xff"] * 600)
    assert (len(cloud.items("rejects")), cloud.metric("motewatch_rejected_records_total")) == (KEPT_REJECTS, 1800)


@pytest.mark.parametrize("clock_error_s", [0, 7200, -7200])
def test_an_event_is_late_by_how_long_it_waited_whatever_the_sites_clock_says(shared_cloud, clock_error_s):
    site, now_us = uuid.uuid4().hex, round(1e6 * (time.time() + clock_error_s))
    held = event("held", time_us=now_us - 301 * 10**6)
    shared_cloud.take(site, event("fresh", time_us=now_us), held, report(["gate"], clock_error_s=clock_error_s))
    fresh, held = shared_cloud.items("events", site=site)
    assert (fresh["late"], held["late"], held["delay_s"]) == (False, True, pytest.approx(300, abs=5))
    assert datetime.fromisoformat(fresh["time"]).timestamp() == pytest.approx(time.time(), abs=5)


def test_a_slow_report_is_not_taken_for_a_slow_clock(cloud):
    for journey_s in (0, 8, 9, 7):
        cloud.take("north", report([], clock_error_s=-journey_s))
    assert cloud.items("sites")[0]["clock_error_s"] == pytest.approx(0, abs=1)


def test_a_preview_that_lay_in_redis_is_as_old_as_that(cloud):
    cloud.take("north", preview("gate", b"old"), report(["gate"]), waited_s=600)
    (camera,), (site,) = cloud.items("cameras"), cloud.items("sites")
    assert (camera["state"], camera["live"], camera["preview_age_s"]) == ("silent", False, pytest.approx(600, abs=5))
    assert site["state"] == "silent"
