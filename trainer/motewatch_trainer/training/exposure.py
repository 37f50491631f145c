"""Serves a run's metrics to Prometheus, under the same rule as the agent's."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Self

from prometheus_client import CollectorRegistry
from pydantic import BaseModel, model_validator

from motewatch_edge.agent.metrics_server import MetricsServer
from motewatch_edge.agent.settings import OFF, Address, split_address
from motewatch_proto.access import Token, is_loopback

log = logging.getLogger(__name__)


class Exposure(BaseModel, frozen=True, extra="forbid"):
    metrics: Address | None = None
    token: Token | None = None

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if self.metrics not in (None, OFF) and not is_loopback(split_address(str(self.metrics))[0]) and not self.token:
            raise ValueError(f"metrics on {self.metrics} need a token. Set MOTEWATCH_TOKEN")
        return self


@contextmanager
def exposed(exposure: Exposure) -> Iterator[CollectorRegistry]:
    """A registry, which is served for so long if that was asked for."""
    registry = CollectorRegistry()
    if exposure.metrics in (None, OFF):
        yield registry
        return
    with closing(MetricsServer(registry, str(exposure.metrics), exposure.token)) as server:
        log.info("Metrics are at http://%s/metrics", server.address)
        yield registry
