"""Finds how many 1080p cameras the box takes without skipping, then gives it twice as many."""

import time

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.footage import footage
from benchmarks.report import Report
from benchmarks.system import system
from motewatch_edge.arrays import Floats
from motewatch_edge.cameras.config import DEFAULT_LIVE_RATE
from motewatch_proto.v1.control_pb2 import Camera
from tests.rig.cameras import Publisher
from tests.rig.processes import eventually
from tests.rig.servers import Agent

TRIAL_S = 10
DURATION_S = 60


def watch(agent: Agent, url: str, count: int, duration_s: float) -> tuple[Floats, Floats, float]:
    """With `count` cameras: samples of each one's frame age, its frames analysed and skipped, and the time taken."""
    for number in range(len(agent.cameras()), count):
        agent.client.add_camera(Camera(name=f"camera {number}", source=url))
    eventually(lambda: all(camera.frames_analysed for camera in agent.cameras().values()), 60)
    time.sleep(2)
    samples, times_s = [], list[float]()
    while not times_s or times_s[-1] - times_s[0] < duration_s:
        time.sleep(0.47)
        samples.append([(one.frame_age_s, one.frames_analysed, one.frames_skipped) for one in agent.cameras().values()])
        times_s.append(time.monotonic())
    return np.array(samples)[..., 0], np.subtract(samples[-1], samples[0]).T[1:], times_s[-1] - times_s[0]


def stage_counts(agent: Agent) -> Floats:
    """The frames that have been scanned whole, and those that have been analysed."""
    families = text_string_to_metric_families(httpx.get(agent.metrics_url).text)
    samples = (one for family in families for one in family.samples if one.name == "motewatch_stage_seconds_count")
    counts = {one.labels["stage"]: one.value for one in samples}
    return np.array([counts.get("scan", 0), counts.get("detect", 0)])


def main() -> None:
    report, clip, capacity = Report(), footage("trees"), 0
    with (
        system() as (folder, redis, _, rtsp),
        Publisher(clip, f"{rtsp.url}/live") as live,
        Agent(folder, redis.url) as agent,
    ):
        counts = stage_counts(agent)
        while not watch(agent, live.url, capacity + 1, TRIAL_S)[1][1].any():
            capacity, before, counts = capacity + 1, counts, stage_counts(agent)
            report.note(f"with {capacity}, scans a second of each", DEFAULT_LIVE_RATE * np.divide(*(counts - before)))
        ages_s, (analysed, skipped), elapsed_s = watch(agent, live.url, max(2 * capacity, 2), DURATION_S)
    early_ms, _, late_ms = (1000 * np.median(third) for third in np.array_split(ages_s, 3))
    report.check("cameras with no frame skipped", capacity, "", ">=", 6)
    report.note("with twice as many, frames skipped", 100 * skipped.sum() / (analysed + skipped).sum(), "%")
    report.note("least served camera, against the mean", 100 * analysed.min() / analysed.mean(), "%")
    report.note("age of the latest result, first third", early_ms, "ms")
    report.note("age of the latest result, last third", late_ms, "ms")
    report.note("age of the latest result, worst", 1000 * ages_s.max(), "ms")
    report.check("growth", late_ms - early_ms, "ms", "<", 100)
    # Frames that were piling up unread, in a socket, would show here and not in the age.
    unaccounted_s = elapsed_s - (analysed + skipped).min() / DEFAULT_LIVE_RATE
    report.check("video neither analysed nor skipped, worst camera", unaccounted_s, "s", "<", 2)
    report.finish()


if __name__ == "__main__":
    main()
