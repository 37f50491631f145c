"""An agent that is given at least twice the frames that it can analyse. The count of cameras may be given."""

import sys
import time

import numpy as np

from benchmarks.footage import footage
from benchmarks.report import Report
from benchmarks.system import cameras, system
from motewatch_edge.cameras.config import DEFAULT_LIVE_RATE
from tests.rig.cameras import Publisher
from tests.rig.processes import eventually
from tests.rig.servers import Agent

DURATION_S = 90


def main() -> None:
    report, clip, count = Report(), footage("trees"), int(sys.argv[1]) if sys.argv[1:] else 16
    with (
        system() as (folder, redis, _, rtsp),
        Publisher(clip, f"{rtsp.url}/live") as publisher,
        Agent(folder, redis.url, cameras=cameras(count, publisher.url)) as agent,
    ):
        eventually(lambda: all(camera.frames_analysed for camera in agent.cameras().values()), 60)
        time.sleep(5)
        samples, start_s = [], time.monotonic()
        while time.monotonic() - start_s < DURATION_S:
            now = agent.cameras().values()
            samples.append([(one.frame_age_s, one.frames_analysed, one.frames_skipped, one.reconnects) for one in now])
            elapsed_s = time.monotonic() - start_s
            time.sleep(0.5)
    ages_s, (_, analysed, skipped, reconnects) = np.array(samples)[..., 0], np.subtract(samples[-1], samples[0]).T
    early_ms, _, late_ms = (1000 * np.median(third) for third in np.array_split(ages_s, 3))
    offered = DEFAULT_LIVE_RATE * elapsed_s
    report.check(
        f"frames due over frames analysed, {count} cameras", count * offered / analysed.sum(), "times", ">=", 2
    )
    report.note("age of the latest result, first third", early_ms, "ms")
    report.note("age of the latest result, last third", late_ms, "ms")
    report.note("age of the latest result, worst", 1000 * ages_s.max(), "ms")
    report.check("growth", late_ms - early_ms, "ms", "<", 100)
    # Frames that were piling up unread, in a socket, would show here and not in the age.
    report.check(
        "video neither analysed nor skipped, worst camera",
        (offered - analysed - skipped).max() / DEFAULT_LIVE_RATE,
        "s",
        "<",
        2,
    )
    report.note("least served camera, against the mean", 100 * analysed.min() / analysed.mean(), "%")
    report.note("reconnects", reconnects.sum())
    report.finish()


if __name__ == "__main__":
    main()
