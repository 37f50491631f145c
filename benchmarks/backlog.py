"""Draining a spool of 100,000 events through Redis into the database, while a live camera raises new ones."""

import sqlite3
from contextlib import closing

from benchmarks.report import Report
from benchmarks.system import cameras, system
from motewatch_edge.delivery.spool import Spool
from tests.rig.cameras import Publisher
from tests.rig.clips import plant
from tests.rig.processes import eventually
from tests.rig.records import event
from tests.rig.servers import Agent

EVENTS = 100_000
PICTURE_BYTES = 30_000
PICTURED = 2_000


def main() -> None:
    report = Report()
    with system() as (folder, redis, aggregator, rtsp), closing(sqlite3.connect(aggregator.db)) as db:
        (folder / "north-state").mkdir()
        with closing(Spool(folder / "north-state", 2**30)) as spool:
            spool.put([event(f"old-{n}", 2, PICTURE_BYTES * (n >= EVENTS - PICTURED), "old") for n in range(EVENTS)])
        clip = plant(folder / "loop.mp4", [(0.5, 2), (1.5, 2)], duration_s=4)
        with (
            Publisher(clip.path, f"{rtsp.url}/live") as live,
            Agent(folder, redis.url, cameras=cameras(1, live.url)) as agent,
        ):
            client = agent.client
            eventually(lambda: client.status().spool_records < 10, 300, interval_s=0.25)
        query = "SELECT count(*), min(stored_us), max(stored_us) FROM events WHERE camera = 'old'"
        count, first_us, last_us = db.execute(query).fetchone()
        query = (
            "SELECT count(*), max(stored_us - time_us) FROM events WHERE camera != 'old' AND time_us BETWEEN ? AND ?"
        )
        overtaking, slowest_us = db.execute(f"{query} AND stored_us < ?", (first_us, last_us, last_us)).fetchone()
        query = "SELECT max(stored_us) FROM events JOIN pictures USING (id, site) WHERE camera = 'old'"
        (pictured_us,) = db.execute(query).fetchone()
    report.check("old events stored", count, "", ">=", EVENTS)
    report.check(f"drained, {PICTURED} of them with pictures", 1e6 * count / (last_us - first_us), "/s", ">=", 2000)
    report.note(
        f"those with {PICTURE_BYTES // 1000} kB pictures alone", 1e6 * PICTURED / (pictured_us - first_us), "/s"
    )
    report.check("fresh events that overtook the backlog", overtaking, "", ">=", 1)
    report.note("the slowest of those, from first sight to stored", (slowest_us or 0) / 1000, "ms")
    report.finish()


if __name__ == "__main__":
    main()
