"""Counts that must outlive the spool's database, since they say what went down with it."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, ValidationError


class Ledger(BaseModel):
    format_version: int = 1
    spool_id: str
    least: NonNegativeInt = 0
    most: NonNegativeInt = 0
    """Bounds on how many records the database holds. They differ only while a change is being committed."""
    losses: Counter[str] = Counter()

    @classmethod
    def read(cls, path: Path, spool_id: str) -> Ledger:
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError, ValidationError:
            return cls(spool_id=spool_id)

    def write(self, path: Path) -> None:
        # In place and at one length: a single write that a kill cannot tear, and that needs no room on a full disk.
        with suppress(OSError):
            path.touch()
            with path.open("r+b", buffering=0) as file:
                file.write(self.model_dump_json().encode().ljust(512))
