"""MOTChallenge label files."""

from collections import defaultdict
from itertools import dropwhile
from pathlib import Path

from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.tables import read_rows, to_number
from motewatch_trainer.errors import DataError

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "flag")


def read_mot(path: Path, kind: Kind) -> dict[int, Labels]:
    """Labels by frame index. The file counts frames and pixels from 1; the result counts them from 0."""
    rows = read_rows(path)
    body = list(dropwhile(lambda row: sum(to_number(cell) is not None for cell in row.cells) < 3, rows))
    if len(rows) > 1 and not body:
        raise DataError(f"{path}: no row reads as {', '.join(_COLUMNS)}. Check the separator.")
    frames = defaultdict(list)
    for row in body:
        if len(row.cells) < 6:
            raise row.error(f"expected {', '.join(_COLUMNS)}; found {len(row.cells)} values. Fix or delete the row.")
        frame, track_id, left, top, width, height, *flag = map(row.number, row.cells, _COLUMNS)
        if frame < 1 or frame % 1:
            raise row.error(f"frame is {frame:g}, but frames are whole numbers from 1. Renumber them.")
        ignored = flag == [0]
        if min(width, height) <= 0 and not ignored:
            raise row.error(f"box is {width:g} by {height:g} px. Fix or delete the row.")
        box = (left - 1, top - 1, left - 1 + width, top - 1 + height)
        frames[int(frame) - 1].append((*box, Kind.IGNORED if ignored else kind, track_id))
    return {index: Labels.from_rows(boxes) for index, boxes in frames.items()}
