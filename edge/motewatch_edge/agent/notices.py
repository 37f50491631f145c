"""Tells the aggregator when the health of a camera, or of the spool, changes."""

import logging
import math
import time
import uuid
from contextlib import suppress
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter, ValidationError

from motewatch_edge.delivery.spool import LOSSES, Spool
from motewatch_proto.v1.records_pb2 import Notice, NoticeKind, Record

log = logging.getLogger(__name__)

_LOSS_INTERVAL_S = 60.0
_STATES = TypeAdapter(dict[str, str])


def notice(camera: str, kind: str, message: str) -> Record:
    body = Notice(kind=NoticeKind.Value(f"NOTICE_KIND_{kind.upper()}"), message=message)
    return Record(id=str(uuid.uuid4()), revision=1, camera=camera, time_us=time.time_ns() // 1000, notice=body)


class Announced:
    """The state of each camera that the aggregator last heard of. It is kept, so that a recovery is still announced
    when it comes after a restart."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        try:
            self._states = _STATES.validate_json(path.read_bytes())
        except OSError, ValidationError:
            self._states = {}

    def exchange(self, camera: str, state: str) -> str:
        """Note the state, and return the one before."""
        with self._lock:
            before = self._states.pop(camera, "ok")
            if state != "ok":
                self._states[camera] = state
            if state != before:
                with suppress(OSError):
                    self._path.write_bytes(_STATES.dump_json(self._states))
            return before


class Condition:
    """A camera's state. Its capture and its analysis each report their own trouble; capture's comes first."""

    def __init__(self, camera: str, spool: Spool, announced: Announced) -> None:
        self._camera, self._spool, self._announced, self._lock = camera, spool, announced, Lock()
        self._capture, self._analysis = ("connecting", ""), ("ok", "")

    @property
    def state(self) -> tuple[str, str]:
        """Its name, and the problem if there is one."""
        return self._analysis if self._capture[0] == "ok" else self._capture

    def capture_is(self, state: str, problem: str = "") -> None:
        self._capture = state, problem
        self._announce()

    def analysis_is(self, state: str, problem: str = "") -> None:
        self._analysis = state, problem
        self._announce()

    def _announce(self) -> None:
        with self._lock:
            state, problem = self.state
            if (
                state in ("connecting", "finished", "failed")
                or (before := self._announced.exchange(self._camera, state)) == state
            ):
                return
            kind, message = ("recovered", f"no longer {before}") if state == "ok" else (state, problem)
            if not {"offline", "failing"} & {state, before}:  # Those are logged where they happen.
                log.warning("%s: %s.", self._camera, message)
            self._spool.put([notice(self._camera, kind, message)])


class LossReporter:
    """One notice for each set of totals, at most once a minute."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._reported, self._reported_s = "", -math.inf

    def check(self, losses: dict[str, int], now: bool = False) -> bool:
        """Whether there was anything new to say."""
        message = "; ".join(f"{count} {LOSSES[reason]}" for reason, count in losses.items() if count)
        if message == self._reported or not (now or time.monotonic() - self._reported_s > _LOSS_INTERVAL_S):
            return False
        self._reported, self._reported_s = message, time.monotonic()
        log.warning("Losses so far: %s.", message)
        record = notice("", "losses", f"So far, {message}")
        # The same totals after a restart are the same notice.
        record.id = str(uuid.uuid5(uuid.UUID(self._spool.id), message))
        self._spool.put([record])
        return True
