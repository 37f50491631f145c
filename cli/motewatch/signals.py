"""Stopping cleanly."""

import signal
from threading import Event, Thread


def stop_on_signals() -> Event:
    """An event that SIGTERM or Ctrl-C sets."""
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread, because the handler may interrupt the main one while it holds the event's lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop
