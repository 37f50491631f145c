"""What the aggregator does by the clock: looking for silent agents, and retention."""

import logging
import math
import time
from collections.abc import Iterator
from threading import Event

from motewatch_cloud.alerts.dispatcher import trim_outbox
from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.clock import DAY_US
from motewatch_cloud.fleet import commands, models, presence
from motewatch_cloud.ingest.consumer import Consumer
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store import retention
from motewatch_cloud.store.database import OUTAGES, STALL_S, Store, cause_of
from motewatch_cloud.store.writing import write_notices
from motewatch_proto.outage import OutageLog

log = logging.getLogger(__name__)

_ROLL_CALL_S = 1.0
_TRIM_S = 60.0
_BREATH_S = 0.01


class Housekeeping:
    def __init__(self, store: Store, settings: CloudSettings, outbox: Outbox, metrics: Metrics) -> None:
        self._wrote_s = time.monotonic()
        self._store, self._settings, self._outbox, self._metrics = store, settings, outbox, metrics
        self._outage, self._crowded = OutageLog(log, "the database"), OutageLog(log, "retention")

    @property
    def healthy(self) -> bool:
        """The database has lately taken a write."""
        return time.monotonic() - self._wrote_s < STALL_S

    def watch(self, stop: Event, consumer: Consumer | None) -> None:
        """No agent is blamed for a time in which this aggregator was stalled, or the database away."""
        silent_s, steady_s, before = self._settings.silent_s, time.monotonic(), ""
        while not stop.wait(_ROLL_CALL_S):
            try:
                with self._store.writing() as connection:
                    state = "hearing" if not consumer or consumer.healthy else "deaf" if consumer.deaf else ""
                    if not (self.healthy and state and state == before):
                        steady_s, before = time.monotonic(), state
                    if time.monotonic() - steady_s > silent_s:
                        notices = presence.call_the_roll(connection, silent_s, hearing=state == "hearing")
                        self._outbox.of_notices(connection, write_notices(connection, notices))
                        commands.cancel_orphans(connection)
            except OUTAGES as error:
                self._wrote_s = -math.inf
                self._outage.failed(f"{cause_of(error)}. Events wait at their sites.")
            else:
                self._wrote_s = time.monotonic()
                self._outage.recovered()
                self._outbox.committed()

    def note_a_stall(self) -> None:
        """For another thread to call, since ours is the one that hangs."""
        if not self.healthy and self._wrote_s > -math.inf:
            self._outage.failed("it has stopped answering. Events wait at their sites.")

    def trim(self, stop: Event) -> None:
        """In small transactions, with room for ingest between them."""
        trimmed_s = -math.inf
        while not stop.wait(max(trimmed_s + _TRIM_S - time.monotonic(), 0)):
            trimmed_s = time.monotonic()
            try:
                for _ in self._trimming():
                    if stop.wait(_BREATH_S):
                        return
            except OUTAGES as error:
                self._outage.failed(f"{cause_of(error)}. Retention will try again.")

    def _trimming(self) -> Iterator[int]:
        store, keep_us, keep_bytes = self._store, round(self._settings.keep_days * DAY_US), self._settings.keep_bytes
        for count in retention.trim_events(store, keep_us, keep_bytes):
            self._metrics.deleted.inc(count)
            yield count
        all_bytes, judged_bytes = retention.stored_bytes(store)
        self._metrics.stored_bytes.set(all_bytes)
        if judged_bytes > keep_bytes:
            self._crowded.failed("events with a verdict are never deleted, and they alone exceed keep_bytes. Raise it.")
        yield from retention.trim_the_rest(store, keep_us)
        yield from trim_outbox(store, self._metrics)
        yield from models.trim_models(store, commands.OPEN)
