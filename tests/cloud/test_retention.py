import uuid

from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select, update

from motewatch_cloud.clock import DAY_US, HOUR_US, now_us, to_datetime
from motewatch_cloud.store import retention, tables, tallies
from tests.rig.cloud import Cloud
from tests.rig.processes import eventually
from tests.rig.records import event, notice


def age(cloud, days):
    with cloud.store.writing() as connection:
        for table in (tables.events, tables.notices):
            connection.execute(update(table).values(stored_us=table.c.stored_us - days * DAY_US))


def judge(cloud, *names):
    for name in names:
        cloud.http.put(f"/api/v1/events/north/{name}/verdict", json={"verdict": "false_alarm"}).raise_for_status()


def test_old_events_go_unless_they_have_a_verdict_and_a_replay_does_not_bring_them_back(new_db):
    old = [event(f"old{number}", picture_bytes=9) for number in range(450)]
    with Cloud(db := new_db()) as cloud:
        cloud.take("north", *old, notice("n", "offline"))
        judge(cloud, "old0")
        age(cloud, 31)
        cloud.take("south", event("old1", picture_bytes=9, time_us=0))  # New, from a box with no clock.
    with Cloud(db, keep_days=30) as cloud:
        eventually(lambda: not cloud.ids("notices"))
        assert len(cloud.take("north", *old, notice("n", "offline")).receipts) == 451
        assert [(one["site"], one["id"]) for one in cloud.items("events")] == [("north", "old0"), ("south", "old1")]
        assert not cloud.ids("notices")
        assert cloud.store.value(select(func.count()).select_from(tables.pictures)) == 2
        assert cloud.metric("motewatch_deleted_events_total") == 449


def test_past_the_cap_the_oldest_go_and_verdicts_never_crowd_out_the_new(cloud):
    for number in range(30):
        cloud.take("north", event(f"e{number}", picture_bytes=100_000))
    judge(cloud, "e0", "e1")
    list(retention.trim_events(cloud.store, DAY_US, 1_050_000))
    assert cloud.ids() == [f"e{number}" for number in (*range(29, 21, -1), 1, 0)]
    assert 1_000_000 < retention.stored_bytes(cloud.store)[0] <= 1_050_000
    judge(cloud, *cloud.ids())
    cloud.take("north", event("new", picture_bytes=10_000))
    assert list(retention.trim_events(cloud.store, DAY_US, 500_000)) == []


steps = st.tuples(st.sampled_from("abc"), st.integers(1, 3), st.integers(0, 50)) | st.tuples(
    st.sampled_from("abc"), st.sampled_from(["real", "false_alarm", None])
)


@given(st.lists(steps | st.just(()), max_size=10), st.integers(1, 50))
def test_the_tallies_equal_a_count_after_any_revisions_verdicts_and_deletions(shared_cloud, steps, hours):
    site, hour_us = uuid.uuid4().hex, now_us() // HOUR_US * HOUR_US
    for step in steps:
        match step:
            case name, revision, age_hours:
                shared_cloud.take(site, event(name, revision, time_us=hour_us - age_hours * HOUR_US))
            case name, verdict:
                shared_cloud.http.put(f"/api/v1/events/{site}/{name}/verdict", json={"verdict": verdict})
            case _:
                list(retention.trim_events(shared_cloud.store, 0, 2**30))
    start_us = hour_us - hours * HOUR_US
    verdicts = [
        one["verdict"] for one in shared_cloud.items("events", site=site, since=to_datetime(start_us).isoformat())
    ]
    counted = [(len(verdicts), verdicts.count("real"), verdicts.count("false_alarm"))] * bool(verdicts)
    rows = tallies.since(shared_cloud.store, start_us, site=site)
    assert [(row["events"], row["real"], row["false_alarm"]) for row in rows] == counted
