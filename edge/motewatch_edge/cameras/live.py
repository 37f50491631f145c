"""Decodes a live camera, and never falls behind it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Event, Thread

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.connection import Delivery, Inbox, Session, stay_connected
from motewatch_edge.cameras.sources import Arrival, Outage, Throttle
from motewatch_edge.video.clock import Clock
from motewatch_edge.video.damage import Damage
from motewatch_edge.video.decoding import Converter
from motewatch_edge.video.recordings import DEFAULT_FPS

MAX_DELAY_S = 1.0
UNDECODABLE_S = 15.0

_KEY_FRAME_WAIT_S = 5.0  # Some streams never mark one.


class LiveSource:
    """Another thread does the reading, so a packet's age is known exactly. Old ones are dropped up to a key frame."""

    live = True

    def __init__(self, config: CameraConfig) -> None:
        self._config = config
        # Times must go on rising if `read` is called again after a fault, or the throttle would want no frame.
        self._origin_s, self._last_s = time.monotonic(), 0.0

    def read(self, throttle: Throttle, stop: Event) -> Iterator[Arrival | Outage]:
        inbox: Inbox = SimpleQueue()
        done = Event()
        Thread(target=stay_connected, args=(self._config, inbox, done), name="connection", daemon=True).start()
        decoder = None
        try:
            while not stop.is_set():
                try:
                    item = inbox.get(timeout=0.2)
                except Empty:
                    continue
                if isinstance(item, Session):
                    start_s = max(time.monotonic() - self._origin_s, self._last_s + 0.1)
                    decoder = _Decoder(item, throttle, start_s)
                elif isinstance(item, Outage):
                    if decoder:
                        decoder.session.released.set()
                    decoder = None
                    yield item
                elif decoder:
                    for arrival in decoder.take(item):
                        self._last_s = arrival.frame.time_s
                        yield arrival
                    if item.arrived_s - decoder.fruitful_s > UNDECODABLE_S:
                        decoder.fruitful_s = item.arrived_s
                        yield Outage(f"data comes, but its codec gives no pictures ({self._config.shown_source})")
        finally:
            done.set()


class _Decoder:
    def __init__(self, session: Session, throttle: Throttle, start_s: float) -> None:
        self.session, self.fruitful_s = session, time.monotonic()
        self._throttle, self._start_s = throttle, start_s
        session.stream.codec_context.thread_count = 1  # More threads would each hold a frame back.
        rate = session.stream.guessed_rate
        self._clock = Clock(float(rate) if rate and 1 <= rate <= 240 else DEFAULT_FPS)
        self._convert, self._damage = Converter(), Damage()
        self._dropping, self._joining_until_s = False, self.fruitful_s + _KEY_FRAME_WAIT_S

    def take(self, delivery: Delivery) -> Iterator[Arrival]:
        packet, arrived_s = delivery.packet, delivery.arrived_s
        # What comes before the first key frame gives no picture, and decoding it would delay those that follow.
        if arrived_s < self._joining_until_s and not packet.is_keyframe:
            return
        self._joining_until_s = 0
        age_s = time.monotonic() - arrived_s
        if age_s > MAX_DELAY_S or (self._dropping and not packet.is_keyframe):
            self._dropping, self.fruitful_s = True, arrived_s
            self._throttle.drop(self._clock.interval_s)
            return
        self._dropping = False
        for decoded in self._damage.decode(self.session.stream, packet):
            self.fruitful_s = arrived_s
            self._damage.see(decoded)
            time_s = self._start_s + self._clock.tick(decoded.time if self.session.timed else arrived_s)
            if self._throttle.wants(time_s):
                yield Arrival(replace(self._convert(decoded, time_s), damaged=self._damage.take()), arrived_s)
