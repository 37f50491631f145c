"""Keeps a storm or a swarm from becoming a flood of events."""

import math
from collections import deque

_WINDOW_S = 60.0
SAMPLE_INTERVAL_S = 10.0


class StormGuard:
    """Past the limit, a camera is degraded and reports only a sample, until it is down to half the limit."""

    def __init__(self) -> None:
        self.degraded = False
        self.suppressed = 0
        self._times_s: deque[float] = deque()
        self._admitted_s = -math.inf

    def admit(self, time_s: float, per_minute: int) -> bool:
        self._times_s.append(time_s)
        self.settle(time_s, per_minute)
        if self.degraded and time_s - self._admitted_s < SAMPLE_INTERVAL_S:
            self.suppressed += 1
            return False
        self._admitted_s = time_s
        return True

    def settle(self, time_s: float, per_minute: int) -> None:
        times_s = self._times_s
        while times_s and (times_s[0] < time_s - _WINDOW_S or len(times_s) > per_minute + 1):
            times_s.popleft()
        self.degraded = len(times_s) > (per_minute / 2 if self.degraded else per_minute)
