"""Keeps every record on disk until the aggregator has confirmed it, and counts whatever it cannot keep."""

import logging
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from threading import Event, Lock

from motewatch_edge.delivery.ledger import Ledger
from motewatch_edge.delivery.shelf import Key, Shelf
from motewatch_proto.outage import OutageLog
from motewatch_proto.v1.records_pb2 import Receipt, Record

log = logging.getLogger(__name__)

LOSSES = {
    "pictures": "records lost their pictures to a full spool",
    "full": "records were dropped from a full spool",
    "damaged": "records were lost to damage in the spool's file",
    "rejected": "records were refused by the aggregator",
}
MEMORY_BYTES = 16 * 2**20

_DISK_FAULTS = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY}
_DISK_FAULTS |= {sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM}


@dataclass(frozen=True)
class Backlog:
    records: int
    size_bytes: int
    oldest_age_s: float
    losses: dict[str, int]


class Spool:
    """Safe for any number of threads. No fault of the disk escapes it: records then wait in memory instead."""

    def __init__(self, folder: Path, cap_bytes: int) -> None:
        self.arrived = Event()
        """Set by each `put`, for whoever sends."""
        self._path, self._ledger_path, self._cap_bytes = folder / "spool.db", folder / "ledger.json", cap_bytes
        self._lock, self._outage = Lock(), OutageLog(log, str(self._path))
        self._ledger = Ledger.read(self._ledger_path, spool_id=uuid.uuid4().hex)
        self._undeleted: set[Key] = set()
        self._memory = Shelf(":memory:", min(cap_bytes, MEMORY_BYTES), self._count)
        self._memory.open()
        self._disk: Shelf | None = None
        self._closed = False
        self._on_disk(self._settle)

    @property
    def id(self) -> str:
        return self._ledger.spool_id

    def put(self, records: Sequence[Record]) -> None:
        with self._lock:
            if self._change(lambda disk: disk.put(records)):
                self._outage.recovered()
                self._move_to_disk()
            else:
                self._memory.put(records)
        self.arrived.set()

    def newest(self, most: int, most_bytes: int, skip: Container[Key]) -> list[tuple[Key, bytes]]:
        """Newest first, so that what is happening now overtakes a backlog."""

        def take(shelf: Shelf) -> list[tuple[Key, bytes]]:
            wanted = (key for key in shelf.newest() if key not in skip and key not in self._undeleted)
            found, size_bytes = [], 0
            for key in list(islice(wanted, most)):
                found.append((key, shelf.message(key)))
                if (size_bytes := size_bytes + len(found[-1][1])) >= most_bytes:
                    break
            return found

        with self._lock:
            return take(self._memory) or self._on_disk(take) or []

    def confirm(self, receipts: Sequence[Receipt]) -> None:
        keys = [Key(receipt.id, receipt.revision) for receipt in receipts]
        for receipt in receipts:
            if receipt.rejection:
                log.warning("The aggregator refused record %s: %s.", receipt.id, receipt.rejection)
        with self._lock:
            self._undeleted.update(set(keys).difference(self._memory.newest()))
            self._memory.remove(keys)
            self._ledger.losses += Counter(rejected=sum(bool(receipt.rejection) for receipt in receipts))
            if self._change(lambda disk: disk.remove(self._undeleted)):
                self._undeleted.clear()

    def backlog(self) -> Backlog:
        with self._lock:
            added_s = self._on_disk(Shelf.oldest_added_s) or self._memory.oldest_added_s()
            shelves = [shelf for shelf in (self._memory, self._disk) if shelf]
            return Backlog(
                records=self._memory.count + max(self._ledger.most - len(self._undeleted), 0),
                size_bytes=sum(shelf.size_bytes for shelf in shelves),
                oldest_age_s=max(time.time() - added_s, 0) if added_s else 0,
                losses={reason: self._ledger.losses[reason] for reason in LOSSES},
            )

    def close(self) -> None:
        with self._lock:
            self._move_to_disk()
            self._count(Counter(full=self._memory.count))
            if self._disk:
                self._disk.close()
            self._closed = True

    def _move_to_disk(self) -> None:
        if self._memory.count and self._change(lambda disk: disk.put(self._memory.salvage())):
            self._memory.remove(list(self._memory.newest()))

    def _count(self, lost: Counter[str]) -> None:
        """Called before each commit, so that a kill can leave a loss counted too early, but never uncounted."""
        ledger = self._ledger
        ledger.losses += lost
        if self._disk:
            ledger.least, ledger.most = min(ledger.least, self._disk.count), max(ledger.most, self._disk.count)
        ledger.write(self._ledger_path)

    def _change(self, action: Callable[[Shelf], None]) -> bool:
        """Whether the disk took it."""

        def attempt(disk: Shelf) -> bool:
            losses = self._ledger.losses.copy()
            try:
                action(disk)
            except sqlite3.DatabaseError:
                self._ledger.losses = losses
                raise
            finally:
                self._settle(disk)
            return True

        return bool(self._on_disk(attempt))

    def _settle(self, disk: Shelf) -> None:
        self._ledger.least = self._ledger.most = disk.count
        self._ledger.write(self._ledger_path)

    def _on_disk[Answer](self, action: Callable[[Shelf], Answer]) -> Answer | None:
        """The action's answer, after a repair if it needed one; or None if the disk is full or failing."""
        if self._closed:  # A sender that was stuck on the network may come back late.
            return None
        try:
            try:
                return action(self._disk or self._open())
            except (sqlite3.DatabaseError, UnicodeError, MemoryError) as error:
                deleted = self._disk is not None and not self._path.exists()
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_FAULTS and not deleted:
                    raise
                self._repair(error)
                return action(self._open())
        except (sqlite3.DatabaseError, OSError) as error:
            self._outage.failed(f"{error}. Records wait in memory until the disk takes them.")
            return None

    def _open(self) -> Shelf:
        disk = Shelf(self._path, self._cap_bytes, self._count)
        try:
            disk.open()
        except BaseException:
            disk.close()
            raise
        self._disk = disk
        if (missing := self._ledger.least - disk.count) > 0:
            log.warning("%s: %d records could not be recovered.", self._path, missing)
            self._ledger.losses["damaged"] += missing
        self._settle(disk)
        return disk

    def _repair(self, cause: Exception) -> None:
        """Copy what can be read to a new file. The old one stays beside it until the next repair."""
        log.warning("%s: damaged (%s). Recovering what can be read.", self._path, cause)
        # The open connection may still have good copies of the damaged pages.
        old = self._disk or Shelf(self._path, self._cap_bytes)
        self._disk, self._ledger.least = None, self._ledger.most
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        draft = self._path.with_suffix(".new")
        _remove(draft, Path(f"{draft}-journal"))
        new = Shelf(draft, self._cap_bytes)
        try:
            new.open()
            new.put(old.salvage())
        finally:
            old.close()
            new.close()
        kept = self._path.with_suffix(".damaged")
        _remove(kept, Path(f"{draft}-journal"), Path(f"{self._path}-journal"))
        with suppress(OSError):  # Not every file system has links.
            kept.hardlink_to(self._path)
        draft.replace(self._path)


def _remove(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
