"""Counts that must outlive the spool's database, since they say what went down with it."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, ValidationError


class Ledger(BaseModel):
    format_version: int = 1
    spool_id: str
    held: NonNegativeInt = 0
    """Never more than the database holds, unless that has been damaged."""
    losses: Counter[str] = Counter()

    @classmethod
    def read(cls, path: Path, spool_id: str) -> "Ledger":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return cls(spool_id=spool_id)

    def write(self, path: Path) -> None:
        # In place and at one length: a single write that a kill cannot tear, and that needs no room on a full disk.
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
            file.write(self.model_dump_json().encode().ljust(512))
