"""The agent's metrics."""

from collections.abc import Iterator

from prometheus_client import ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from motewatch_edge.agent import metrics_server
from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.status import status
from motewatch_proto.metrics import Status, status_metrics


class AgentMetrics(Collector):
    """Read at each scrape, so every series exists from the start and goes when its camera does."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> Iterator[Metric]:
        now = status(self._agent)
        yield from status_metrics("motewatch", [Status(now.site, self._agent.id, now)])
        link = GaugeMetricFamily("motewatch_link_up", "1 if Redis can be reached.", labels=["site", "agent"])
        link.add_metric([now.site, self._agent.id], now.link_up)
        yield link


class MetricsServer(metrics_server.MetricsServer):
    def __init__(self, agent: Agent, address: str) -> None:
        super().__init__(agent.registry, address, agent.settings.token, agent.settings.read_token)
        agent.registry.register(AgentMetrics(agent))
        ProcessCollector(namespace="motewatch", registry=agent.registry)
