"""Logging for things that are retried for ever."""

import logging
import math
import time

_REPEAT_S = 300
_CHANGED_S = 10


class OutageLog:
    """Says what is wrong once, again when that changes or every few minutes, and when it is over."""

    def __init__(self, log: logging.Logger, subject: str) -> None:
        self._log, self._subject = log, subject
        self._said, self._said_s = "", -math.inf
        self._owed_recovery = False

    def failed(self, problem: str) -> None:
        if time.monotonic() - self._said_s > (
            _REPEAT_S if problem == self._said and self._owed_recovery else _CHANGED_S
        ):
            self._said, self._said_s, self._owed_recovery = problem, time.monotonic(), True
            self._log.warning("%s: %s", self._subject, problem)

    def recovered(self) -> None:
        if self._owed_recovery:
            self._owed_recovery = False
            self._log.info("%s: working again.", self._subject)
