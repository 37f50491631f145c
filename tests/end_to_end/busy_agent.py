"""A real agent that also spools made-up events, and writes down which.

Usage: busy_agent.py REDIS_URL STATE JOURNAL METRICS_PORT SPOOL_BYTES.

SIGUSR1 steps its wall clock. SIGUSR2 spools a flood.
"""

import random
import signal
import sys
import time
import uuid
from pathlib import Path
from threading import Event, Thread

from motewatch.signals import stop_on_signals
from motewatch.terminal import start_logging
from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.serving import serve
from motewatch_edge.agent.settings import AgentSettings
from motewatch_edge.delivery.link import RedisLink
from tests.rig.records import event

PICTURE_BYTES = 3000


def step_clock(*_):
    real_ns, step_ns = time.time_ns, random.choice([-1, 1]) * 86_400 * 10**9
    time.time_ns = lambda: real_ns() + step_ns
    time.time = lambda: time.time_ns() / 1e9


def produce(agent, journal, flood, stop):
    with journal.open("a", buffering=1) as lines:
        while not stop.wait(0.02):
            names = [uuid.uuid4().hex for _ in range(1500 if flood.is_set() else 3)]
            flood.clear()
            for revision in (1, 2):
                lines.write(f"\nbegun {revision} {' '.join(names)} .")
                agent.shared.spool.put([event(name, revision, PICTURE_BYTES) for name in names])
                lines.write(f"\nspooled {revision} {' '.join(names)} .")


if __name__ == "__main__":
    url, state, journal, port, cap = sys.argv[1:]
    stop, flood = stop_on_signals(), Event()
    signal.signal(signal.SIGUSR1, step_clock)
    signal.signal(signal.SIGUSR2, lambda *_: flood.set())
    start_logging()
    settings = AgentSettings(site="north", redis=url, state=state, spool_bytes=cap, grpc="off", metrics=port)
    agent = Agent(settings, RedisLink(settings.redis, "north"))
    Thread(target=produce, args=(agent, Path(journal), flood, stop), daemon=True).start()
    serve(agent, stop)
