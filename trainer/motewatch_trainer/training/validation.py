"""Scores an exported model through the edge's own pipeline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, tee

import numpy as np

from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.metrics.centre import Tally
from motewatch_trainer.samples.episodes import Episodes, Shot

_GENERATED_EPISODES = 100
_VALIDATION_STREAM = 2**62  # Past the last episode that training could reach.


def validate(model: Model, clips: Sequence[Clip], share: float = 1.0) -> dict[str, float]:
    """Average precision by domain, on `share` of each domain's clips and of some generated scenes."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for domain in sorted({clip.domain for clip in clips}):
        members = [clip for clip in clips if clip.domain == domain]
        for clip in members[:: round(1 / share)]:
            shots = islice(clip.play(), None if share * len(members) >= 1 else clip.scored.start + 60)
            _score(model, shots, clip.scored, tallies[domain])
    for index in range(max(round(share * _GENERATED_EPISODES), 2)):
        shots_of = Episodes([], [], 160).draw(np.random.default_rng([0, _VALIDATION_STREAM + index])).shots
        _score(model, shots_of, range(len(shots_of)), tallies["generated"])
    return {domain: tally.average_precision() for domain, tally in tallies.items() if tally.hits}


def _score(model: Model, shots: Iterable[Shot], scored: range, tally: Tally) -> None:
    for_frames, for_labels = tee(shots)
    results = Detector(model, conf=0.01).run(frame for frame, _ in for_frames)
    for result, (_, labels) in zip(results, for_labels, strict=True):
        if result.index in scored:
            tally.add(result.detections, labels)
