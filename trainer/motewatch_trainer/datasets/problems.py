"""Everything that was wrong or surprising in a dataset, each with its place."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from motewatch_edge.arrays import Ints, Mask
from motewatch_proto.errors import MotewatchError
from motewatch_trainer.errors import DataError

log = logging.getLogger(__name__)

Level = Literal["error", "warning", "note"]
"""An error means that something could not be read. A warning is for what is kept, but may not be as was meant."""

MAX_LISTED = 10_000  # Of each level. The rest are still counted.


class Problem(NamedTuple):
    level: Level
    file: Path
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


class UnreadableError(DataError):
    """Nothing more can be had from a file."""

    def __init__(self, file: Path, line: int | None, message: str) -> None:
        self.problem = Problem("error", file, line, message)
        super().__init__(str(self.problem))


class Problems:
    def __init__(self, strict: bool = False) -> None:
        """If `strict`, the first error raises."""
        self.listed: list[Problem] = []
        self.counts: Counter[Level] = Counter()
        self._strict = strict

    def add(self, level: Level, file: Path, line: int | None, message: str) -> None:
        if self._strict and level == "error":
            raise UnreadableError(file, line, message)
        self.counts[level] += 1
        if self.counts[level] <= MAX_LISTED:
            self.listed.append(Problem(level, file, line, message))

    def flag(self, level: Level, file: Path, lines: Ints, which: Mask, message: Callable[[int], str]) -> None:
        """One problem for each row that is picked. `message` is given the row's index."""
        rows = np.flatnonzero(which)
        listed = rows[: max(MAX_LISTED - self.counts[level], 0)].tolist()
        for row in listed:
            self.add(level, file, int(lines[row]), message(row))
        self.counts[level] += len(rows) - len(listed)

    @contextmanager
    def catching(self, file: Path) -> Iterator[None]:
        """One bad file does not stop the others from being checked."""
        try:
            yield
        except UnreadableError as error:
            self.add(*error.problem)
        except MotewatchError as error:
            self.add("error", file, None, str(error).removeprefix(f"{file}: "))
        except OSError as error:
            self.add("error", Path(error.filename or file), None, f"{error.strerror}.")

    def settle(self) -> None:
        """Raise the first error, or else log the first warning."""
        for level in ("error", "warning"):
            if first := next((problem for problem in self.listed if problem.level == level), None):
                others = self.counts[first.level] - 1
                message = f"{first}" + f" `motewatch data check` lists {others} more." * bool(others)
                if level == "error":
                    raise DataError(message)
                log.warning("%s", message)
