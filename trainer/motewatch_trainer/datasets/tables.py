"""Rows of text, however a spreadsheet or an editor has saved them."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_trainer.datasets.problems import Problems, UnreadableError

SEPARATORS = ";\t,| "
MAX_FILE_BYTES = 2**31
MAX_NUMBER = 1e15

_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.])\d{3}")
_FAR_CORNER = re.compile(r"(bb_?)?(x_?2|x_?max|max_?x|right|xbr)")
_REMEDY = "Fix or delete the row."


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def numbers(self) -> int:
        return sum(to_number(cell) is not None for cell in self.cells)

    @property
    def is_heading(self) -> bool:
        """Words, rather than a row of numbers with a fault in it."""
        return self.numbers < min(4, len(self.cells) * 0.7)


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    values: Floats
    """A column for each that was asked for, NaN where an optional one is absent."""
    lines: Ints
    words: list[str]
    """The text column, if there is one."""

    def where(self, which: Mask) -> Self:
        words = list(compress(self.words, which))
        return type(self)(self.path, self.values[which], self.lines[which], words)


def to_number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removeprefix("'"))
    except ValueError:
        return None
    return value if abs(value) < MAX_NUMBER else None


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UnreadableError(path, None, f"a label file may be at most {MAX_FILE_BYTES >> 30} GiB. Split it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UnreadableError(path, None, "not UTF-8 text. Save it as UTF-8.") from None


def split_rows(path: Path, lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Every row that holds anything, without the empty cells that a spreadsheet pads it with."""
    for line, text in enumerate(lines, start=1):
        try:
            cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]
        except csv.Error as error:
            raise UnreadableError(path, line, f"{error}.") from None
        while cells and not cells[-1]:
            cells.pop()
        if text.strip(SEPARATORS + '"\x1a') and cells:
            yield Row(line, cells)


def rows_of_numbers(path: Path, lines: Sequence[str]) -> Iterator[Row]:
    """Split at whatever gives the most numbers. A spreadsheet that saw no columns has quoted each row whole."""
    lines = [text[1:-1] if text[:1] == text[-1:] == '"' and text.count('"') == 2 else text for text in lines]
    return split_rows(path, lines, _separator(path, lines))


def read_table(
    path: Path,
    columns: Sequence[str],
    needed: int,
    problems: Problems,
    word_at: int | None = None,
    mend: Callable[[Row], list[str]] = lambda row: row.cells,
) -> Table:
    """The first `needed` columns must be there, and the one at `word_at` is text. `mend` undoes a format's quirks."""
    lines = read_text(path).rstrip().split("\n")
    plain = _plain_numbers(path, lines) if word_at is None else None
    if plain is not None and needed <= plain.shape[1] <= len(columns):
        values = np.full((len(plain), len(columns)), np.nan)
        values[:, : plain.shape[1]] = plain
        return Table(path, values, np.arange(1, len(plain) + 1), [])
    rows = list(rows_of_numbers(path, lines))
    start = next((at for at, row in enumerate(rows) if not row.is_heading), len(rows))
    _check_headings(path, rows[:start], columns, problems, alone=start == len(rows))
    _check_grouping(path, rows[start:])
    rows, good = [Row(row.line, mend(row)) for row in rows[start:]], []
    # A column that every row has is somebody's addition. One long row is two run together, or a slip.
    widest = max(min((len(row.cells) for row in rows), default=0), len(columns))
    if widest > len(columns):
        problems.add("note", path, None, f"the columns after {columns[-1]} are not read.")
    for row in rows:
        numbers = [0.0 if at == word_at else to_number(cell) for at, cell in enumerate(row.cells[: len(columns)])]
        if not needed <= len(row.cells) <= widest:
            expected = ", ".join(columns[:needed])
            problems.add("error", path, row.line, f"expected {expected}; found {len(row.cells)} values. {_REMEDY}")
        elif None in numbers:
            at = numbers.index(None)
            complaint = f"{columns[at]} should be a number, not {row.cells[at][:40]!r}."
            problems.add("error", path, row.line, f"{complaint} {_REMEDY}")
        else:
            good.append((row, numbers + [math.nan] * (len(columns) - len(numbers))))
    values = np.array([numbers for _, numbers in good], float).reshape(-1, len(columns))
    words = [] if word_at is None else [row.cells[word_at] for row, _ in good]
    return Table(path, values, np.array([row.line for row, _ in good], int), words)


def _separator(path: Path, lines: Sequence[str]) -> str:
    sample = list(islice(filter(re.compile(r"\d").search, reversed(lines)), 4))

    def numbers(mark: str) -> int:
        return sum(row.numbers for row in split_rows(path, sample, mark))

    return max(SEPARATORS, key=numbers)


def _plain_numbers(path: Path, lines: list[str]) -> Floats | None:
    """A file with nothing in it but a grid of numbers, which NumPy reads ten times as fast."""
    if lines[0]:
        with suppress(ValueError):
            lines = [text.removesuffix(",") for text in lines] if lines[0].endswith(",") else lines  # VisDrone's habit.
            values = np.loadtxt(lines, delimiter=_separator(path, lines[-4:]), comments=None, ndmin=2)
            if len(values) == len(lines) and (np.abs(values) < MAX_NUMBER).all():
                return values
    return None


def _check_headings(path: Path, rows: list[Row], columns: Sequence[str], problems: Problems, alone: bool) -> None:
    rows = [row for row in rows if not row.cells[0].casefold().startswith(("imagesource:", "gsd:", "acquisition"))]
    if alone and (len(rows) > 1 or any(re.search(r"(\d\D+){4}\d", " ".join(row.cells)) for row in rows)):
        raise UnreadableError(path, rows[-1].line, f"no row reads as {', '.join(columns)}. Check the separator.")
    for row in rows:
        names = [cell.casefold() for cell in row.cells]
        if len(names) > 3 and any(name in columns and columns.index(name) != at for at, name in enumerate(names)):
            raise UnreadableError(path, row.line, f"the columns must be in this order: {', '.join(columns)}.")
        if "left" in columns and _FAR_CORNER.fullmatch(dict(enumerate(names)).get(columns.index("width"), "")):
            raise UnreadableError(
                path, row.line, f"these boxes have two corners, but the format has {', '.join(columns)}."
            )
        problems.add("note", path, row.line, f"taken for a heading: {' '.join(row.cells)[:60]!r}.")


def _check_grouping(path: Path, rows: list[Row]) -> None:
    """1,234 may be a little over one or over a thousand, unless the file's other numbers show which mark it uses."""
    doubtful: dict[str, tuple[Row, str]] = {}
    decimal = set()
    for row in rows:
        for cell in row.cells:
            if grouped := _GROUPED.fullmatch(cell):
                doubtful.setdefault(grouped[1], (row, cell))
            elif not cell.isdigit() and to_number(cell) is not None:
                decimal |= {",", "."}.intersection(cell)
    for mark, (row, cell) in doubtful.items():
        if mark not in decimal and (mark == "," or decimal):
            raise UnreadableError(path, row.line, f"{cell} may mean thousands or a fraction. Save it without grouping.")
