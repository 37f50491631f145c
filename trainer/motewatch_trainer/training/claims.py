"""Keeps two runs out of one folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motewatch_trainer.errors import TrainingError


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    with (out / ".lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Unlike flock, workers do not inherit it.
        except BlockingIOError:
            raise TrainingError(f"{out}: another run is writing there. Choose another --out.") from None
        yield
