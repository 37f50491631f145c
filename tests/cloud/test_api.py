import csv
import io
import json
import random
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_cloud.store import reading
from motewatch_proto.v1.records_pb2 import Record, Watch
from tests.rig.cloud import Cloud
from tests.rig.processes import eventually
from tests.rig.records import event, notice

START_S = int(time.time()) // 3600 * 3600 - 7200
SITES, CAMERAS, ZONES = ["north", "süd.2"], ["gate", "a/b?%_'"], ["yard", "ya", "zone 1"]


def iso(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat()


@pytest.fixture(scope="module")
def filled(new_db):
    """An aggregator, and all its events. Many share a time."""
    rng = random.Random(0)
    with Cloud(new_db()) as cloud:
        for number in range(120):
            record = event(
                f"e{number}", 3, camera=rng.choice(CAMERAS), time_us=(START_S + 100 * rng.randrange(30)) * 10**6
            )
            record.event.zones.extend(rng.sample(ZONES, rng.randrange(3)))
            cloud.take(site := rng.choice(SITES), record)
            if verdict := rng.choice([None, "real", "false_alarm"]):
                cloud.http.put(f"/api/v1/events/{site}/e{number}/verdict", json={"verdict": verdict}).raise_for_status()
        yield cloud, cloud.items("events")


moments = st.integers(0, 30).map(lambda step: iso(START_S + 100 * step))
filters = st.fixed_dictionaries(
    {},
    optional={
        "site": st.sampled_from(SITES),
        "camera": st.sampled_from(CAMERAS),
        "zone": st.sampled_from([*ZONES, "%"]),
        "since": moments,
        "until": moments,
        "min_score": st.sampled_from([0, 0.3]),
        "max_score": st.sampled_from([0.8, 1]),
        "verdict": st.sampled_from(["real", "false_alarm", "none", "any"]),
    },
)


def passes(one, name, value):
    moment = datetime.fromisoformat(one["time"]).isoformat()
    match name:
        case "zone":
            return value in one["zones"]
        case "since" | "until":
            return (moment >= value) == (name == "since")
        case "min_score" | "max_score":
            return (one["score"] >= value) == (name == "min_score")
        case "verdict":
            return value in ((one["verdict"], "any") if one["verdict"] else ("none",))
    return one[name] == value


@given(filters, st.integers(7, 50))
def test_pages_and_exports_hold_exactly_what_the_filter_lets_through_newest_first(filled, wanted, limit):
    cloud, everything = filled
    expected = [one for one in everything if all(passes(one, *condition) for condition in wanted.items())]
    assert [one["time"] for one in everything] == sorted((one["time"] for one in everything), reverse=True)
    assert cloud.items("events", limit=limit, **wanted) == expected
    exported = cloud.http.get("/api/v1/events/export", params=wanted | {"format": "jsonl"})
    assert list(map(json.loads, exported.text.splitlines())) == expected


def test_a_list_is_whole_across_the_stretches_in_which_it_is_read(filled, monkeypatch):
    cloud, everything = filled
    monkeypatch.setattr(reading, "_STRETCHES", (2, 9))
    assert cloud.items("events", limit=13) == everything
    assert cloud.items("events", limit=5, zone="yard") == [one for one in everything if "yard" in one["zones"]]


def test_the_timeline_counts_each_event_once(filled):
    cloud, everything = filled
    bars = cloud.items("events/timeline", since=iso(START_S + 1), until=iso(START_S + 3000), step_s=600, site="north")
    for number, bar in enumerate(bars):
        span = {"site": "north", "since": iso(START_S + 600 * number), "until": iso(START_S + 600 * number + 600)}
        verdicts = [one["verdict"] for one in everything if all(passes(one, *part) for part in span.items())]
        assert (bar["events"], bar["real"], bar["false_alarm"]) == (
            len(verdicts),
            verdicts.count("real"),
            verdicts.count("false_alarm"),
        )
    assert len(bars) == 5


@pytest.mark.parametrize(
    "path",
    [
        *(
            f"events?{bad}"
            for bad in ("limit=0", "limit=10001", "cursor=junk", f"cursor={'9' * 30}.a.b", "cursor=1.%00.b")
        ),
        *(f"events?{bad}" for bad in ("score=1", "min_score=nan", "since=today", "site=%00", "verdict=maybe")),
        "events/%00/a",
        "events?site=a&site=b",
        "false-alarms?hour=1",
        "events/export?format=xml",
        "events/timeline?step_s=1",
        "preview?site=%00&camera=a",
        f"rejects/{2**70}",
    ],
)
def test_a_bad_question_is_refused(filled, path):
    assert filled[0].http.get(f"/api/v1/{path}").status_code == 422


def test_what_is_not_there_is_404_and_the_schema_covers_the_rest(filled):
    http = filled[0].http
    for path in ("events/north/none", "events/north/none/crop", "preview?site=a&camera=b", "changes/none"):
        assert http.get(f"/api/v1/{path}").status_code == 404
    assert http.put("/api/v1/events/north/none/verdict", json={"verdict": "real"}).status_code == 404
    assert http.put("/api/v1/zones", content=b" " * 2**20).status_code == 413
    assert http.get(
        "/api/v1/events", params={"since": "0001-01-01T00:00:00+14:00", "until": "9999-12-31T23:59:59-14:00"}
    ).is_success
    paths = http.get("/openapi.json").json()["paths"]
    assert {"/api/v1/feed", "/api/v1/sites", "/api/v1/events/export"} <= paths.keys()
    assert "zone" in [parameter["name"] for parameter in paths["/api/v1/events"]["get"]["parameters"]]


def test_a_verdict_can_be_made_to_replace_only_the_one_that_was_seen(cloud):
    def give(verdict, **replaces):
        return cloud.http.put("/api/v1/events/north/a/verdict", json={"verdict": verdict} | replaces).status_code

    cloud.take("north", event("a"))
    assert [give(verdict, replaces=None) for verdict in ("real", "real", "false_alarm")] == [200, 200, 409]
    assert (give(None, replaces="false_alarm"), give("false_alarm")) == (409, 200)


def test_a_csv_keeps_names_as_text_and_runs_past_one_page(cloud):
    names = ["=1+1", " @SUM(A1)", '-2,"x"\n;=3', "Tür"]
    cloud.take("north", *(event(f"e{number}", camera=names[number % 4], time_us=number) for number in range(1200)))
    rows = list(csv.DictReader(io.StringIO(cloud.http.get("/api/v1/events/export").text, newline="")))
    assert [row["id"] for row in rows] == [f"e{number}" for number in reversed(range(1200))]
    assert [row["camera"] for row in rows[:4]] == ["Tür", *(f"'{name}" for name in names[2::-1])]
    assert (float(rows[0]["score"]), rows[0]["verdict"], rows[0]["ended"]) == (event("e1199").event.score, "", "False")
    assert cloud.http.get("/api/v1/events/export?bom=true&site=none").content.startswith(b"\xef\xbb\xbfid,site,")


def test_the_feed_gives_each_change_under_its_filter_and_resumes(new_db):
    def news(messages):
        return [(one["event"], json.loads(one["data"])) for one in messages[1:] if one["event"] != "alive"]

    with Cloud(db := new_db()) as cloud, Cloud(db) as other:
        cloud.take("north", event("before"))
        with other.listening(site="north") as messages:
            cloud.take("south", event("elsewhere"))
            cloud.take("north", event("a"), notice("n", "offline"))
            eventually(lambda: len(news(messages)) == 2)
            cloud.take("north", event("a"), notice("n", "offline"))
            cloud.http.put("/api/v1/events/north/a/verdict", json={"verdict": "real"})
            eventually(lambda: len(news(messages)) == 3)
        assert [(kind, one["id"], one.get("verdict")) for kind, one in news(messages)] == [
            ("event", "a", None),
            ("notice", "n", None),
            ("event", "a", "real"),
        ]
        cloud.take("north", *(event(f"m{number}") for number in range(2500)))
        with other.listening(after=messages[-1]["id"]) as missed:
            eventually(lambda: len(missed) > 2500)
        assert [one["id"] for _, one in news(missed)] == [f"m{number}" for number in range(2500)]


def test_false_alarms_are_counted_against_the_hours_watched_and_mapped(cloud):
    def watch(name, duration_s, time_s):
        return Record(
            id=name, revision=duration_s, camera="gate", time_us=time_s * 10**6, watch=Watch(duration_s=duration_s)
        )

    cloud.take("north", watch("w", 1800, START_S), watch("w", 900, START_S), watch("old", 3600, START_S - 2 * 86_400))
    cloud.take("north", *(event(name) for name in "abcd"), event("e", time_us=1), event("f", camera="mast"))
    for name, verdict in zip("abce", ["false_alarm", "false_alarm", "real", "false_alarm"], strict=True):
        cloud.http.put(f"/api/v1/events/north/{name}/verdict", json={"verdict": verdict})
    gate, mast = cloud.items("false-alarms")
    assert [gate[name] for name in ("watched_hours", "events", "real", "false_alarms", "per_hour")] == [0.5, 4, 1, 2, 4]
    assert (mast["events"], mast["per_hour"]) == (1, None)
    trails = cloud.http.get("/api/v1/false-alarms/map?site=north&camera=gate").json()["trails"]
    starts = [event(name).event.trail[0] for name in "ba"]
    assert [trail[0] for trail in trails] == [[round(point.x / 1920, 3), round(point.y / 1080, 3)] for point in starts]
