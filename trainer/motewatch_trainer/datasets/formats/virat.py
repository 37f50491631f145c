"""VIRAT Ground 2.0: NAME.viratdata.objects.txt for each video. Frames count from 0."""

import re
from collections.abc import Iterator
from pathlib import Path

from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import from_ltwh
from motewatch_trainer.datasets.mot import with_frames
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.tables import Row, read_table

_COLUMNS = ("id", "length", "frame", "left", "top", "width", "height", "type")
_CLASSES = ["unknown", "person", "car", "vehicle", "object", "bike"]


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    def last_box(row: Row) -> list[str]:
        """In the published files, a frame without a box has an id, a length and a frame, and then no line end."""
        spare = len(row.cells) - len(_COLUMNS)
        if spare <= 0 or spare % 3:
            return row.cells
        reading.problems.add("note", path, row.line, f"the row starts with {spare // 3} frames that have no box.")
        return row.cells[spare:]

    table = read_table(path, _COLUMNS, 8, reading.problems, mend=last_box)
    table, frames = with_frames(table, 2, 0, reading.problems)
    values, name = table.values, re.sub(r"(?i)\.viratdata\.objects$", "", path.stem)
    class_id = reading.numbered(values[:, 7], _CLASSES)
    timeline = reading.timeline(table.lines, from_ltwh(values[:, 3:7]), class_id, False, frames, values[:, 0])
    yield Clip(name, path, timeline, reading.files.recording(name, path))
