"""Checks records, stores them, and says what became of each. Redis and the one-box mode both come through here."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError
from sqlalchemy import Connection, delete, select

from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.clock import SECOND_US, now_us
from motewatch_cloud.fleet import commands, presence
from motewatch_cloud.fleet.presence import Heard
from motewatch_cloud.ingest.checks import PASSING, fault
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.store import tables, writing
from motewatch_cloud.store.database import Store, put, reserve
from motewatch_proto.outage import OutageLog
from motewatch_proto.streams import MAX_RECORD_BYTES
from motewatch_proto.v1.records_pb2 import Record, Reply

log = logging.getLogger(__name__)

KEPT_REJECTS = 1000
KEPT_REJECT_BYTES = 2**16


class Message(NamedTuple):
    site: str
    content: bytes
    waited_s: float = 0
    """In Redis. A preview that has lain there for an hour says nothing of the camera now."""


class Intake:
    def __init__(self, store: Store, outbox: Outbox, metrics: Metrics) -> None:
        self._store, self._outbox, self._metrics = store, outbox, metrics
        self._complaints = OutageLog(log, "ingest")

    def take(self, messages: Sequence[Message]) -> dict[str, Reply]:
        """The replies, by site, are returned only after the commit."""
        replies: dict[str, Reply] = defaultdict(Reply)
        good: dict[str | None, list[Heard]] = defaultdict(list)
        rejected, seen_us, arrived_us = [], defaultdict[str, int](int), now_us()
        for message in messages:
            record, heard_us = _parse(message.content), arrived_us - round(message.waited_s * SECOND_US)
            kind, seen_us[message.site] = record.WhichOneof("body"), max(seen_us[message.site], heard_us)
            if rejection := fault(record, len(message.content)):
                rejected.append((message, rejection))
            else:
                good[kind].append(Heard(message.site, record, heard_us))
            if record.id and kind not in PASSING:
                replies[message.site].receipts.add(id=record.id[:64], revision=record.revision, rejection=rejection)
        events, notices, watches = ([heard[:2] for heard in good[kind]] for kind in ("event", "notice", "watch"))
        with self._store.writing() as connection:
            offsets_us = presence.note_sites(connection, seen_us, good["report"])
            for site, record in (*events, *notices, *watches):
                record.time_us = presence.by_our_clock(record.time_us, offsets_us[site])
            presence.note_previews(connection, good["preview"])
            reports, recoveries = presence.note_reports(connection, good["report"])
            for site, command in commands.answer(connection, reports):
                replies[site].commands.append(command)
            revised = writing.write_events(connection, events)
            self._outbox.of_events(connection, revised)
            self._outbox.of_notices(connection, writing.write_notices(connection, [*notices, *recoveries]))
            writing.write_watches(connection, watches)
            _set_aside(connection, rejected[-KEPT_REJECTS:])
        self._outbox.committed()
        self._metrics.committed(len(events) + len(notices) + len(watches), revised)
        for message, rejection in rejected:
            self._metrics.rejected.inc()
            self._complaints.failed(f"set aside a message from {message.site}: {rejection}.")
        return replies


def _parse(content: bytes) -> Record:
    """Even an oversized record is read for its id, within reason, so that its site can be told to give up."""
    try:
        return Record.FromString(content) if len(content) < 64 * MAX_RECORD_BYTES else Record()
    except DecodeError:
        return Record()


def _set_aside(connection: Connection, rejected: Sequence[tuple[Message, str]]) -> None:
    if not rejected:
        return
    rows = [
        {
            "number": number,
            "site": message.site,
            "time_us": now_us(),
            "reason": reason,
            "size_bytes": len(message.content),
            "content": message.content[:KEPT_REJECT_BYTES],
        }
        for number, (message, reason) in zip(reserve(connection, len(rejected)), rejected, strict=True)
    ]
    put(connection, tables.rejects, rows)
    number = tables.rejects.c.number
    too_old = select(number).order_by(number.desc()).offset(KEPT_REJECTS).limit(1).scalar_subquery()
    connection.execute(delete(tables.rejects).where(number <= too_old))
