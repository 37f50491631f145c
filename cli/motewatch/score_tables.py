"""Scores as text."""

from collections.abc import Mapping
from typing import Any

from motewatch_trainer.evaluation.report import figure

_ACCURACY = {"ap": "AP", "lenient_ap": "lenient AP", "coco_ap": "COCO AP", "coco_ap50": "COCO AP50"}
_ACCURACY |= {"recall": "recall, any score", "tracked_recall": "in tracks"}


def score_tables(domains: Mapping[str, Any]) -> str:
    accuracy = [["domain, size", "labels", *_ACCURACY.values()]]
    events = [["domain", "tracks found", "false events", "a camera-hour", "first alert, s"]]
    for name, scores in domains.items():
        for title, row in {name: scores, **{f"  {size} px": row for size, row in scores["sizes"].items()}}.items():
            accuracy.append([title, f"{row['labels']:,}", *(figure(row[key]) for key in _ACCURACY)])
        rates = figure(scores["false_events_per_camera_hour"], 1), figure(scores["time_to_first_alert_s"], 2)
        events.append([name, f"{scores['tracks_found']} of {scores['tracks']}", f"{scores['false_events']}", *rates])
    filmed = any(scores["camera_hours"] for scores in domains.values())
    return "\n\n".join(map(_aligned, [accuracy, events] if filmed else [accuracy]))


def _aligned(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
