"""Results as DOTA's evaluation server takes them: a file for each class."""

import re

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.errors import ModelError


def file_names(metadata: ModelMetadata) -> list[str]:
    """Task 1 is for oriented boxes, and task 2 for upright ones."""
    names = [re.sub(r"[^\w-]+", "-", name)[:60] for name in metadata.classes]
    if len({name.casefold() for name in names}) < len(names):
        raise ModelError("two of the model's classes would share one of DOTA's files. Choose another --format.")
    return [f"Task{1 if metadata.output == 'oriented' else 2}_{name}.txt" for name in names]


def lines(picture: str, found: Detections) -> str:
    places = found.xyxy if found.corners is None else found.corners.reshape(-1, 8)
    return "".join(
        f"{picture} {score:.4f} {' '.join(f'{value:.2f}' for value in place)}\n"
        for score, place in zip(found.score.tolist(), places.tolist(), strict=True)
    )
