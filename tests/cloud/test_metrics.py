from prometheus_client.parser import text_string_to_metric_families

from motewatch_edge.agent.state import MAX_CAMERAS
from motewatch_edge.delivery.spool import LOSSES
from motewatch_proto.metrics import LOSS_REASONS, MOST_CAMERAS
from tests.rig.records import report

ODD = 'gate "1" \\ {a=b}\n'


def series(cloud):
    families = text_string_to_metric_families(cloud.http.get("/metrics").text)
    return [(one.name, one.labels) for family in families for one in family.samples]


def test_the_aggregator_passes_on_what_sites_report_and_knows_when_not_to_believe_it(cloud):
    live, stale, batch = report([ODD], "live"), report(["mast"], "stale"), report(["file"], "batch")
    live.report.status.cameras[0].frames_skipped, batch.report.batch = 7, True
    stale.report.status.losses["full"] = 3
    cloud.take("north", live)
    cloud.take("south", stale, waited_s=100)
    cloud.take("files", batch, waited_s=100)
    assert cloud.metric("motewatch_reported_camera_frames_skipped_total", site="north", camera=ODD) == 7
    assert [cloud.metric("motewatch_site_silent", site=site) for site in ("north", "south")] == [0, 1]
    for state, value in (("silent", 1), ("ok", 0)):
        assert cloud.metric("motewatch_reported_camera_state", site="south", camera="mast", state=state) == value
    assert cloud.metric("motewatch_reported_losses_total", site="south", agent="stale", reason="full") == 3
    names = [name for name, labels in series(cloud) if labels.get("site") == "files"]
    assert names == ["motewatch_site_last_contact_timestamp_seconds"]


def test_series_are_distinct_and_bounded_whatever_a_site_says(cloud):
    wild = report(map(str, range(1000)), "wild")
    wild.report.status.cameras[0].state = "made-up"
    wild.report.status.losses.update({f"made-up-{number}": 1 for number in range(1000)})
    cloud.take("north", report(["0", "0"], "replaced"), wild)
    found = series(cloud)
    assert len(found) == len(set(map(repr, found)))
    assert len({labels["camera"] for _, labels in found if "camera" in labels}) == MOST_CAMERAS == MAX_CAMERAS
    assert {labels["reason"] for _, labels in found if "reason" in labels} == set(LOSS_REASONS) == set(LOSSES)
    assert "made-up" not in {labels.get("state") for _, labels in found}
