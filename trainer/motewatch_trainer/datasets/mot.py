"""MOTChallenge rows, which hold labels or results. The file counts frames and pixels from 1; we count them from 0."""

from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Floats, Ints
from motewatch_trainer.datasets.clips import MAX_FRAMES
from motewatch_trainer.datasets.labels import Kind, Labels, from_ltwh
from motewatch_trainer.datasets.problems import Problems
from motewatch_trainer.datasets.tables import Table, read_table
from motewatch_trainer.datasets.timeline import Timeline

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "flag", "class", "visibility", "z")


def with_frames(table: Table, column: int, first: int, problems: Problems) -> tuple[Table, Ints]:
    """The rows whose frame number makes sense in a file that counts from `first`, and their frame indices."""
    numbers = table.values[:, column]
    bad = (numbers < first) | (numbers % 1 != 0) | (numbers >= MAX_FRAMES)
    rule = f"but frames are whole numbers from {first} to {MAX_FRAMES:,}. Renumber them."
    problems.flag("error", table.path, table.lines, bad, lambda row: f"frame is {numbers[row]:g}, {rule}")
    return table.where(~bad), numbers[~bad].astype(int) - first


def read_mot_rows(
    path: Path, problems: Problems, kind: Kind = Kind.LOOSE, as_labels: bool = True
) -> tuple[Timeline, Floats]:
    """Also gives each box's seventh column, which is a label's flag or a result's score. Classes count from 0."""
    table, frames = with_frames(read_table(path, _COLUMNS, 6, problems), 0, 1, problems)
    order = np.argsort(frames, kind="stable")
    values = table.values[order]
    flag, number, z = values[:, 6], values[:, 7], values[:, 9]
    if (from_0 := np.isnan(z) & (number == 0)).any() and (number >= 1).any():
        line = int(table.lines[order][from_0][0])
        problems.add(
            "error" if as_labels else "note", path, line, "class is 0, but classes count from 1. Add 1 to each."
        )
    if as_labels and (scored := flag % 1 > 0).any():
        problems.add(
            "warning", path, int(table.lines[order][scored][0]), "the flag is a fraction, as a result's score is."
        )
    # MOT15 has three world coordinates where later files have a class and a visibility.
    class_id = np.where(np.isnan(z) & (number >= 1), number - 1, 0).astype(int)
    xyxy = from_ltwh(values[:, 2:6]) - 1
    labels = Labels(xyxy, np.where(flag == 0, Kind.IGNORED, kind), values[:, 1].astype(int).clip(-1), class_id)
    return Timeline(frames[order], labels, table.lines[order]), flag


def read_mot(path: Path, kind: Kind) -> Timeline:
    """One file alone. The first bad row raises."""
    return read_mot_rows(path, Problems(strict=True), kind)[0]


def write_mot(path: Path, timeline: Timeline) -> None:
    labels = timeline.labels
    columns = [timeline.frames + 1, labels.track_id, labels.xyxy[:, :2] + 1, labels.size_wh, labels.counted]
    rows = np.column_stack([*columns, labels.class_id + 1, np.ones(len(labels))])
    np.savetxt(path, rows.round(6), "%.15g", ",")
