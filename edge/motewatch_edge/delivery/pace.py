"""Shares a link of unknown speed between reports, events and previews."""

import math
import time

from motewatch_proto.v1.records_pb2 import Record

_MOST_BYTES, _LEAST_BYTES = 128 * 2**10, 8 * 2**10
_ROUND_S = 1.5
_SLOW_S = 0.5
_PREVIEW_SHARE = 0.25
_STALE_S = 5.0


class Pace:
    """Sizes each round to what the link has been carrying, so that a fresh event never waits long behind it."""

    def __init__(self) -> None:
        self.round_bytes = _MOST_BYTES
        self._offered: dict[str, tuple[float, bytes]] = {}
        self._previews_due_s, self._preview_bytes = -math.inf, 0

    def offer(self, record: Record) -> None:
        """A camera's latest preview replaces its last, and keeps its turn. A report has no camera."""
        self._offered[record.camera] = time.monotonic(), record.SerializeToString()

    @property
    def has_more(self) -> bool:
        return bool(self._offered) and time.monotonic() >= self._previews_due_s

    def take(self) -> list[bytes]:
        """Any report, which is never held back; then previews, those that have waited longest first."""
        taken, now_s, self._preview_bytes = list[bytes](), time.monotonic(), 0
        for camera in sorted(self._offered.copy(), key=bool):
            if camera and (now_s < self._previews_due_s or self._preview_bytes >= self.round_bytes):
                break
            made_s, message = self._offered.pop(camera)
            if now_s - made_s < _STALE_S:
                taken.append(message)
                self._preview_bytes += len(message) if camera else 0
        return taken

    def sent(self, all_bytes: int, duration_s: float) -> None:
        """The round that began with the last `take`."""
        fitting_bytes = all_bytes * _ROUND_S / duration_s if duration_s > _SLOW_S else 2 * self.round_bytes
        if duration_s > _ROUND_S or all_bytes >= self.round_bytes:  # A small round says little but the link's delay.
            self.round_bytes = round(min(max(fitting_bytes, _LEAST_BYTES), _MOST_BYTES))
        if duration_s > _SLOW_S and self._preview_bytes:
            spent_s = duration_s * self._preview_bytes / all_bytes
            self._previews_due_s = time.monotonic() + spent_s * (1 / _PREVIEW_SHARE - 1)
