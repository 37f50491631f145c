"""The small server that Prometheus reads an agent's metrics from, or a training run's."""

import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import SecretStr

from motewatch_edge.agent.settings import split_address
from motewatch_proto.access import refusal


class MetricsServer(ThreadingHTTPServer):
    """Any of `tokens` opens /metrics. With none, it answers only requests that are addressed to localhost."""

    def __init__(self, registry: CollectorRegistry, address: str, *tokens: SecretStr | None) -> None:
        host, port = split_address(address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host.strip("[]"), port), _Handler)
        self.registry, self.address = registry, f"{host}:{self.server_port}"
        self.tokens = [token for token in tokens if token]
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
        asked = self.path, self.headers["Host"] or "", self.headers["Authorization"] or ""
        refusals = [refusal(*asked, token) for token in self.server.tokens] or [refusal(*asked, None)]
        if all(refusals) and (refused := refusals[0]):
            code, body = refused[0], refused[1].encode()
        elif self.path == "/healthz":
            code, body = 200, b"ok"
        elif self.path.partition("?")[0] == "/metrics":
            code, body = 200, generate_latest(self.server.registry)
        else:
            code, body = 404, b"There are only /metrics and /healthz."
        self.send_response(code)
        self.send_header("Content-Type", CONTENT_TYPE_LATEST)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Nor is each scrape worth a line."""
