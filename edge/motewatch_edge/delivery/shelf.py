"""Records in one SQLite database, under a cap in bytes."""

import copy
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from motewatch_edge.errors import SpoolError
from motewatch_proto.pictures import PICTURES, pictures_of
from motewatch_proto.v1.records_pb2 import Event, Record

FORMAT_VERSION = 1

_ROW_OVERHEAD_BYTES = 128
_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    BEGIN;
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL,
        added_s REAL NOT NULL, crc INTEGER NOT NULL, pictured INTEGER NOT NULL, message BLOB NOT NULL
    );
    CREATE INDEX with_pictures ON records (seq) WHERE pictured;
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Key(NamedTuple):
    id: str
    revision: int


class DamageError(sqlite3.DatabaseError):
    """SQLite checks the structure of its file, but not the contents of a row."""


class Shelf:
    """For one thread at a time. Raises sqlite3.DatabaseError, after which nothing has changed."""

    def __init__(
        self, path: Path | str, cap_bytes: int, committing: Callable[[Counter[str]], None] = lambda _: None
    ) -> None:
        """`committing` is told, just before each commit, what had to go to stay under the cap."""
        self._committing = committing
        self.count = self.size_bytes = 0
        self._path, self._cap_bytes = path, cap_bytes
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.text_factory = lambda raw: raw.decode(errors="replace")

    def open(self) -> None:
        # One file holds everything, unlike with WAL; and a journal that keeps its room lets a full disk still delete.
        self._db.executescript("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if FORMAT_VERSION < version < 100:
            raise SpoolError(f"{self._path}: spool format {version} is newer than this release. Upgrade motewatch.")
        if version == 0:
            self._db.executescript(_SCHEMA)
        elif self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise DamageError("the integrity check failed")
        self.count, size_bytes = self._db.execute("SELECT count(*), total(length(message)) FROM records").fetchone()
        self.size_bytes = int(size_bytes) + self.count * _ROW_OVERHEAD_BYTES

    def close(self) -> None:
        self._db.close()

    def put(self, records: Iterable[Record]) -> None:
        """Add them, each in place of its earlier revisions, whose pictures it takes over."""
        with self._transaction() as lost:
            for record in records:
                message, pictured = self._with_earlier_pictures(record)
                self._delete("id = ? AND revision <= ?", record.id, record.revision)
                row = (record.id, record.revision, time.time(), zlib.crc32(message), pictured, message)
                if self._db.execute("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).rowcount:
                    self.count += 1
                    self.size_bytes += len(message) + _ROW_OVERHEAD_BYTES
            while self.size_bytes > self._cap_bytes and self._strip_oldest():
                lost["pictures"] += 1
            while self.size_bytes > self._cap_bytes and self._delete("seq = (SELECT min(seq) FROM records)"):
                lost["full"] += 1

    def remove(self, keys: Iterable[Key]) -> None:
        with self._transaction():
            for key in keys:
                self._delete("id = ? AND revision <= ?", *key)

    def newest(self) -> Iterator[Key]:
        return map(Key._make, self._db.execute("SELECT id, revision FROM records ORDER BY seq DESC"))

    def message(self, key: Key) -> bytes:
        row = self._db.execute("SELECT crc, message FROM records WHERE id = ?", [key.id]).fetchone()
        if (record := _intact(row)) is None or (record.id, record.revision) != key:
            raise DamageError("a record fails its checksum")
        message: bytes = row[1]
        return message

    def oldest_added_s(self) -> float | None:
        row = self._db.execute("SELECT CAST(added_s AS REAL) FROM records ORDER BY seq LIMIT 1").fetchone()
        return row[0] if row else None

    def salvage(self) -> Iterator[Record]:
        """Every intact record that can still be reached, oldest first, stepping over the pages that cannot be read."""
        seq, stride = 0, 1
        while stride < 2**40:
            try:
                row = self._db.execute("SELECT crc, message, seq FROM records WHERE seq > ? LIMIT 1", [seq]).fetchone()
            except sqlite3.DatabaseError, UnicodeError, MemoryError, OverflowError:
                seq, stride = seq + stride // 64 + 1, stride + stride // 64 + 1
                continue
            if row is None:
                return
            seq, stride = (row[2], 1) if seq < row[2] < seq + 2**32 else (seq + stride, 2 * stride)
            if record := _intact(row):
                yield record

    def _with_earlier_pictures(self, record: Record) -> tuple[bytes, bool]:
        """The message, and whether it has any picture."""
        row = self._db.execute("SELECT crc, message FROM records WHERE id = ? AND pictured", [record.id]).fetchone()
        if earlier := _intact(row):
            record, own = copy.deepcopy(record), pictures_of(record.event)
            missing = {name: getattr(earlier.event, name) for name in pictures_of(earlier.event) if name not in own}
            record.event.MergeFrom(Event(**missing))
        return record.SerializeToString(), bool(pictures_of(record.event))

    def _delete(self, where: str, *values: object) -> int:
        sizes = self._db.execute(f"DELETE FROM records WHERE {where} RETURNING length(message)", values).fetchall()
        self.count -= len(sizes)
        self.size_bytes -= sum((size or 0) + _ROW_OVERHEAD_BYTES for (size,) in sizes)
        return len(sizes)

    def _strip_oldest(self) -> bool:
        row = self._db.execute("SELECT crc, message, seq FROM records WHERE pictured ORDER BY seq LIMIT 1").fetchone()
        if row is None:
            return False
        if (record := _intact(row)) is None:
            raise DamageError("a record fails its checksum")
        for name in PICTURES:
            record.event.ClearField(name)
        message = record.SerializeToString()
        change = (zlib.crc32(message), message, row[2])
        self._db.execute("UPDATE records SET pictured = 0, crc = ?, message = ? WHERE seq = ?", change)
        self.size_bytes += len(message) - len(row[1])
        return True

    @contextmanager
    def _transaction(self) -> Iterator[Counter[str]]:
        totals, lost = (self.count, self.size_bytes), Counter[str]()
        try:
            with self._db:
                yield lost
                self._committing(lost)
        except sqlite3.DatabaseError:
            self.count, self.size_bytes = totals
            raise


def _intact(row: Sequence[object] | None) -> Record | None:
    """From a row that starts with the checksum and the message."""
    if row and isinstance(row[1], bytes) and row[1] and zlib.crc32(row[1]) == row[0]:
        return Record.FromString(row[1])
    return None
