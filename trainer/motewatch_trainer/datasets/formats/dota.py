"""DOTA: a file for each picture, with the four corners of each box."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.tables import Row, read_table, to_number

_COLUMNS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "class", "difficult")


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    table = read_table(path, _COLUMNS, 9, reading.problems, word_at=8, mend=_name_joined)
    corners, difficult = table.values[:, :8].reshape(-1, 4, 2), np.nan_to_num(table.values[:, 9]) != 0
    yield reading.still(
        path.stem, path, reading.timeline(table.lines, corners, reading.class_ids(table.words), difficult)
    )


def write(path: Path, labels: Labels, classes: Sequence[str]) -> None:
    rows = zip(labels.outline.reshape(-1, 8).round(2).tolist(), labels.class_id, labels.counted, strict=True)
    lines = (f"{' '.join(map(str, corners))} {classes[at]} {int(not counted)}\n" for corners, at, counted in rows)
    path.write_text("".join(lines), encoding="utf-8")


def _name_joined(row: Row) -> list[str]:
    """A class's name may hold spaces, which also separate the columns."""
    words = list(takewhile(lambda cell: to_number(cell) is None, row.cells[9:]))
    return [*row.cells[:8], " ".join([*row.cells[8:9], *words]), *row.cells[9 + len(words) :]] if words else row.cells
