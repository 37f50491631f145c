"""The aggregator's side of a change. tests/end_to_end/test_console.py has real agents at the other end."""

import random

from motewatch_cloud.fleet import commands, models
from motewatch_proto.v1.records_pb2 import Progress, Stage
from tests.rig.records import report

TRIANGLE = [{"name": "yard", "polygon": [[0, 0], [1, 0], [1, 1]]}]


def hear(cloud, site="north", revision=1, sha256="0" * 64, **progress):
    """The command, if any, that answers a report."""
    record = report(["gate", "mast"], revision=revision)
    record.report.status.model_sha256, record.report.status.can_roll_back = sha256, revision > 1
    record.report.progress.CopyFrom(Progress(**progress))
    return next(iter(cloud.take(site, record).commands), None)


def draw(cloud, camera, revision=1, **more):
    body = {"site": "north", "camera": camera, "revision": revision, "zones": TRIANGLE, "masks": []}
    return cloud.http.put("/api/v1/zones", json=body | more)


def states(cloud):
    return [change["state"] for change in reversed(cloud.items("changes"))]


def upload(cloud, content):
    return cloud.http.post("/api/v1/models", content=b"\x08" + content).raise_for_status().json()["sha256"]


def test_changes_queue_for_an_absent_agent_and_each_repeats_until_it_is_settled(cloud):
    hear(cloud)
    assert [draw(cloud, "gate", 0).status_code, draw(cloud, "none").status_code] == [409, 404]
    assert draw(cloud, "gate", zones=[{"polygon": [[0, 0], [1, 2], [1, 1]]}]).status_code == 422
    gate, mast = (draw(cloud, camera).json()["id"] for camera in ("gate", "mast"))
    assert (draw(cloud, "gate").status_code, states(cloud)) == (409, ["waiting", "waiting"])
    first = hear(cloud)
    assert (first.id, first.expected_revision, first.set_zones.zones[0].name, hear(cloud)) == (gate, 1, "yard", first)
    second = hear(cloud, revision=2, command_id=gate, stage=Stage.STAGE_APPLIED)
    assert (second.id, second.expected_revision) == (mast, 2)
    assert hear(cloud, revision=2, command_id=mast, stage=Stage.STAGE_REFUSED, problem="no room.") is None
    assert (states(cloud), cloud.items("changes")[0]["problem"]) == (["applied", "refused"], "no room.")


def test_a_queued_change_is_not_carried_past_someone_elses(cloud):
    hear(cloud)
    gate, _ = (draw(cloud, camera).json()["id"] for camera in ("gate", "mast"))
    hear(cloud)
    assert hear(cloud, revision=3, command_id=gate, stage=Stage.STAGE_APPLIED).expected_revision == 1


def test_a_change_that_was_cancelled_too_late_is_shown_as_applied(cloud):
    hear(cloud)
    change = draw(cloud, "gate").json()["id"]
    hear(cloud)
    assert (cloud.http.delete(f"/api/v1/changes/{change}").json()["state"], hear(cloud)) == ("cancelled", None)
    hear(cloud, revision=2, command_id=change, stage=Stage.STAGE_APPLIED)
    assert (states(cloud), cloud.http.delete(f"/api/v1/changes/{change}").status_code) == (["applied"], 409)


def test_a_model_goes_in_parts_to_a_live_agent_first_and_a_refusal_ends_the_rollout(cloud):
    content = random.Random(0).randbytes(700_000)
    cloud.take("away", report(["gate"]), waited_s=600)
    for site in ("north", "south"):
        hear(cloud, site)
    first, *others = cloud.http.post("/api/v1/rollouts", json={"sha256": upload(cloud, content)}).json()["items"]
    (second,) = (change for change in others if change["site"] != "away")
    assert hear(cloud, second["site"]) is None
    received = b""
    while len(received) <= len(content):
        part = hear(cloud, first["site"], command_id=first["id"], received_bytes=len(received)).install_model
        received += part.chunk
    assert (received[1:], part.watch_s) == (content, 30)
    assert hear(cloud, first["site"], command_id=first["id"], stage=Stage.STAGE_APPLYING) is None
    hear(cloud, first["site"], command_id=first["id"], stage=Stage.STAGE_APPLIED)
    assert hear(cloud, second["site"]).install_model.watch_s == 5
    hear(cloud, second["site"], command_id=second["id"], stage=Stage.STAGE_REFUSED)
    assert states(cloud) == ["applied", "refused", "cancelled"]


def test_a_model_is_not_released_by_forgetting_the_agent_that_was_to_try_it(cloud):
    for site in ("north", "south"):
        cloud.take(site, report(["gate"]), waited_s=600)
    assert cloud.http.post("/api/v1/models", content=b"notes").status_code == 422
    first, second = cloud.http.post("/api/v1/rollouts", json={"sha256": upload(cloud, b"model")}).json()["items"]
    cloud.http.delete(f"/api/v1/sites/{first['site']}").raise_for_status()
    assert (hear(cloud, second["site"]), states(cloud)) == (None, ["cancelled", "cancelled"])


def test_a_rollback_spares_agents_that_never_got_the_model_and_is_made_once(cloud):
    sha256 = upload(cloud, b"model")
    hear(cloud, "north", 2, sha256)
    hear(cloud, "south", 2)
    cloud.http.post("/api/v1/rollouts", json={"sha256": sha256}).raise_for_status()
    for _ in range(2):
        cloud.http.post("/api/v1/rollbacks", json={"sha256": sha256}).raise_for_status()
    assert states(cloud) == ["cancelled", "cancelled", "waiting"]
    assert (hear(cloud, "south", 2), hear(cloud, "north", 2, sha256).WhichOneof("change")) == (None, "roll_back_model")


def test_old_models_go_unless_an_agent_is_still_to_get_them(cloud):
    hear(cloud)
    wanted, unwanted = upload(cloud, b"wanted"), upload(cloud, b"unwanted")
    cloud.http.post("/api/v1/rollouts", json={"sha256": wanted}).raise_for_status()
    latest = {upload(cloud, bytes([number])) for number in range(models.KEPT)}
    list(models.trim_models(cloud.store, commands.OPEN))
    assert {model["sha256"] for model in cloud.items("models")} == latest | {wanted}
    assert cloud.http.post("/api/v1/rollouts", json={"sha256": unwanted}).status_code == 404
