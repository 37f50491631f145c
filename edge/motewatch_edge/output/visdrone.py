"""Results as the VisDrone detection challenge takes them: a file for each picture."""

from collections.abc import Sequence

from motewatch_edge.detection.detections import Detections
from motewatch_edge.errors import ModelError

CLASSES = [
    *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle"),
    *("bus", "motor", "others"),
]
MAX_BOXES = 500
ENDING = ",-1,-1\n"
"""Where a label has its truncation and occlusion."""


def categories(classes: Sequence[str]) -> list[int]:
    if unknown := [name for name in classes if name.lower() not in CLASSES]:
        raise ModelError(
            f"the model's class {unknown[0]!r} is not one of VisDrone's: {', '.join(CLASSES[1:-1])}. "
            "Choose another --format."
        )
    return [CLASSES.index(name.lower()) for name in classes]


def lines(found: Detections, category_of: Sequence[int]) -> str:
    """`found` is in order of score."""
    return "".join(
        f"{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f},{score:.4f},{category_of[class_id]}{ENDING}"
        for (left, top, right, bottom), score, class_id, *_ in found[:MAX_BOXES]
    )
