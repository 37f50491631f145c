"""Empties the outbox. Each receiver has a thread of its own, so a dead one holds up neither ingest nor the others."""

import logging
import time
import uuid
from collections.abc import Iterator
from threading import Event

from sqlalchemy import select, update

from motewatch_cloud.alerts.senders import TIMEOUT_S, Sender
from motewatch_cloud.clock import DAY_US, SECOND_US, now_us
from motewatch_cloud.errors import ReceiverError
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import OUTAGES, Row, Store, put
from motewatch_cloud.store.retention import trim
from motewatch_proto.outage import OutageLog

log = logging.getLogger(__name__)

MAX_PENDING = 100_000

_IDLE_S = 1.0
_LONGEST_PAUSE_S = 8.0
_LEASE_US = round(3 * TIMEOUT_S * SECOND_US)
_PATIENCE = 4
_STAND_ASIDE_US = 60 * SECOND_US

_columns = tables.outbox.c


class Dispatcher:
    def __init__(self, store: Store, name: str, sender: Sender, filled: Event, metrics: Metrics) -> None:
        self._store, self._name, self._sender, self._filled = store, name, sender, filled
        self._sent, self._failures = metrics.alerts_sent.labels(name), metrics.alert_failures.labels(name)
        self._holder, self._leased_s = uuid.uuid4().hex, 0.0
        self._outage = OutageLog(log, f"alerts to {name}")

    def run(self, stop: Event) -> None:
        pause_s = 0.25
        while not stop.is_set():
            self._filled.clear()
            try:
                if self._send_next(stop):
                    pause_s = 0.25
                else:
                    self._sender.close()
                    self._filled.wait(_IDLE_S)
            except ReceiverError as error:
                self._failures.inc()
                self._outage.failed(f"{error}. They wait in the outbox.")
                stop.wait(pause_s := min(2 * pause_s, _LONGEST_PAUSE_S))
            except OUTAGES:  # Ingest says so.
                stop.wait(_IDLE_S)

    def _send_next(self, stop: Event) -> bool:
        due = select(tables.outbox).filter_by(receiver=self._name, state="pending").where(_columns.due_us <= now_us())
        first = due.order_by(_columns.number).limit(1)
        # Read again under the lease, since whoever held it before may just have sent that one.
        if not (self._store.rows(first) and self._lease() and (rows := self._store.rows(first))):
            return False
        row = rows[0]
        try:
            self._sender.send(row["id"], row["topic"], row["payload"].encode())
        except ReceiverError as error:
            # One that a live receiver keeps refusing must not block those behind it.
            aside = error.answered and row["attempts"] + 1 >= _PATIENCE
            self._record(row, stop, str(error), due_us=now_us() + _STAND_ASIDE_US * aside)
            raise
        self._record(row, stop, "", state="sent")
        self._sent.inc()
        self._outage.recovered()
        return True

    def _lease(self) -> bool:
        if time.monotonic() < self._leased_s:
            return True
        with self._store.writing() as connection:
            row = connection.execute(select(tables.receivers).filter_by(name=self._name)).mappings().first()
            if row and row["holder"] != self._holder and 0 < row["until_us"] - now_us() <= 2 * _LEASE_US:
                return False
            mine = {"name": self._name, "holder": self._holder, "until_us": now_us() + _LEASE_US}
            put(connection, tables.receivers, [mine | {"problem": row["problem"] if row else ""}])
        self._leased_s = time.monotonic() + 1
        return True

    def _record(self, row: Row, stop: Event, problem: str, **changes: object) -> None:
        """Waits for the database, since forgetting that an alert has gone would send it twice."""
        while True:
            try:
                with self._store.writing() as connection:
                    this = update(tables.outbox).filter_by(number=row["number"])
                    connection.execute(this.values(attempts=_columns.attempts + 1, **changes))
                    connection.execute(update(tables.receivers).filter_by(name=self._name).values(problem=problem))
                return
            except OUTAGES:
                if stop.wait(_IDLE_S):
                    raise


def trim_outbox(store: Store, metrics: Metrics) -> Iterator[int]:
    """Gives up alerts that are a day old or past the limit, and counts them."""
    for (receiver,) in (row.values() for row in store.rows(select(_columns.receiver).distinct())):
        pending = (_columns.receiver == receiver) & (_columns.state == "pending")
        newest = select(_columns.number).where(pending).order_by(_columns.number.desc())
        excess = _columns.number <= (store.value(newest.offset(MAX_PENDING).limit(1)) or 0)
        for count in trim(store, tables.outbox, pending & (excess | (_columns.time_us < now_us() - DAY_US))):
            metrics.alerts_dropped.labels(receiver).inc(count)
            log.error("alerts to %s: gave up %d that could not be sent.", receiver, count)
            yield count
    yield from trim(store, tables.outbox, _columns.time_us < now_us() - 2 * DAY_US)
