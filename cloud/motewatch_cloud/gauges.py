"""The metrics that are read from Redis and the database."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError
from sqlalchemy import func, select

from motewatch_cloud.clock import SECOND_US
from motewatch_cloud.health import Health
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import OUTAGES, Store


class Gauges(Collector):
    """Read at each scrape. Those of a server that is away are left out, so that the rest still come."""

    def __init__(self, store: Store, receivers: Sequence[str], health: Health) -> None:
        self._store, self._receivers, self._health = store, receivers, health

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("motewatch_ready", "1 while it can read Redis and store.", not self._health.problem)
        with suppress(RedisError):
            unread, pending, oldest_s = self._health.consumer.backlog() if self._health.consumer else (0, 0, 0)
            yield GaugeMetricFamily("motewatch_ingest_lag_records", "In Redis, and not yet read.", unread)
            yield GaugeMetricFamily("motewatch_ingest_pending_records", "Read, and not yet confirmed.", pending)
            yield GaugeMetricFamily("motewatch_ingest_lag_seconds", "The age of the oldest record in Redis.", oldest_s)
        if not self._health.housekeeping.healthy:
            return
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
