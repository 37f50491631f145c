"""The metrics that are read from Redis and the database."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError
from sqlalchemy import func, select

from motewatch_cloud.clock import SECOND_US, now_us
from motewatch_cloud.fleet import presence
from motewatch_cloud.health import Health
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import OUTAGES, Store
from motewatch_proto.metrics import Status, status_metrics


class Gauges(Collector):
    """Read at each scrape. Those of a server that is away are left out, so that the rest still come."""

    def __init__(self, store: Store, receivers: Sequence[str], health: Health, silent_s: float) -> None:
        self._store, self._receivers, self._health, self._silent_s = store, receivers, health, silent_s

    def collect(self) -> Iterator[Metric]:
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
            yield from self._reported()

    def _reported(self) -> Iterator[Metric]:
        """What the agents say of themselves, since Prometheus seldom reaches a site.

        Those that only read files are left out: each run would add series, and its silence is no fault.
        """
        since_us = now_us() - self._silent_s * SECOND_US
        with self._store.engine.connect() as connection:
            statuses = [
                Status(agent.site, agent.report.agent, agent.report.status, agent.seen_us < since_us)
                for agent in presence.agents(connection)
                if not agent.report.batch
            ]
        silent = GaugeMetricFamily("motewatch_site_silent", "1 if an agent has stopped reporting.", labels=["site"])
        silent_sites = {status.site for status in statuses if status.silent}
        for site in {status.site for status in statuses}:
            silent.add_metric([site], site in silent_sites)
        yield silent
        yield from status_metrics("motewatch_reported", statuses)
