import time

from sqlalchemy import update

from motewatch_cloud.fleet.presence import call_the_roll
from motewatch_cloud.store import tables
from motewatch_cloud.store.writing import write_notices
from tests.rig.records import event, preview, report


def pass_time(cloud, seconds):
    """Returns the kinds of the notices that a roll call then raises."""
    with cloud.store.writing() as connection:
        for column in (tables.agents.c.seen_us, tables.sites.c.seen_us, tables.previews.c.time_us):
            connection.execute(update(column.table).values({column: column - seconds * 10**6}))
        return [row["kind"] for row in write_notices(connection, call_the_roll(connection, 30))]


def states(cloud):
    return {one["camera"]: (one["state"], one["live"]) for one in cloud.items("cameras")}


def test_a_site_appears_with_its_first_message(cloud):
    cloud.take("north", event("a"))
    assert [(one["site"], one["state"]) for one in cloud.items("sites")] == [("north", "ok")]
    assert abs(cloud.metric("motewatch_site_last_contact_timestamp_seconds", site="north") - time.time()) < 10


def test_only_a_fresh_picture_of_a_working_camera_is_live(cloud):
    latest = report(["ok", "frozen", "offline", "unseen"])
    for status in latest.report.status.cameras[1:3]:
        status.state = status.camera.name
    cloud.take("north", latest, *(preview(name, b"x") for name in ("ok", "frozen", "offline")))
    assert states(cloud) == {
        "ok": ("ok", True),
        "frozen": ("frozen", False),
        "offline": ("offline", False),
        "unseen": ("ok", False),
    }
    pass_time(cloud, 20)
    cloud.take("north", report(["ok"]))
    assert states(cloud) == {"ok": ("ok", False)}, "removed cameras go, and reports do not freshen a picture"
    cloud.take("north", preview("frozen", b"overtaken by the report that removed it"), waited_s=20)
    metered = report(["ok"])
    metered.report.preview_s = 60
    cloud.take("north", metered)
    assert states(cloud) == {"ok": ("ok", True)}


def test_silence_raises_one_notice_and_so_does_its_end(cloud):
    cloud.take("north", report(["gate"]), report(["mast"], agent="other"))
    assert pass_time(cloud, 20) == []
    cloud.take("north", report(["mast"], agent="other"))
    assert (pass_time(cloud, 11), pass_time(cloud, 0)) == (["silent"], [])
    assert (states(cloud)["gate"][0], states(cloud)["mast"][0], cloud.items("sites")[0]["state"]) == (
        "silent",
        "ok",
        "silent",
    )
    cloud.take("north", report(["gate"]))
    assert [one["kind"] for one in cloud.items("notices")] == ["recovered", "silent"]


def test_an_agent_that_only_read_files_or_was_replaced_is_not_missed(cloud):
    batch = report(["clip"], agent="batch")
    batch.report.batch = True
    cloud.take("north", batch, report(["gate"], agent="old"))
    pass_time(cloud, 25)
    cloud.take("north", report(["gate"], agent="new"), preview("gate", b"x"))
    assert pass_time(cloud, 10) == []
    assert states(cloud) == {"clip": ("finished", False), "gate": ("ok", True)}
    assert cloud.items("sites")[0]["state"] == "ok"


def test_only_a_silent_site_can_be_forgotten_and_its_events_stay(cloud):
    cloud.take("north", report(["gate"]), preview("gate", b"x"), event("a"))
    assert cloud.http.delete("/api/v1/sites/north").status_code == 409
    pass_time(cloud, 60)
    assert [cloud.http.delete("/api/v1/sites/north").status_code for _ in range(2)] == [204, 404]
    assert (cloud.items("sites"), cloud.items("cameras"), cloud.ids()) == ([], [], ["a"])
