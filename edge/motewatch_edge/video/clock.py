"""Turns a container's timestamps into times that start at 0 and always rise."""


class Clock:
    def __init__(self, fps: float) -> None:
        self.interval_s = 1 / fps
        self.now_s: float | None = None
        self._origin_s: float | None = None

    def tick(self, stamp_s: float | None) -> float:
        """The next frame's time. One whose stamp is missing, repeated or earlier follows at the usual interval."""
        expected_s = 0.0 if self.now_s is None else self.now_s + self.interval_s
        if stamp_s is None:
            self.now_s = expected_s
            return self.now_s
        if self._origin_s is None or self.now_s is None or stamp_s - self._origin_s <= self.now_s:
            self._origin_s = stamp_s - expected_s
        self.now_s = stamp_s - self._origin_s
        return self.now_s
