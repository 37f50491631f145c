"""Ingest, alerts, housekeeping and the web server, in one process."""

import logging
import socket
import time
from collections.abc import Callable
from functools import partial
from threading import Event, Thread

import uvicorn
from pydantic import SecretStr

from motewatch_cloud.alerts.dispatcher import Dispatcher
from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.alerts.senders import TIMEOUT_S, sender_for
from motewatch_cloud.errors import ServerError
from motewatch_cloud.gauges import Gauges
from motewatch_cloud.health import Health
from motewatch_cloud.housekeeping import Housekeeping
from motewatch_cloud.ingest.consumer import Consumer
from motewatch_cloud.ingest.intake import Intake
from motewatch_cloud.metrics import Metrics
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store.database import open_store
from motewatch_cloud.web.app import create_app

log = logging.getLogger(__name__)

_STOP_S = TIMEOUT_S + 1  # So that an alert which is being sent is not sent again.


class Aggregator:
    """Without `redis`, records arrive only by calls to `intake`."""

    def __init__(self, settings: CloudSettings, db: str, redis: SecretStr | None, give_up: Event) -> None:
        """Waits for a database server that is not up yet, unless `give_up` is set."""
        self._socket, self._ending = _listen(settings.host, settings.port), Event()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}"
        self._store, metrics = open_store(db, give_up), Metrics()
        self._outbox = outbox = Outbox(settings, settings.public_url or self.url)
        self.intake = Intake(self._store, outbox, metrics)
        consumer = Consumer(redis, self.intake) if redis else None
        self._housekeeping = housekeeping = Housekeeping(self._store, settings, outbox, metrics)
        health = Health(housekeeping, consumer)
        metrics.registry.register(Gauges(self._store, list(settings.receivers), health, settings.silent_s))
        app = create_app(self._store, settings, metrics.registry, health, outbox, self._ending)
        for rule in settings.alerts:
            log.info("The alert %s goes to %s.", rule, ", ".join(settings.receivers_of(rule)))
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )
        self._jobs: list[Callable[[Event], None]] = [
            lambda _: self._server.run([self._socket]),
            partial(housekeeping.watch, consumer=consumer),
            housekeeping.trim,
            *([consumer.run] if consumer else []),
            *(
                Dispatcher(self._store, name, sender_for(receiver), outbox.filled[name], metrics).run
                for name, receiver in settings.receivers.items()
            ),
        ]

    def run(self, stop: Event) -> None:
        """Until `stop` is set. If any part fails, all end, so that a supervisor can start them again."""
        faults: list[BaseException] = []

        def work(job: Callable[[Event], None]) -> None:
            try:
                job(stop)
            except BaseException as fault:  # noqa: BLE001 - It is raised again below.
                faults.append(fault)
            stop.set()

        # Daemons, so that a database which hangs cannot keep the process from ending.
        threads = [Thread(target=work, args=[job], name="aggregator", daemon=True) for job in self._jobs]
        for thread in threads:
            thread.start()
        log.info("The console is at %s", self.url)
        while not stop.wait(1):
            self._housekeeping.note_a_stall()
        self._server.should_exit, deadline_s = True, time.monotonic() + _STOP_S
        for waiting in (self._ending, *self._outbox.filled.values()):
            waiting.set()
        for thread in threads:
            thread.join(max(deadline_s - time.monotonic(), 0))
        self._store.engine.dispose()
        if faults:
            raise faults[0]


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ServerError(f"cannot listen on {host}:{port}: {cause}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
