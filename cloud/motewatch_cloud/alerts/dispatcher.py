"""Empties the outbox. Each receiver has a thread of its own, so a dead one holds up neither ingest nor the others."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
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
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 8.0
_LEASE_US = round(3 * TIMEOUT_S * SECOND_US)
_PATIENCE = 3

_columns = tables.outbox.c


class Dispatcher:
    def __init__(self, store: Store, name: str, sender: Sender, filled: Event, metrics: Metrics) -> None:
        self._store, self._name, self._sender, self._filled = store, name, sender, filled
        self._sent, self._failures = metrics.alerts_sent.labels(name), metrics.alert_failures.labels(name)
        self._holder, self._pause_s = uuid.uuid4().hex, _FIRST_PAUSE_S / 2
        self._renew_s: float | None = None
        """When the lease is to be renewed, if it is held."""
        self._outage = OutageLog(log, f"alerts to {name}")

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._filled.clear()
            try:
                # Read again under the lease, since whoever held it before may just have sent that one.
                if self._next() and self._lease() and (row := self._next()):
                    self._attempt(row, stop)
                else:
                    self._let_go()
                    self._filled.wait(_IDLE_S)
            except OUTAGES:  # Ingest says so.
                stop.wait(_IDLE_S)
        with suppress(*OUTAGES):
            self._let_go()

    def _next(self) -> Row | None:
        """In order, but one that a live receiver keeps refusing must not block any but its own series."""
        due = select(tables.outbox).filter_by(receiver=self._name, state="pending").where(_columns.due_us <= now_us())
        ahead = tables.outbox.alias().c
        before_it = select(ahead.number).filter_by(receiver=self._name, state="pending", series=_columns.series)
        due = due.where((_columns.series == "") | ~before_it.where(ahead.number < _columns.number).exists())
        for query in (due.where(_columns.refusals < _PATIENCE), due.order_by(_columns.refusals)):
            if rows := self._store.rows(query.order_by(_columns.number).limit(1)):
                return rows[0]
        return None

    def _attempt(self, row: Row, stop: Event) -> None:
        try:
            self._sender.send(row["id"], row["topic"], row["payload"].encode())
        except Exception as fault:  # noqa: BLE001 - Nothing about a receiver may end ingest.
            error = (
                fault if isinstance(fault, ReceiverError) else ReceiverError(f"sending failed: {type(fault).__name__}")
            )
            self._record(row, stop, str(error), refusals=row["refusals"] + error.answered)
            self._failures.inc()
            self._outage.failed(f"{error}. They wait in the outbox.")
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
            stands_aside = error.answered and row["refusals"] + 1 >= _PATIENCE
            (self._filled if stands_aside else stop).wait(self._pause_s)
        else:
            self._record(row, stop, "", state="sent")
            self._sent.inc()
            self._outage.recovered()
            self._pause_s = _FIRST_PAUSE_S / 2

    def _lease(self) -> bool:
        if self._renew_s is not None and time.monotonic() < self._renew_s:
            return True
        with self._store.writing() as connection:
            row = connection.execute(select(tables.receivers).filter_by(name=self._name)).mappings().first()
            if row and row["holder"] != self._holder and 0 < row["until_us"] - now_us() <= 2 * _LEASE_US:
                return False
            mine = {"name": self._name, "holder": self._holder, "until_us": now_us() + _LEASE_US}
            put(connection, tables.receivers, [mine | {"problem": row["problem"] if row else ""}])
        self._renew_s = time.monotonic() + 1
        return True

    def _let_go(self) -> None:
        if self._renew_s is not None:
            self._renew_s = None
            self._sender.close()
            with self._store.writing() as connection:
                connection.execute(update(tables.receivers).filter_by(holder=self._holder).values(until_us=0))

    def _record(self, row: Row, stop: Event, problem: str, **changes: object) -> None:
        """Waits for the database, since forgetting that an alert has gone would send it twice."""
        while True:
            try:
                with self._store.writing() as connection:
                    connection.execute(update(tables.outbox).filter_by(number=row["number"]).values(changes))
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
