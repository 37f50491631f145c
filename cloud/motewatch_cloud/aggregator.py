"""Ingest, alerts, housekeeping and the web server, in one process."""

import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import uvicorn
from pydantic import SecretStr

from motewatch_cloud.alerts.dispatcher import Dispatcher
from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.alerts.senders import sender_for
from motewatch_cloud.errors import ServerError
from motewatch_cloud.housekeeping import Housekeeping
from motewatch_cloud.ingest.consumer import Backlog, Consumer
from motewatch_cloud.ingest.intake import Intake
from motewatch_cloud.metrics import Gauges, Metrics
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store.database import open_store
from motewatch_cloud.web.app import create_app

log = logging.getLogger(__name__)


class Aggregator:
    """Without `redis`, records arrive only by calls to `intake`."""

    def __init__(self, settings: CloudSettings, db: str, redis: SecretStr | None, give_up: Event) -> None:
        """Waits for a database server that is not up yet, unless `give_up` is set."""
        self._socket, self._ending = _listen(settings.host, settings.port), Event()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}"
        self._store, metrics = open_store(db, give_up), Metrics()
        self._outbox = outbox = Outbox(settings, (settings.public_url or self.url).rstrip("/"))
        self.intake = Intake(self._store, outbox, metrics)
        consumer = Consumer(redis, self.intake) if redis else None
        housekeeping = Housekeeping(self._store, settings, outbox, metrics)

        def hearing() -> bool:
            return consumer is None or consumer.healthy

        def ready() -> bool:
            return hearing() and housekeeping.healthy

        backlog = consumer.backlog if consumer else partial(Backlog, 0, 0, 0)
        metrics.registry.register(Gauges(self._store, list(settings.receivers), backlog, ready))
        app = create_app(self._store, settings, metrics.registry, ready, self._ending)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )
        self._jobs: list[Callable[[Event], None]] = [
            lambda _: self._server.run([self._socket]),
            partial(housekeeping.watch, hearing=hearing),
            housekeeping.trim,
            *([consumer.run] if consumer else []),
            *(
                Dispatcher(self._store, name, sender_for(receiver), outbox.filled[name], metrics).run
                for name, receiver in settings.receivers.items()
            ),
        ]

    def run(self, stop: Event) -> None:
        """Until `stop` is set. If any part fails, all end, so that a supervisor can start them again."""
        with ThreadPoolExecutor(len(self._jobs), thread_name_prefix="aggregator") as threads:
            parts = [threads.submit(job, stop) for job in self._jobs]
            for part in parts:
                part.add_done_callback(lambda _: stop.set())
            log.info("The console is at %s", self.url)
            stop.wait()
            for waiting in (self._ending, *self._outbox.filled.values()):
                waiting.set()
            self._server.should_exit = True
        self._store.engine.dispose()
        for part in parts:
            part.result()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ServerError(f"cannot listen on {host}:{port}: {cause}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
