"""From the arrival of the frame that lets a track be confirmed, to its event being readable in the database."""

import sqlite3
import time
from contextlib import closing

import numpy as np

from benchmarks.footage import footage
from benchmarks.report import Report
from benchmarks.system import cameras, system
from motewatch_edge.stacks.spec import MAX_LOOKAHEAD_S
from tests.rig.cameras import Publisher
from tests.rig.servers import Agent

CAMERAS = 4
EVENTS = 200


def main() -> None:
    report, clip, delays_s = Report(), footage("trees"), dict[str, float]()
    with (
        system() as (folder, redis, aggregator, rtsp),
        Publisher(clip, f"{rtsp.url}/live") as publisher,
        Agent(folder, redis.url, cameras=cameras(CAMERAS, publisher.url)) as agent,
        closing(sqlite3.connect(aggregator.db)) as db,
    ):
        # A first revision ends at the frame that confirmed it. All cameras show the same, so their events collide.
        query = "SELECT id, time_us / 1e6 + duration_s FROM events WHERE revision = 1"
        deadline_s = time.monotonic() + 600
        while len(delays_s) < EVENTS and time.monotonic() < deadline_s:
            for name, confirmed_s in db.execute(query).fetchall():
                delays_s.setdefault(name, time.time() - confirmed_s - MAX_LOOKAHEAD_S)
            time.sleep(0.005)
        skipped = sum(camera.frames_skipped for camera in agent.cameras().values())
    report.note(f"events from {CAMERAS} cameras", len(delays_s))
    report.note("frames skipped", skipped)
    median_ms, p99_ms = 1000 * np.percentile(list(delays_s.values()), [50, 99])
    report.note("median", median_ms, "ms")
    # These come within five seconds of the start, while every camera is taking up its memory at once.
    report.note("worst of each camera's first two", 1000 * max(list(delays_s.values())[: 2 * CAMERAS]), "ms")
    report.note("worst of the rest", 1000 * max(list(delays_s.values())[2 * CAMERAS :]), "ms")
    report.check("p99 of all", p99_ms, "ms", "<", 300)
    report.finish()


if __name__ == "__main__":
    main()
