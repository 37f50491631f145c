"""JSON files, with the line on which each entry stands."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from motewatch_trainer.datasets.problems import Problems, UnreadableError
from motewatch_trainer.datasets.tables import MAX_NUMBER, read_text

_SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class Document:
    def __init__(self, path: Path, problems: Problems) -> None:
        self.path, self._problems, self._text = path, problems, read_text(path)
        try:
            self.content: Any = json.loads(self._text)
        except json.JSONDecodeError as error:
            raise UnreadableError(
                path, error.lineno, f"not valid JSON: {error.msg}, at column {error.colno}."
            ) from None
        except RecursionError, ValueError:
            raise UnreadableError(path, None, "nested too deeply, or with a number that is too long.") from None

    def lines(self, key: str) -> Iterator[int]:
        """The line of each place where the key is used, in order."""
        line, place = 1, 0
        for found in re.finditer(rf'"{key}"\s*:', self._text):
            line, place = line + self._text.count("\n", place, found.start()), found.start()
            yield line

    @contextmanager
    def entry(self, name: str, line: int | None = None) -> Iterator[None]:
        """An entry of the wrong shape is reported and passed over. Its name is given, since JSON is often one line."""
        try:
            yield
        except _SHAPE_ERRORS as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            self._problems.add("error", self.path, line, f"{name}: {cause}. Fix or delete it.")


def box(value: Any) -> list[float]:
    """Left, top, width and height."""
    if not isinstance(value, list) or len(value) != 4 or not all(abs(float(n)) < MAX_NUMBER for n in value):
        raise ValueError(f"a box should be four numbers, not {str(value)[:60]}")
    return list(map(float, value))


def is_absent(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
