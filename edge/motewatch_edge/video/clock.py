"""Turns a container's timestamps into times that start at 0 and always rise."""

_JUMP_S = 1.0


class Clock:
    def __init__(self, fps: float) -> None:
        self.interval_s = 1 / fps
        self.now_s: float | None = None
        self._origin_s: float | None = None

    def tick(self, stamp_s: float | None) -> float:
        """The next frame's time. One whose stamp is missing, repeated or earlier follows at the usual interval."""
        last_s = self.now_s
        self.now_s = 0.0 if last_s is None else last_s + self.interval_s
        if stamp_s is None:
            return self.now_s
        # Stamps that are merely out of order leave the origin alone, or each would stretch time a little more.
        if self._origin_s is None or last_s is None or stamp_s - self._origin_s < last_s - _JUMP_S:
            self._origin_s = stamp_s - self.now_s
        elif stamp_s - self._origin_s > last_s + self.interval_s / 100:
            self.now_s = stamp_s - self._origin_s
        return self.now_s
