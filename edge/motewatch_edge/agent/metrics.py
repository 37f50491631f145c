"""The agent's metrics, and the small server that Prometheus reads them from."""

import socket
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.settings import split_address
from motewatch_edge.agent.status import status
from motewatch_proto.access import refusal

STATES = ("connecting", "ok", "offline", "frozen", "covered", "degraded", "failing", "finished", "failed")

_CAMERA_COUNTERS = {
    "frames_decoded": "Frames that were decoded.",
    "frames_analysed": "Frames that went through the detector.",
    "frames_skipped": "Frames that were due for the detector and were skipped under overload.",
    "reconnects": "Connections that ended or could not be made.",
    "failures": "Frames on which analysis failed.",
    "events": "Events raised.",
    "suppressed_events": "Tracks that raised no event because the camera was degraded.",
}


class AgentMetrics(Collector):
    """Read at each scrape, so every series exists from the start and goes when its camera does."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> Iterator[Metric]:
        now = status(self._agent)
        for field, meaning in _CAMERA_COUNTERS.items():
            counter = CounterMetricFamily(f"motewatch_camera_{field}", meaning, labels=["camera"])
            for camera in now.cameras:
                counter.add_metric([camera.camera.name], getattr(camera, field))
            yield counter
        state = GaugeMetricFamily("motewatch_camera_state", "1 for the camera's state.", labels=["camera", "state"])
        age = GaugeMetricFamily(
            "motewatch_camera_frame_age_seconds", "Since the last analysed frame came.", labels=["camera"]
        )
        for camera in now.cameras:
            age.add_metric([camera.camera.name], camera.frame_age_s if camera.HasField("frame_age_s") else float("inf"))
            for name in STATES:
                state.add_metric([camera.camera.name, name], camera.state == name)
        losses = CounterMetricFamily("motewatch_losses", "Records, or their pictures, given up.", labels=["reason"])
        for reason, count in sorted(now.losses.items()):
            losses.add_metric([reason], count)
        yield from (state, age, losses)
        yield GaugeMetricFamily("motewatch_spool_records", "Records that await a receipt.", now.spool_records)
        yield GaugeMetricFamily("motewatch_spool_bytes", "Their size.", now.spool_bytes)
        yield GaugeMetricFamily("motewatch_spool_cap_bytes", "The spool's cap.", self._agent.settings.spool_bytes)
        yield GaugeMetricFamily("motewatch_spool_oldest_age_seconds", "The oldest one's age.", now.spool_oldest_age_s)
        yield GaugeMetricFamily("motewatch_link_up", "1 if Redis can be reached.", now.link_up)
        facts = {"site": now.site, "model": now.model_id, "provider": now.provider}
        yield InfoMetricFamily("motewatch_model", "The model that is running.", facts)


class MetricsServer(ThreadingHTTPServer):
    def __init__(self, agent: Agent, address: str) -> None:
        host, port = split_address(address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host.strip("[]"), port), _Handler)
        self.agent, self.address = agent, f"{host}:{self.server_port}"
        agent.registry.register(AgentMetrics(agent))
        ProcessCollector(namespace="motewatch", registry=agent.registry)
        Thread(target=self.serve_forever, args=[0.1], name="metrics", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A scraper that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        agent = self.server.agent
        refused = refusal(
            self.path, self.headers["Host"] or "", self.headers["Authorization"] or "", agent.settings.token
        )
        if refused:
            code, body = refused[0], refused[1].encode()
        elif self.path == "/healthz":
            code, body = 200, b"ok"
        elif self.path.partition("?")[0] == "/metrics":
            code, body = 200, generate_latest(agent.registry)
        else:
            code, body = 404, b"There are only /metrics and /healthz."
        self.send_response(code)
        self.send_header("Content-Type", CONTENT_TYPE_LATEST)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Nor is each scrape worth a line."""
