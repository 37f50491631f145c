"""Detections that were saved: a file for each clip, in any format that `motewatch detect` writes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Floats, Ints
from motewatch_edge.detection.detections import Detections
from motewatch_edge.output.formats import FORMATS
from motewatch_trainer.datasets.clips import MAX_FRAMES, Clip
from motewatch_trainer.datasets.mot import read_mot_rows
from motewatch_trainer.datasets.problems import Problems, UnreadableError
from motewatch_trainer.datasets.tables import read_text, rows_of_numbers, to_number
from motewatch_trainer.errors import DataError
from motewatch_trainer.metrics.pool import Findings


class Results:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise DataError(f"{folder}: no such folder.")
        self.classes: dict[str, int] = {}
        """The classes that the files have named so far, with their ids."""
        self._folder, self._files = folder, {path.name.casefold(): path for path in folder.iterdir()}
        self._claimed: dict[Path, Clip] = {}

    def read(self, clip: Clip) -> Findings:
        stems = dict.fromkeys([clip.name, *([clip.media.stem] if clip.media else [])])
        names = (f"{stem}{kind.suffix}".casefold() for stem in stems for kind in FORMATS.values())
        paths = list(dict.fromkeys(self._files[name] for name in names if name in self._files))
        if len(paths) != 1:
            problem = (
                f"{' and '.join(path.name for path in paths)} are both for" if paths else "there are no results for"
            )
            advice = (
                "Each clip or still needs one file, even if it is empty."
                + " Give `detect` the pictures, not their folder." * clip.still
            )
            raise DataError(f"{self._folder}: {problem} {clip.name!r}. {advice}")
        (path,) = paths
        if (other := self._claimed.setdefault(path, clip)) is not clip:
            raise DataError(f"{path}: it could be for {other.source} or {clip.source}. Rename one, or use --model.")
        findings, lines = _mot(path) if path.suffix.lower() == ".txt" else self._named(path)
        found, problems = findings.detections, Problems(strict=True)
        late = findings.frames >= (clip.length if clip.media else MAX_FRAMES)
        problems.flag("error", path, lines, late, lambda _: f"the clip has only {clip.length} frames.")
        problems.flag("error", path, lines, found.size_wh.min(axis=1) < 0, lambda _: "the box's size is below 0.")
        problems.flag("error", path, lines, found.score < 0, lambda _: "the score is below 0.")
        return findings

    def _named(self, path: Path) -> tuple[Findings, Ints]:
        lines, rows, columns = read_text(path).split("\n"), [], 0
        for line, name, numbers in (_csv if path.suffix.lower() == ".csv" else _jsonl)(path, lines):
            columns = columns or (_UPRIGHT if len(numbers) <= _UPRIGHT else _ORIENTED)
            if len(numbers) != columns or None in numbers or (numbers[0] or 0) < 0:
                raise UnreadableError(path, line, "expected a detection as `motewatch detect` writes it.")
            rows.append([line, self.classes.setdefault(name, len(self.classes)), *numbers])
        table: Floats = np.array(rows, float).reshape(-1, 2 + (columns or _UPRIGHT))
        line_of, class_id, frames, track_id = table[:, :4].astype(int).T
        corners = table[:, 9:].reshape(-1, 4, 2) if columns == _ORIENTED else None
        return Findings(frames, Detections(table[:, 4:8], table[:, 8], class_id, track_id, corners=corners)), line_of


Named = list[tuple[int, str, list[float | None]]]
"""Line and class; then frame, track id, left, top, right, bottom and score; then any corners."""

_UPRIGHT, _ORIENTED = 7, 15


def _mot(path: Path) -> tuple[Findings, Ints]:
    timeline, score = read_mot_rows(path, Problems(strict=True), as_labels=False)
    boxes = timeline.labels
    found = Detections(boxes.xyxy, np.nan_to_num(score, nan=1), np.zeros(len(boxes), int), boxes.track_id)
    # Trackers that give no score write -1.
    return Findings(timeline.frames, replace(found, score=-score) if (score == -1).all() else found), timeline.lines


def _csv(path: Path, lines: Sequence[str]) -> Named:
    return [
        (line, "".join(cells[9:10]), [to_number(cell) for cell in cells[1:2] + cells[3:9] + cells[11:] if cells[9:]])
        for line, cells in rows_of_numbers(path, lines)
        if "track_id" not in " ".join(cells[1:]).casefold()
    ]


def _jsonl(path: Path, lines: Sequence[str]) -> Named:
    named: Named = []
    for line, text in enumerate(lines, start=1):
        try:
            frame = json.loads(text) if text.strip() else {"detections": []}
            for found in frame["detections"]:
                corners = chain.from_iterable(found.get("corners", ()))
                numbers = frame["frame"], found["track_id"], *found["xyxy"], found["score"], *corners
                named.append((line, str(found["class"]), [to_number(str(number)) for number in numbers]))
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            named.append((line, "", []))
    return named
