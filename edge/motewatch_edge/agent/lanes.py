"""Shares the inference threads fairly between cameras."""

import os
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Condition, get_native_id

DEPTH = 5  # Room for bursts, as when cameras send key frames together, and no more: what waits here is growing old.


def inference_threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "inference", initializer=_give_way)


def _give_way() -> None:
    """Overload should cost stacks, which can be skipped singly, before packets, which are lost up to a key frame."""
    if sys.platform == "linux":  # Elsewhere a priority belongs to the whole process.
        os.setpriority(os.PRIO_PROCESS, get_native_id(), os.getpriority(os.PRIO_PROCESS, 0) + 3)


class Lane:
    """One camera's jobs, run in order and one at a time. After each, the lane goes to the back of the shared queue."""

    def __init__(self, threads: ThreadPoolExecutor) -> None:
        self.skipped = 0
        self._threads = threads
        self._jobs: deque[Callable[[], None]] = deque()
        self._changed = Condition()
        self._queued = False

    def add(self, job: Callable[[], None], wait: bool, extra: int = 0) -> None:
        """If the lane is full, with `extra` room for this once, either wait or skip its oldest job."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: len(self._jobs) < DEPTH)
            while len(self._jobs) >= DEPTH + extra:
                self._jobs.popleft()
                self.skipped += 1
            self._jobs.append(job)
            if not self._queued:
                self._queued = True
                self._threads.submit(self._run_one)

    def drain(self, discard: bool = False) -> None:
        with self._changed:
            if discard:
                self._jobs.clear()
            self._changed.wait_for(lambda: not self._queued)

    def _run_one(self) -> None:
        try:
            with self._changed:
                job = self._jobs.popleft() if self._jobs else None
                self._changed.notify_all()
            if job:
                job()
        finally:
            with self._changed:
                self._queued = bool(self._jobs)
                if self._queued:
                    self._threads.submit(self._run_one)
                self._changed.notify_all()
