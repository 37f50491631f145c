"""Results against planted objects."""

from collections.abc import Iterable, Sequence

from motewatch_edge.detection.judge import Result
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.metrics.centre import Tally


def tally(results: Iterable[Result], truth: Sequence[Labels]) -> Tally:
    """There must be one result for each frame."""
    total = Tally()
    for result, labels in zip(results, truth, strict=True):
        total.add(result.detections, labels)
    return total
