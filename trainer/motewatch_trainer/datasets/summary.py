"""What a dataset holds, in numbers."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np

from motewatch_edge.arrays import Floats, Ints
from motewatch_trainer.datasets.clips import Dataset
from motewatch_trainer.datasets.labels import Labels

SIZE_EDGES_PX = (0, 4, 8, 16, 32, 96)
SIZE_NAMES = (*(f"{low}-{high}" for low, high in pairwise(SIZE_EDGES_PX)), f"{SIZE_EDGES_PX[-1]}+")


def size_band(size_wh: Floats) -> Ints:
    """Indexes SIZE_NAMES. A box's size is the side of a square of its area."""
    band: Ints = np.digitize(size_wh.prod(axis=1).round(6), np.square(SIZE_EDGES_PX[1:]))
    return band


def summarise(dataset: Dataset) -> dict[str, Any]:
    clips, problems = dataset.clips, dataset.problems
    labels = Labels.joined([clip.timeline.labels for clip in clips])
    sized = Labels.joined([clip.timeline.labels for clip in clips if clip.in_pixels])
    sizes = np.bincount(size_band(sized.size_wh[~sized.regions]), minlength=len(SIZE_NAMES))
    labelled = sum(len(clip.known) for clip in clips)
    return {
        "path": str(dataset.path),
        "format": ", ".join(dataset.formats),
        "clips": sum(not clip.still for clip in clips),
        "stills": sum(clip.still for clip in clips),
        "without_pictures": sum(clip.media is None for clip in clips),
        "frames": {
            "labelled": labelled,
            "empty": sum(int((~np.isin(clip.known, clip.timeline.frames)).sum()) for clip in clips),
            "unlabelled": sum(clip.length for clip in clips) - labelled,
        },
        "boxes": len(labels),
        "ignored": int((~labels.counted).sum()),
        "regions": int(labels.regions.sum()),
        "oriented": sum(len(clip.timeline.labels) for clip in clips if clip.timeline.labels.corners is not None),
        "tracks": len(
            {
                (clip.site if clip.still else clip, n)
                for clip in clips
                for n in np.unique(clip.timeline.labels.track_id)
                if n >= 0
            }
        ),
        "classes": {
            dataset.classes[at]: count for at, count in enumerate(np.bincount(labels.class_id).tolist()) if count
        },
        "sizes_px": dict(zip(SIZE_NAMES, sizes.tolist(), strict=True)),
        "domains": dict(Counter(clip.domain for clip in clips)),
        "splits": dict(Counter(clip.split for clip in clips if clip.split)),
        "sites": len({clip.site for clip in clips}),
        "errors": problems.counts["error"],
        "warnings": problems.counts["warning"],
        "notes": problems.counts["note"],
        "problems": [p._asdict() | {"file": str(p.file)} for p in problems.listed if p.level != "note"],
        "remarks": [p._asdict() | {"file": str(p.file)} for p in problems.listed if p.level == "note"],
    }
