"""Runs an agent with its ports open, and in touch with the console."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Event, Thread

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.metrics import MetricsServer
from motewatch_edge.agent.reporter import Reporter
from motewatch_edge.agent.settings import DEFAULT_GRPC, DEFAULT_METRICS, OFF
from motewatch_edge.control.remote import Remote
from motewatch_edge.control.server import ControlServer
from motewatch_edge.errors import ControlError

log = logging.getLogger(__name__)

Server = ControlServer | MetricsServer


def serve(agent: Agent, stop: Event, until_done: bool = True) -> int:
    """As `Agent.run`. An agent that only reads files is a batch job, and opens no port that was not asked for."""
    settings, batch = agent.settings, until_done and agent.only_files
    ports: list[tuple[str, Callable[[Agent, str], Server], str | None, str]] = [
        ("grpc", ControlServer, settings.grpc, DEFAULT_GRPC),
        ("metrics", MetricsServer, settings.metrics, DEFAULT_METRICS),
    ]
    with ExitStack() as servers:
        for name, start, asked, default in ports:
            if asked == OFF or (batch and asked is None):
                continue
            try:
                server = start(agent, asked or default)
            except OSError as error:
                if error.filename:
                    raise
                if asked:
                    raise ControlError(f"--{name}: cannot listen on {asked}: {error.strerror}.") from None
                # Another agent on this box has the usual port. That is no reason to leave cameras unwatched.
                server = start(agent, "127.0.0.1:0")
            servers.enter_context(closing(server))
            log.info("Serving %s on %s", name, server.address)
        reporter, ended = Reporter(agent, batch), Event()
        servers.callback(ended.set)
        for job in (reporter, Remote(agent, reporter.progressed)):
            Thread(target=job.run, args=[ended], name=type(job).__name__.lower(), daemon=True).start()
        return agent.run(stop, until_done)
