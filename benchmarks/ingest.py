"""One aggregator's ingest: how fast it stores, and how long 300 cameras on 30 sites wait."""

import random
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np

from benchmarks.databases import databases
from benchmarks.report import Report
from motewatch_edge.delivery.uplink import WINDOW_BYTES, WINDOW_RECORDS
from motewatch_proto import streams
from motewatch_proto.v1.records_pb2 import Record, Reply
from tests.rig import records
from tests.rig.processes import eventually, free_port
from tests.rig.servers import Aggregator, Redis

SITES = [f"site-{number}" for number in range(30)]
CAMERAS = [f"camera {number}" for number in range(10)]
TRAIL_POINTS = 24
PICTURE_BYTES = {"context": 40_000, "crop": 10_000, "stacks": 50_000}
PREVIEW_BYTES = 12_000
LIVE_S = 40


def message(rng: random.Random, pictured: bool) -> Record:
    """With an id as random as a real one, since that is what scatters an index."""
    record = records.event(str(uuid.UUID(int=rng.getrandbits(128))), 3, camera=rng.choice(CAMERAS), points=TRAIL_POINTS)
    if pictured:
        event, (context, crop, stacks) = record.event, map(rng.randbytes, PICTURE_BYTES.values())
        event.context_jpeg, event.crop_webp, event.stack_crops.crops.add().png = context, crop, stacks
    return record


def throughput(redis: Redis, aggregator: Aggregator, count: int, pictured: bool) -> float:
    """Events a second, with each site keeping no more unconfirmed than an agent would."""
    rng = random.Random(count)
    messages = [message(rng, pictured).SerializeToString() for _ in range(count)]
    window, keys = (
        min(WINDOW_RECORDS, WINDOW_BYTES // len(messages[0])),
        [streams.key(site, "records") for site in SITES],
    )
    before, started_s = stored(aggregator), time.monotonic()
    while messages:
        for site, key in zip(SITES, keys, strict=True):
            if (room := window - redis.client.xlen(key)) > window // 4:
                redis.send(site, messages[-room:])
                del messages[-room:]
        time.sleep(0.02)
    eventually(lambda: not any(map(redis.client.xlen, keys)), 120, 0.02)
    elapsed_s = time.monotonic() - started_s
    assert stored(aggregator) - before == count
    return count / elapsed_s


def stored(aggregator: Aggregator) -> float:
    return aggregator.metric("motewatch_stored_events_total")


@contextmanager
def open_console(aggregator: Aggregator) -> Iterator[None]:
    """What a wall screen asks for: the feed, the sites and cameras each second, and the previews of three sites."""
    closed = Event()

    def poll() -> None:
        while not closed.wait(1):
            aggregator.items("sites")
            for camera in aggregator.items("cameras")[: 3 * len(CAMERAS)]:
                if camera["preview_url"] and camera["preview_age_s"] < 1:
                    aggregator.http.get(camera["preview_url"])

    with aggregator.listening(), ThreadPoolExecutor() as threads:
        polling = threads.submit(poll)
        try:
            yield
        finally:
            closed.set()
    polling.result()


def delays_ms(redis: Redis, aggregator: Aggregator) -> list[float]:
    """From each event's entering Redis to its receipt's doing so, which follows the commit. Both by Redis's clock.

    Every camera raises an event with pictures every 10 s and sends a preview every 3 s, and every agent reports each
    second. A console is open.
    """
    rng, sent_ms = random.Random(1), dict[str, int]()
    plan = [
        (rng.uniform(0, LIVE_S), rng.choice(SITES), "event") for _ in range(len(SITES) * len(CAMERAS) * LIVE_S // 10)
    ]
    for site in SITES:
        plan += [(at, site, "report") for at in np.arange(rng.random(), LIVE_S, 1)]
        plan += [(at, site, camera) for camera in CAMERAS for at in np.arange(rng.uniform(0, 3), LIVE_S, 3)]
    with open_console(aggregator):
        started_s = time.monotonic()
        for due_s, site, what in sorted(plan):
            time.sleep(max(started_s + due_s - time.monotonic(), 0))
            if what == "event":
                record = message(rng, pictured=True)
                sent_ms[record.id] = int(redis.send(site, [record])[0].partition(b"-")[0])
            else:
                passing = records.report(CAMERAS) if what == "report" else records.preview(what, bytes(PREVIEW_BYTES))
                redis.send(site, [passing])
    time.sleep(2)
    confirmed_ms = {
        receipt.id: int(entry_id.partition(b"-")[0])
        for site in SITES
        for entry_id, fields in redis.entries(site, "replies")
        for receipt in Reply.FromString(fields).receipts
    }
    return [confirmed_ms[name] - at_ms for name, at_ms in sent_ms.items()]


def measure(report: Report, kind: str, folder: Path, url: str) -> None:
    dead = {"url": f"http://127.0.0.1:{free_port()}", "secret": "nobody-is-listening"}
    with (
        Redis(folder) as redis,
        Aggregator(folder, redis.url, db=url, receivers={"dead": dead}, alerts={"all": {}}) as aggregator,
    ):
        for site in SITES:
            redis.send(site, [records.report(CAMERAS)])
        eventually(lambda: len(aggregator.items("sites")) == len(SITES))
        report.check(f"{kind}: without pictures", throughput(redis, aggregator, 100_000, False), "/s", ">=", 5000)
        pictured = throughput(redis, aggregator, 10_000, True)
        report.check(f"{kind}: with {sum(PICTURE_BYTES.values()) // 1000} kB of pictures", pictured, "/s", ">=", 500)
        time.sleep(5)
        delays = delays_ms(redis, aggregator)
        report.note(f"{kind}: from sent to stored, the median of {len(delays)}", float(np.median(delays)), "ms")
        report.check(f"{kind}: from sent to stored, p99", float(np.percentile(delays, 99)), "ms", "<", 250)


def main() -> None:
    report = Report()
    for database in databases():
        measure(report, *database)
    report.finish()


if __name__ == "__main__":
    main()
