"""Scores as text."""

from collections.abc import Mapping
from typing import Any

from motewatch_trainer.evaluation.report import figure

_ACCURACY = {"ap": "AP", "lenient_ap": "lenient AP", "coco_ap": "COCO AP", "coco_ap50": "COCO AP50"}
_ACCURACY |= {"recall": "recall, any score", "tracked_recall": "in tracks"}
_STANDARD = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "precision": "precision", "recall": "recall"}


def score_tables(domains: Mapping[str, Any], tracked: bool) -> str:
    accuracy = [["domain, size", "labels", *_ACCURACY.values()]]
    events = [["domain", "tracks found", "false events", "a camera-hour", "first alert, s"]]
    for name, scores in domains.items():
        for title, row in {name: scores, **{f"  {size} px": row for size, row in scores["sizes"].items()}}.items():
            accuracy.append([title, f"{row['labels']:,}", *(figure(row[key]) for key in _ACCURACY)])
        rates = figure(scores["false_events_per_camera_hour"], 1), figure(scores["time_to_first_alert_s"], 2)
        events.append([name, f"{scores['tracks_found']} of {scores['tracks']}", f"{scores['false_events']}", *rates])
    filmed = any(scores["camera_hours"] for scores in domains.values())
    standard = [_standard(name, scores) for name, scores in domains.items() if scores["standard"]]
    return "\n\n".join(map(_aligned, [accuracy, *[events] * (filmed and tracked), *standard]))


def _standard(name: str, scores: Mapping[str, Any]) -> list[list[str]]:
    overall = scores["standard"] | {"labels": scores["labels"]}
    rows = {name: overall, **{f"  {title}": row for title, row in overall["classes"].items()}}
    return [
        [f"by overlap, {'oriented' if overall['oriented'] else 'upright'}", "labels", *_STANDARD.values()],
        *([title, f"{row['labels']:,}", *(figure(row.get(key)) for key in _STANDARD)] for title, row in rows.items()),
    ]


def _aligned(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=False)]) for row in rows)
