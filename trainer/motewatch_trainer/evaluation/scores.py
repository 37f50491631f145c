"""Every score of a set of findings, by domain and by size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from motewatch_edge.arrays import Floats
from motewatch_trainer.datasets.summary import SIZE_NAMES, size_band
from motewatch_trainer.metrics.coco import CocoScores, coco_scores
from motewatch_trainer.metrics.events import event_scores
from motewatch_trainer.metrics.pool import Findings, Pool
from motewatch_trainer.metrics.standard import standard_scores

FORMAT_VERSION = 1


def in_classes(findings: Sequence[Findings], found: Sequence[str], labelled: Sequence[str]) -> list[Findings] | None:
    """With the dataset's class ids. None unless the findings tell classes apart, by names that the dataset uses."""
    ids = {name.casefold(): at for at, name in enumerate(labelled)}
    if len(found) < 2 or not any(name.casefold() in ids for name in found):
        return None
    table = np.array([ids.get(name.casefold(), len(ids)) for name in found])
    return [Findings(f.frames, replace(f.detections, class_id=table[f.detections.class_id])) for f in findings]


def domain_scores(pool: Pool, by_class: bool, lookahead_s: float) -> dict[str, Any]:
    overall, *coco_by_size = coco_scores(pool, by_class)
    band = size_band(pool.truth.size_wh[pool.counted])

    def scores(which: Any, coco: CocoScores) -> dict[str, Any]:
        return {
            "labels": len(pool.centre.hits[which]),
            "ap": _mean(pool.centre.credit[which]),
            "lenient_ap": _mean(pool.lenient.credit[which]),
            **{f"coco_{name}": value for name, value in coco._asdict().items()},
            "recall": _mean(pool.centre.hits[which] > 0),
            "tracked_recall": _mean(pool.tracked.hits[which] > 0),
        }

    frames = len(pool.scored_pictures)
    return {
        "clips": len(pool.clips),
        "frames": frames,
        **scores(slice(None), overall),
        "false_per_frame": len(pool.centre.false) / frames if frames else None,
        "tracked_false_per_frame": len(pool.tracked.false) / frames if frames else None,
        **event_scores(pool, lookahead_s),
        "sizes": {name: scores(band == at, coco_by_size[at]) for at, name in enumerate(SIZE_NAMES) if at in band},
    }


def aerial_scores(pool: Pool, classes: Sequence[str] | None) -> dict[str, Any] | None:
    """Only for stills and for oriented labels. Without `classes`, a detection's class does not matter."""
    if pool.truth.corners is None and not all(clip.still for clip in pool.clips):
        return None
    scores = standard_scores(pool, bool(classes))
    by_name = {classes[at]: row._asdict() for at, row in scores.classes} if classes else {}
    return scores._asdict() | {"classes": by_name}


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
