"""VisDrone: a file for each picture (DET), or for each sequence (VID)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Floats, Ints
from motewatch_edge.output.visdrone import CLASSES
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import from_ltwh
from motewatch_trainer.datasets.mot import with_frames
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.tables import Table, read_table
from motewatch_trainer.datasets.timeline import Timeline

_COLUMNS = ("left", "top", "width", "height", "score", "category", "truncation", "occlusion")
_NOT_SCORED = CLASSES.index("others")


def read_still(path: Path, reading: Reading) -> Iterator[Clip]:
    yield reading.still(path.stem, path, _timeline(read_table(path, _COLUMNS, 6, reading.problems), reading))


def read_sequence(path: Path, reading: Reading) -> Iterator[Clip]:
    table = read_table(path, ("frame", "id", *_COLUMNS), 8, reading.problems)
    table, frames = with_frames(table, 0, 1, reading.problems)
    timeline = _timeline(table, reading, frames, table.values[:, 1])
    yield Clip(path.stem, path, timeline, reading.files.recording(path.stem, path))


def _timeline(table: Table, reading: Reading, frames: Ints | None = None, track_id: Floats | None = None) -> Timeline:
    values = table.values[:, -len(_COLUMNS) :]
    score, category = values[:, 4], values[:, 5]
    unknown = ~np.isin(category, range(len(CLASSES)))
    rule = f"but VisDrone's are 0 to {_NOT_SCORED}. The box is ignored."
    reading.problems.flag(
        "warning", table.path, table.lines, unknown, lambda at: f"category is {category[at]:g}, {rule}"
    )
    ignored = (score == 0) | (category == _NOT_SCORED) | unknown
    class_id = reading.numbered(category, CLASSES)
    return reading.timeline(table.lines, from_ltwh(values), class_id, ignored, frames, track_id)
