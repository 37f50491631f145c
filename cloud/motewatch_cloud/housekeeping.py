"""What the aggregator does by the clock: looking for silent agents, and retention."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from threading import Event

from motewatch_cloud.alerts.dispatcher import trim_outbox
from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.clock import DAY_US
from motewatch_cloud.fleet import commands, models, presence
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store import retention
from motewatch_cloud.store.database import OUTAGES, Store, cause_of
from motewatch_cloud.store.writing import write_notices
from motewatch_proto.outage import OutageLog

log = logging.getLogger(__name__)

_ROLL_CALL_S = 1.0
_TRIM_S = 60.0
_BREATH_S = 0.01


class Housekeeping:
    def __init__(self, store: Store, settings: CloudSettings, outbox: Outbox, metrics: Metrics) -> None:
        self.healthy = True
        """The database took the latest write."""
        self._store, self._settings, self._outbox, self._metrics = store, settings, outbox, metrics
        self._outage, self._crowded = OutageLog(log, "the database"), OutageLog(log, "retention")

    def watch(self, stop: Event, hearing: Callable[[], bool]) -> None:
        """No agent is blamed for a silence during which this aggregator could not have heard it."""
        hearing_since_s, silent_s = time.monotonic(), self._settings.silent_s
        while not stop.wait(_ROLL_CALL_S):
            if not (self.healthy and hearing()):
                hearing_since_s = time.monotonic()
            try:
                with self._store.writing() as connection:
                    if time.monotonic() - hearing_since_s > silent_s:
                        notices = write_notices(connection, presence.call_the_roll(connection, silent_s))
                        self._outbox.of_notices(connection, notices)
            except OUTAGES as error:
                self.healthy = False
                self._outage.failed(f"{cause_of(error)}. Events wait at their sites.")
            else:
                self.healthy = True
                self._outage.recovered()
                self._outbox.committed()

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
