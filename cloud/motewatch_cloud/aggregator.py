"""Ingest and the web server, in one process."""

import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import uvicorn
from prometheus_client import CollectorRegistry
from pydantic import SecretStr

from motewatch_cloud.consumer import Consumer
from motewatch_cloud.errors import ServerError
from motewatch_cloud.ingest import Ingest
from motewatch_cloud.settings import WebSettings
from motewatch_cloud.store.database import open_database
from motewatch_cloud.web.app import create_app

log = logging.getLogger(__name__)


class Aggregator:
    """Without `redis`, records arrive only by calls to `ingest`."""

    def __init__(self, web: WebSettings, db: str, redis: SecretStr | None) -> None:
        family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
        try:
            self._socket = socket.create_server((web.host, web.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise ServerError(f"cannot listen on {web.host}:{web.port}: {cause}. Choose another --port.") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{web.host}]' if ':' in web.host else web.host}:{self._socket.getsockname()[1]}"
        self._engine, registry = open_database(db), CollectorRegistry()
        self.ingest = Ingest(self._engine, registry)
        self._consumer = consumer = Consumer(redis, self.ingest) if redis else None
        app = create_app(self._engine, registry, web.token, ready=lambda: consumer is None or consumer.healthy)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )

    def run(self, stop: Event) -> None:
        """Until `stop` is set. If either half fails, both end, so that a supervisor can start them again."""
        with ThreadPoolExecutor(thread_name_prefix="aggregator") as threads:
            halves = [threads.submit(self._server.run, [self._socket])]
            if self._consumer:
                halves.append(threads.submit(self._consumer.run, stop))
            for half in halves:
                half.add_done_callback(lambda _: stop.set())
            log.info("The console is at %s", self.url)
            stop.wait()
            self._server.should_exit = True
        self._engine.dispose()
        for half in halves:
            half.result()
