"""Checks records, stores them, and says what became of each. Redis and the one-box mode both come through here."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Sequence

from google.protobuf.message import DecodeError
from prometheus_client import CollectorRegistry, Counter
from sqlalchemy import Engine

from motewatch_cloud.store.writing import write
from motewatch_proto.outage import OutageLog
from motewatch_proto.streams import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from motewatch_proto.v1.records_pb2 import Receipt, Record

log = logging.getLogger(__name__)

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_YEAR_9999_US = 253_370_764_800_000_000
_MAX_TRAIL = 1024


class Ingest:
    def __init__(self, engine: Engine, registry: CollectorRegistry) -> None:
        self._engine = engine
        self._stored = Counter("motewatch_ingested_records", "Records committed, repeats included.", registry=registry)
        self._rejected = Counter("motewatch_rejected_records", "Records that can never be stored.", registry=registry)
        self._complaints = OutageLog(log, "ingest")

    def take(self, messages: Sequence[tuple[str, bytes]]) -> dict[str, list[Receipt]]:
        """Each message comes with its site. The receipts, by site, are returned only after the commit."""
        good, receipts = [], defaultdict(list)
        for site, message in messages:
            try:
                record = Record.FromString(message)
            except DecodeError:
                record = Record()
            if rejection := _fault(record, len(message)):
                self._rejected.inc()
                self._complaints.failed(f"rejected a record from {site}: {rejection}.")
            else:
                good.append((site, record))
            if record.id:
                receipts[site].append(Receipt(id=record.id[:64], revision=record.revision, rejection=rejection))
        write(self._engine, good)
        self._stored.inc(sum(not record.HasField("preview") for _, record in good))
        return receipts


def _fault(record: Record, size_bytes: int) -> str:
    if size_bytes > MAX_RECORD_BYTES:
        return f"it is over {MAX_RECORD_BYTES} bytes"
    if record.WhichOneof("body") is None:
        return "it is not a kind of message that this release reads"
    if not record.HasField("preview") and not (_ID.fullmatch(record.id) and record.revision):
        return "its id or revision is invalid"
    if len(record.camera) > MAX_NAME_LENGTH or not 0 <= record.time_us < _YEAR_9999_US:
        return "its camera name or time is out of range"
    event = record.event
    if len(event.trail) > _MAX_TRAIL:
        return f"its trail has over {_MAX_TRAIL} points"
    numbers = event.duration_s + event.source_time_s + event.score + event.width_px + event.height_px + event.speed_px_s
    if not math.isfinite(numbers + sum(point.time_s + point.x + point.y for point in event.trail)):
        return "it holds a number that is not finite"
    return ""
