"""Rows of text, however a spreadsheet or an editor has saved them."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from motewatch_trainer.errors import DataError


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.path}, line {self.line}: {problem}")

    def number(self, cell: str, name: str) -> float:
        if (value := to_number(cell)) is None:
            raise self.error(f"{name} should be a number, not {cell!r}. Fix or delete the row.")
        return value


def to_number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def read_rows(path: Path) -> list[Row]:
    """Every row that holds anything, split at semicolons, tabs, commas or spaces, whichever the last line uses."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    last = next((line for line in reversed(lines) if line.strip()), "")
    separator = next((mark for mark in ";\t," if len(next(csv.reader([last], delimiter=mark), [])) > 2), None)
    reader = csv.reader(lines, delimiter=separator or ("," if "," in last else " "), skipinitialspace=True)
    try:
        rows = [Row(path, reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}.") from None
    return [row for row in rows if any(row.cells)]
