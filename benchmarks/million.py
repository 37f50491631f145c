"""Lists, filters and exports through the HTTP API, with 1,000,000 events stored."""

import random
import statistics
import time
import uuid
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

from sqlalchemy import text, update

from benchmarks.databases import databases
from benchmarks.report import Report
from motewatch_cloud.clock import DAY_US, HOUR_US, now_us, to_datetime
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import open_store
from motewatch_cloud.store.tallies import recount
from motewatch_cloud.store.writing import write_events, write_watches
from motewatch_proto.v1.records_pb2 import Record, Watch
from tests.rig.records import event
from tests.rig.servers import Aggregator, Redis

EVENTS = 1_000_000
DAYS = 30

_SITES = [f"site-{number}" for number in range(30)]
_ZONES = [[], [], ["approach"], ["approach", "fence"], ["yard"]]
_BATCH = 5000


def fill(url: str) -> None:
    """One site has a third of the events. The rare site, camera and zone have only the very oldest, which is worst."""
    store, rng, first_us = open_store(url), random.Random(0), now_us() - DAYS * DAY_US
    templates = [event(str(number), 3) for number in range(100)]
    for start in range(0, EVENTS, _BATCH):
        records = []
        for number in range(start, start + _BATCH):
            record, rare = Record(), number < 20
            record.CopyFrom(rng.choice(templates))
            record.id, record.camera = (
                str(uuid.UUID(int=rng.getrandbits(128))),
                "rare" if rare else f"camera {rng.randrange(10)}",
            )
            record.time_us, record.event.score = first_us + number * DAYS * DAY_US // EVENTS, rng.uniform(0.6, 0.99)
            record.event.zones.extend(["rare"] if rare else rng.choice(_ZONES))
            records.append(("rare" if rare else _SITES[0] if rng.random() < 0.3 else rng.choice(_SITES), record))
        with store.writing() as connection:
            write_events(connection, records)
    for site, number in product(_SITES, range(10)):
        hours = [
            Record(
                id=f"{number}-{hour}",
                revision=1,
                camera=f"camera {number}",
                time_us=first_us + hour * HOUR_US,
                watch=Watch(duration_s=3600),
            )
            for hour in range(24 * DAYS)
        ]
        with store.writing() as connection:
            write_watches(connection, [(site, hour) for hour in hours])
    for verdict, prefix in (("false_alarm", "0"), ("real", "ff")):
        judging = update(tables.events).where(tables.events.c.id.startswith(prefix)).values(verdict=verdict)
        with store.engine.begin() as connection:
            rows = (
                connection.execute(judging.returning(*tables.events.c["site", "camera", "time_us", "verdict"]))
                .mappings()
                .all()
            )
            recount(connection, ({**row, "verdict": None} for row in rows), rows)
    if store.engine.name == "postgresql":  # As autovacuum would have done in the month.
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))
    store.engine.dispose()


def filters() -> Iterator[dict[str, Any]]:
    """None, each alone and each pair of a common and a rare value for every filter; then all at once."""
    day = [to_datetime(now_us() - days * DAY_US).isoformat() for days in (20, 19)]
    single: list[dict[str, Any]] = [
        *({"site": site} for site in (_SITES[0], "rare")),
        *({"camera": camera} for camera in ("camera 3", "rare")),
        *({"zone": zone} for zone in ("approach", "rare")),
        *({"min_score": score} for score in (0.8, 0.9999)),
        {"max_score": 0.5},
        *({"verdict": verdict} for verdict in ("none", "any", "real", "false_alarm")),
        {"since": day[0], "until": day[1]},
    ]
    yield from ({}, *single)
    yield from (one | other for one, other in combinations(single, 2) if not one.keys() & other.keys())
    yield {name: value for one in reversed(single) for name, value in one.items() if name != "max_score"}


def main() -> None:
    report = Report()
    for kind, folder, url in databases():
        fill(url)
        with Redis(folder) as redis, Aggregator(folder, redis.url, db=url) as aggregator:
            measure(report, kind, aggregator)
    report.finish()


def measure(report: Report, kind: str, aggregator: Aggregator) -> None:
    def answer_ms(path: str, query: dict[str, Any]) -> float:
        answers = (aggregator.http.get(f"/api/v1/{path}", params=query).raise_for_status() for _ in range(3))
        return 1000 * statistics.median(answer.elapsed.total_seconds() for answer in answers)

    time.sleep(3)  # Retention's first pass.
    deep = {"cursor": f"{now_us() - (DAYS - 1) * DAY_US}.0.0"}
    queries = [*filters(), deep, deep | {"site": _SITES[1], "camera": "camera 1"}]
    times_ms = sorted(((answer_ms("events", query), str(query)) for query in queries), reverse=True)
    report.note(f"{kind}: the median of {len(queries)} lists of 100", statistics.median(ms for ms, _ in times_ms), "ms")
    for ms, query in times_ms[:5]:
        report.check(f"  {query}", ms, "ms", "<", 100)
    month = {"since": to_datetime(now_us() - DAYS * DAY_US).isoformat(), "step_s": 21_600}
    for name, path, query_of in (
        ("the timeline of a day", "events/timeline", {}),
        ("the timeline of all 30 days", "events/timeline", month),
        ("false alarms by camera, in a day", "false-alarms", {}),
        ("false alarms by camera, in all 30 days", "false-alarms", {"hours": 24 * DAYS}),
        (
            "one camera's map, of all 30 days",
            "false-alarms/map",
            {"site": _SITES[0], "camera": "camera 3", "hours": 720},
        ),
    ):
        report.check(f"  {name}", answer_ms(path, query_of), "ms", "<", 100)
    for form in ("csv", "jsonl"):
        lines, sizes_mb, started_s = 0, [], time.monotonic()
        with aggregator.http.stream("GET", "/api/v1/events/export", params={"format": form}) as download:
            for chunk in download.iter_bytes(2**20):
                lines += chunk.count(b"\n")
                sizes_mb.append(own_memory_mb(aggregator.popen.pid))
        report.check(f"  {form} export: rows", lines - (form == "csv"), "", ">=", EVENTS)
        report.note(f"  {form} export: rate", lines / (time.monotonic() - started_s), "/s")
        early = max(sizes_mb[: len(sizes_mb) // 10])
        report.check(
            f"  {form} export: growth after the first tenth, from {early:.0f} MB", max(sizes_mb) - early, "MB", "<", 10
        )


def own_memory_mb(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]) / 1000


if __name__ == "__main__":
    main()
