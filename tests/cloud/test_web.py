"""The aggregator as a process, fed through Redis."""

import html
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
import redis as redis_client

from motewatch_cloud.consumer import GROUP
from motewatch_proto import streams
from motewatch_proto.v1.records_pb2 import Notice, Preview, Record
from tests.rig.processes import eventually, motewatch, program
from tests.rig.records import event
from tests.rig.servers import Aggregator

MARKUP = "<img src=x onerror=\"document.title='owned'\">"


def send(redis, site, records, stream="records"):
    client = redis_client.from_url(redis.url)
    for record in records:
        client.xadd(streams.key(site, stream), {streams.FIELD: record.SerializeToString()})


def test_pages_hold_each_event_once_newest_first(redis, aggregator):
    assert aggregator.http.get("/api/v1/events").json() == {"items": [], "next": None}
    for site in ("north", "süd.2"):
        send(redis, site, [event(f"e{index}", time_us=index // 4) for index in range(21)])
    everything = eventually(lambda: len(items := aggregator.items("events")) == 42 and items)
    assert [item["time"] for item in everything[::41]] == ["1970-01-01T00:00:00.000005Z", "1970-01-01T00:00:00Z"]
    paged, query = [], {"limit": 7}
    while query.get("cursor", "first"):
        page = aggregator.http.get("/api/v1/events", params=query).json()
        paged, query["cursor"] = paged + page["items"], page["next"]
        assert len(page["items"]) == 7
    assert paged == everything
    for bad in ("limit=0", "limit=10001", "cursor=junk", f"cursor={'9' * 30}.a.b"):
        assert aggregator.http.get(f"/api/v1/events?{bad}").status_code == 422
    assert "motewatch_ingested_records_total 42" in aggregator.http.get("/metrics").text


def test_entries_that_a_dead_aggregator_had_read_are_taken_over(tmp_path, redis):
    send(redis, "north", [event("orphan")])
    client, key = redis_client.from_url(redis.url), streams.key("north", "records")
    client.xadd(key, {"not": "ours"})
    client.xgroup_create(key, GROUP, "0")
    client.xreadgroup(GROUP, "dead", {key: ">"})
    with Aggregator(tmp_path, redis.url) as aggregator:
        assert [item["id"] for item in eventually(lambda: aggregator.items("events"))] == ["orphan"]
        eventually(lambda: client.xlen(key) == 0)
        redis.kill()
        eventually(lambda: aggregator.http.get("/readyz").status_code == 503)
        assert aggregator.http.get("/healthz").status_code == 200


def test_closed_by_default(tmp_path, redis, aggregator):
    assert aggregator.http.get("/api/v1/events", headers={"Host": "rebound.example"}).status_code == 403
    assert "MOTEWATCH_TOKEN" in motewatch("aggregator", "--redis", redis.url, "--host", "0.0.0.0", cwd=tmp_path).stderr
    assert (
        "another --port"
        in motewatch("aggregator", "--redis", redis.url, "--port", aggregator.port, cwd=tmp_path).stderr
    )
    token = "sixteen-characters-long"
    with Aggregator(tmp_path, redis.url, {"MOTEWATCH_TOKEN": token}) as guarded:
        codes = [guarded.http.get(path).status_code for path in ("/", "/metrics", "/api/v1/events", "/healthz")]
        assert codes == [401, 401, 401, 200]
        assert guarded.http.get("/", auth=("anyone", token)).status_code == 200
        assert guarded.http.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code == 200


@pytest.mark.timeout(90)
def test_the_page_shows_events_and_keeps_names_as_text(tmp_path, redis, aggregator):
    note = Record(id="n", revision=1, camera=MARKUP, notice=Notice(kind="NOTICE_KIND_OFFLINE", message=MARKUP))
    send(redis, "north", [event("a", 2, camera=MARKUP), note])
    send(redis, "north", [Record(camera=MARKUP, preview=Preview(jpeg=b"old"))], "previews")
    eventually(lambda: aggregator.items("events") and aggregator.items("cameras"))
    with closing(sqlite3.connect(aggregator.db)) as db, db:
        db.execute("UPDATE previews SET time_us = time_us - 60000000")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    flags = [
        "--headless",
        "--disable-gpu",
        f"--user-data-dir={tmp_path}/browser",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = [program("chromium"), *quiet, *flags, "--virtual-time-budget=900", "--dump-dom", aggregator.url]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert page.count(f">north / {html.escape(MARKUP, quote=False)}<") == 3
    assert "<title>motewatch</title>" in page
    assert ">2.0 s<" in page
    assert "no picture since" in page
