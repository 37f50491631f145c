"""Sends what the spool holds, a bounded window at a time, until each record has its receipt."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Full, Queue
from threading import Event

from motewatch_edge.delivery.link import Link
from motewatch_edge.delivery.pace import Pace
from motewatch_edge.delivery.shelf import Key
from motewatch_edge.delivery.spool import Spool
from motewatch_edge.errors import LinkError
from motewatch_proto.outage import OutageLog
from motewatch_proto.v1.records_pb2 import Command, Receipt, Record

log = logging.getLogger(__name__)

WINDOW_RECORDS = 512
WINDOW_BYTES = 4 * 2**20

_BATCH_RECORDS = 256
_POLL_S = 0.02
_IDLE_S = 1.0
_SILENCE_S = 15.0
_LISTEN_S = 0.5


class Uplink:
    """Nothing is sent again on a timer, which would waste a poor link on a dead aggregator.

    The aggregator removes an entry only after writing its receipt. So when fewer are waiting than have no receipt,
    some are lost, and only then, or after a broken connection, is the window sent again.
    """

    def __init__(self, spool: Spool, link: Link) -> None:
        self.up = False
        self.commands: Queue[Command] = Queue(16)
        """For whoever carries them out. One that finds no room will come again."""
        self._spool, self._link = spool, link
        self._in_flight: dict[Key, int] = {}
        self._pace = Pace()
        self._polled_s = self._commanded_s = -math.inf
        self._progress_s = time.monotonic()
        self._outage = OutageLog(log, link.name)

    def offer(self, record: Record) -> None:
        """Send a preview or a report if the link is up. Only the latest is kept, and only while it is news."""
        self._pace.offer(record)
        self._spool.arrived.set()

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                self._in_flight.clear()
                self._link.reset()
                self.up = True
                while not stop.is_set() and self._exchange():
                    pass
            except LinkError as error:
                self.up = False
                self._outage.failed(f"{error}. Events wait in the spool.")
            stop.wait(0.5)

    def _exchange(self) -> bool:
        """One round. False if something that was sent has been lost."""
        self._spool.arrived.clear()
        sent = self._send()
        if not self._in_flight:
            self._listen()
            return True
        quiet_s = time.monotonic() - self._progress_s
        waiting, receipts = self._poll(0 if sent else _POLL_S)
        # Several agents may share a site, and so its replies.
        own = [receipt for receipt in receipts if self._in_flight.pop(Key(receipt.id, receipt.revision), 0)]
        if own:
            self._spool.confirm(own)
            self._progress_s = time.monotonic()
            self._outage.recovered()
        elif quiet_s > _IDLE_S and not sent and not self._in_dialogue:
            if quiet_s > _SILENCE_S:
                self._outage.failed("no aggregator is confirming events. They wait in the spool.")
            self._spool.arrived.wait(_IDLE_S / 2)
        return waiting >= len(self._in_flight)

    @property
    def _in_dialogue(self) -> bool:
        """A model comes a part at a time, each in answer to a report."""
        return time.monotonic() - self._commanded_s < _IDLE_S

    def _listen(self) -> None:
        """With nothing to wait for but commands. This also keeps `up` true to the facts."""
        if self._in_dialogue:
            self._poll(_POLL_S)
            return
        if time.monotonic() - self._polled_s >= _LISTEN_S:
            self._poll(0)
            self._outage.recovered()
        self._spool.arrived.wait(_LISTEN_S)

    def _poll(self, wait_s: float) -> tuple[int, Sequence[Receipt]]:
        waiting, reply = self._link.poll(wait_s)
        self._polled_s = time.monotonic()
        for command in reply.commands:
            self._commanded_s = self._polled_s
            with suppress(Full):
                self.commands.put_nowait(command)
        return waiting, reply.receipts

    def _send(self) -> bool:
        room = min(WINDOW_RECORDS - len(self._in_flight), _BATCH_RECORDS)
        has_room = room and sum(self._in_flight.values()) < WINDOW_BYTES
        batch = self._spool.newest(room, self._pace.round_bytes, skip=self._in_flight) if has_room else []
        records, previews = [message for _, message in batch], self._pace.take()
        if batch and not self._in_flight:
            self._progress_s = time.monotonic()
        self._in_flight |= {key: len(message) for key, message in batch}
        if batch or previews:
            started_s = time.monotonic()
            self._link.send(records, previews)
            self._pace.sent(sum(map(len, records + previews)), time.monotonic() - started_s)
        if self._pace.has_more:
            self._spool.arrived.set()
        return bool(batch)
