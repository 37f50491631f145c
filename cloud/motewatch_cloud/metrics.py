"""What Prometheus is told."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError
from sqlalchemy import func, select

from motewatch_cloud.clock import SECOND_US
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import OUTAGES, Store
from motewatch_cloud.store.writing import Revised

_DELAY_BUCKETS_S = (0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 30, 60, 300, 3600, 86_400)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"motewatch_{name}", meaning, labels, registry=registry)

        self._ingested = counter("ingested_records", "Records committed, repeats included.")
        self._new_events = counter("stored_events", "Events stored for the first time.")
        self.rejected = counter("rejected_records", "Messages that can never be stored, and were set aside.")
        self.deleted = counter("deleted_events", "Events deleted by retention.")
        self.alerts_sent = counter("alerts_sent", "Alerts that a receiver has taken.", "receiver")
        self.alert_failures = counter("alert_failures", "Attempts to send an alert that failed.", "receiver")
        self.alerts_dropped = counter("alerts_dropped", "Alerts given up unsent.", "receiver")
        self.stored_bytes = Gauge("motewatch_stored_bytes", "Of events, as retention counts them.", registry=registry)
        self._delay = Histogram(
            "motewatch_event_delay_seconds",
            "From the frame that made an event known, to its being stored.",
            buckets=_DELAY_BUCKETS_S,
            registry=registry,
        )

    def committed(self, records: int, events: Sequence[Revised]) -> None:
        delays_s = [row["delay_s"] for row, before in events if before is None]
        self._ingested.inc(records)
        self._new_events.inc(len(delays_s))
        for delay_s in delays_s:
            self._delay.observe(max(delay_s, 0))


class Gauges(Collector):
    """Read at each scrape. Those of a server that is away are left out, so that the rest still come."""

    def __init__(
        self,
        store: Store,
        receivers: Sequence[str],
        backlog: Callable[[], tuple[int, int, float]],
        ready: Callable[[], bool],
    ) -> None:
        self._store, self._receivers, self._backlog, self._ready = store, receivers, backlog, ready

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("motewatch_ready", "1 while it can read Redis and store.", self._ready())
        with suppress(RedisError):
            unread, pending, oldest_s = self._backlog()
            yield GaugeMetricFamily("motewatch_ingest_lag_records", "In Redis, and not yet read.", unread)
            yield GaugeMetricFamily("motewatch_ingest_pending_records", "Read, and not yet confirmed.", pending)
            yield GaugeMetricFamily("motewatch_ingest_lag_seconds", "The age of the oldest record in Redis.", oldest_s)
        with suppress(*OUTAGES):
            contact = GaugeMetricFamily(
                "motewatch_site_last_contact_timestamp_seconds", "When anything last came from it.", labels=["site"]
            )
            for row in self._store.rows(select(tables.sites)):
                contact.add_metric([row["site"]], row["seen_us"] / SECOND_US)
            yield contact
            waiting = GaugeMetricFamily("motewatch_alerts_pending", "Alerts in the outbox.", labels=["receiver"])
            for name in self._receivers:
                count = select(func.count()).select_from(tables.outbox).filter_by(receiver=name, state="pending")
                waiting.add_metric([name], self._store.value(count))
            yield waiting
