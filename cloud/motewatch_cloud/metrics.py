"""The metrics that this process counts."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from motewatch_cloud.store.writing import Revised

_DELAY_BUCKETS_S = (0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 30, 60, 300, 3600, 86_400)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="motewatch", registry=registry)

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
