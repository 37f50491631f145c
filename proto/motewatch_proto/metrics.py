"""Agents' statuses as Prometheus metrics. Each agent serves its own, and the aggregator those of every site."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from motewatch_proto.v1.control_pb2 import CameraStatus, GetStatusResponse

# Labels take their values from these, and not from what a site says, so that the series stay bounded.
STATES = ("connecting", "ok", "offline", "frozen", "covered", "degraded", "failing", "finished", "failed", "silent")
LOSS_REASONS = ("damaged", "full", "pictures", "rejected")
MOST_CAMERAS = 256

_CAMERA_COUNTERS = {
    "frames_decoded": "Frames that were decoded.",
    "frames_analysed": "Frames that went through the detector.",
    "frames_skipped": "Frames that were due for the detector and were skipped under overload.",
    "reconnects": "Connections that ended or could not be made.",
    "failures": "Frames on which analysis failed.",
    "events": "Events raised.",
    "suppressed_events": "Tracks that raised no event because the camera was degraded.",
}
_SPOOL_GAUGES = {
    "spool_records": ("spool_records", "Records that await a receipt."),
    "spool_bytes": ("spool_bytes", "The size of the records that await a receipt."),
    "spool_cap_bytes": ("spool_cap_bytes", "The spool's cap."),
    "spool_oldest_age_seconds": ("spool_oldest_age_s", "The age of the oldest record that awaits a receipt."),
}


class Status(NamedTuple):
    site: str
    agent: str
    said: GetStatusResponse
    silent: bool = False
    """It was said too long ago to be believed."""


def status_metrics(prefix: str, statuses: Iterable[Status]) -> list[Metric]:
    """Where two agents of a site have a camera of one name, the later one speaks for it."""
    of_camera, of_agent = ["site", "camera"], ["site", "agent"]
    state = GaugeMetricFamily(f"{prefix}_camera_state", "1 for the camera's state.", labels=[*of_camera, "state"])
    age = GaugeMetricFamily(f"{prefix}_camera_frame_age_seconds", "Since the last analysed frame.", labels=of_camera)
    counters = {
        field: CounterMetricFamily(f"{prefix}_camera_{field}", meaning, labels=of_camera)
        for field, meaning in _CAMERA_COUNTERS.items()
    }
    spool = {
        field: GaugeMetricFamily(f"{prefix}_{name}", meaning, labels=of_agent)
        for name, (field, meaning) in _SPOOL_GAUGES.items()
    }
    losses = CounterMetricFamily(f"{prefix}_losses", "Records or pictures given up.", labels=[*of_agent, "reason"])
    model = InfoMetricFamily(f"{prefix}_model", "The model that is running.", labels=of_agent)
    cameras: dict[tuple[str, str], tuple[CameraStatus, bool]] = {}
    for site, agent, said, silent in statuses:
        cameras |= {(site, camera.camera.name): (camera, silent) for camera in said.cameras[:MOST_CAMERAS]}
        # Also while it is silent, which is when records are lost: the rise shows only against an earlier sample.
        for reason in LOSS_REASONS:
            losses.add_metric([site, agent, reason], said.losses.get(reason, 0))
        if not silent:
            model.add_metric([site, agent], {"model": said.model_id, "provider": said.provider[:64]})
            for field, gauge in spool.items():
                gauge.add_metric([site, agent], getattr(said, field))
    for key, (camera, silent) in cameras.items():
        for name in STATES:
            state.add_metric([*key, name], name == ("silent" if silent else camera.state))
        if not silent:
            age.add_metric(key, camera.frame_age_s if camera.HasField("frame_age_s") else math.inf)
            for field, counter in counters.items():
                counter.add_metric(key, getattr(camera, field))
    return [*counters.values(), state, age, losses, *spool.values(), model]
