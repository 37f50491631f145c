"""Results as lines of text."""

import csv
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, TextIO

from motewatch_edge.detection.detections import Detection
from motewatch_edge.detection.judge import Result

FormatName = Literal["jsonl", "csv", "mot"]

_COLUMNS = "source,frame,time_s,track_id,left,top,right,bottom,score,class"


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[TextIO, str, Sequence[str], Result], None]
    """Takes the file, the source's name, the model's classes and one frame's result."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By the kind of the model's output."""


def _jsonl(file: TextIO, source: str, classes: Sequence[str], result: Result) -> None:
    detections = [
        {
            "xyxy": [round(value, 2) for value in found.xyxy],
            "score": round(found.score, 4),
            "class": classes[found.class_id],
            "track_id": found.track_id,
        }
        | _turning(found)
        for found in result.detections
    ]
    line = {"source": source, "frame": result.index, "time_s": round(result.time_s, 4), "detections": detections}
    file.write(json.dumps(line) + "\n")


def _turning(found: Detection) -> dict[str, object]:
    if found.corners is None or found.angle_deg is None:
        return {}
    return {"angle_deg": round(found.angle_deg, 2), "corners": [(round(x, 2), round(y, 2)) for x, y in found.corners]}


def _csv(file: TextIO, source: str, classes: Sequence[str], result: Result) -> None:
    start = (inert(source), result.index, f"{result.time_s:.4f}")
    csv.writer(file, lineterminator="\n").writerows(
        (
            *start,
            found.track_id,
            *(f"{x:.2f}" for x in found.xyxy),
            f"{found.score:.4f}",
            inert(classes[found.class_id]),
            *(f"{x:.2f}" for x in (chain([found.angle_deg], *found.corners) if found.corners else ())),
        )
        for found in result.detections
    )


def _mot(file: TextIO, source: str, classes: Sequence[str], result: Result) -> None:
    """MOTChallenge counts frames and pixels from 1."""
    for (left, top, right, bottom), score, _, track_id, *_ in result.detections:
        box = f"{left + 1:.2f},{top + 1:.2f},{right - left:.2f},{bottom - top:.2f}"
        file.write(f"{result.index + 1},{track_id},{box},{score:.4f},-1,-1,-1\n")


def inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


FORMATS: dict[FormatName, Format] = {
    "jsonl": Format(".jsonl", _jsonl),
    "csv": Format(
        ".csv", _csv, {"boxes": f"{_COLUMNS}\n", "oriented": f"{_COLUMNS},angle_deg,x1,y1,x2,y2,x3,y3,x4,y4\n"}
    ),
    "mot": Format(".txt", _mot),
}
