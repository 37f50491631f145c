"""Scores a model on sites that it has not seen, through the edge's own pipeline, and chooses its threshold."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.detection.model import Model
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.evaluation.running import View, takes_of, watch
from motewatch_trainer.metrics.pool import Findings, Pool, by_domain
from motewatch_trainer.metrics.standard import StandardScores, standard_scores
from motewatch_trainer.samples.episodes import Episodes

THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

_GENERATED, _MOST_EPISODES, _FRAMES_PER_EPISODE = "generated", 100, 80
_VALIDATION_STREAM = 2**62  # Past the last episode that training could reach.
_EXCERPT_FRAMES, _LEAST_FRAMES, _SCATTERED_EXCERPTS = 60, 30, 100
_REPORTED = ("oriented", "ap", "ap50", "ap75", "precision", "recall")

Watched = tuple[Clip, list[Findings]]


class InTraining(Model):
    """A PyTorch network in the place of an ONNX file, since exporting each checkpoint takes longer than scoring it."""

    def __init__(self, network: nn.Module, metadata: ModelMetadata) -> None:
        self.path, self.metadata, self._torch_network = Path(metadata.name), metadata, network

    def outputs(self, planes: Sequence[Image]) -> Sequence[Floats]:
        device = next(self._torch_network.parameters(), torch.empty(0)).device
        with torch.no_grad():
            given = self._torch_network(*(torch.tensor(plane, device=device)[None, None] for plane in planes))
        return [np.asarray(output.cpu()) for output in (given if isinstance(given, tuple) else [given])]


@dataclass(frozen=True)
class Validation:
    clips: Sequence[Clip]
    frames: int
    """About how many are scored. The same number always picks the same ones."""
    generated: bool
    """Whether generated scenes are scored too, as a domain of their own."""
    standard: bool = False
    """AP is the mean over the classes at an overlap of a half, as aerial benchmarks have it, not by the centre rule."""

    def scores(self, model: Model) -> dict[str, float]:
        """Average precision by domain."""
        pools = self.pools(model)
        return _ap50(_standard(pools)) if self.standard else _average_precision(pools)

    def pools(self, model: Model) -> dict[str, Pool]:
        """By domain, on frames from all over. One stretch of video is too much alike to rank by."""
        return _pools(list(self._watched(model, [View(model.metadata.threshold, raw=True)], scattered=True)))

    def outcome(self, model: Model, choose_threshold: bool = True) -> dict[str, Any]:
        """What a run reports of its model: `ap` by domain, `threshold`, and perhaps the `standard` scores by domain."""
        if not self.standard:
            ap, threshold = self.scores_and_threshold(model, THRESHOLDS if choose_threshold else ())
            return {"ap": ap, "threshold": threshold}
        scores, threshold = _standard(self.pools(model)), model.metadata.threshold
        if choose_threshold and (best := [some.threshold for some in scores.values() if some.threshold]):
            threshold = round(float(np.clip(np.mean(best), THRESHOLDS[0], THRESHOLDS[-1])), 2)
        shown = {domain: {name: getattr(some, name) for name in _REPORTED} for domain, some in scores.items()}
        return {"ap": _ap50(scores), "threshold": threshold, "standard": shown}

    def scores_and_threshold(
        self, model: Model, thresholds: Sequence[float] = THRESHOLDS
    ) -> tuple[dict[str, float], float]:
        """Of the thresholds at which an operator would be shown about the best F1, the nearest to the model's own."""
        usual = model.metadata.threshold
        watched = list(self._watched(model, [View(usual), *(View(threshold, conf=None) for threshold in thresholds)]))
        scores = _average_precision(_pools(watched))
        if not scores or not thresholds:
            return scores, usual
        f1, labels = [], 0
        # Real footage has the say where there is any. Each domain has as much, and answers for those with no objects.
        for domain in sorted(scores.keys() - {_GENERATED}) or [_GENERATED]:
            clips, findings = zip(
                *(w for w in watched if w[0].domain == domain or w[0].domain not in scores), strict=True
            )
            curves = [Pool(clips, shown).centre for shown in list(zip(*findings, strict=True))[1:]]
            f1.append([curve.f1() for curve in curves])
            labels += len(curves[0].hits)
        mean = np.mean(f1, axis=0)
        good = np.array(thresholds)[mean >= mean.max() * (1 - 0.5 / math.sqrt(labels))]
        return scores, float(good[np.abs(good - usual).argmin()]) if mean.any() else usual

    def _watched(self, model: Model, views: Sequence[View], scattered: bool = False) -> Iterator[Watched]:
        spec, domains = model.metadata.stack, defaultdict(list)
        lead_in_s = max(spec.memory_s or 0, 0.5 - min(spec.offsets_s))
        for clip in self.clips:
            domains[clip.domain].append(clip)
        for members in domains.values():
            frames = max(self.frames // len(domains), _LEAST_FRAMES)
            length = math.ceil(frames / _SCATTERED_EXCERPTS) if scattered else min(_EXCERPT_FRAMES, frames)
            for clip in _excerpts(members, frames, 1 if all(clip.still for clip in members) else length):
                only = set(clip.known.tolist()) if scattered else None
                yield clip, watch(model, takes_of(clip, lead_in_s), views, only)
        for index in range(min(max(self.frames // _FRAMES_PER_EPISODE, 2), _MOST_EPISODES) * self.generated):
            shots = Episodes([], [], 160).draw(np.random.default_rng([0, _VALIDATION_STREAM + index])).shots
            timeline = Timeline.of_frames([labels for _, labels in shots])
            take = (replace(frame, index=at) for at, (frame, _) in enumerate(shots))
            yield Clip("", Path(), timeline, length=len(shots), domain=_GENERATED), watch(model, [take], views)


def _pools(watched: Sequence[Watched]) -> dict[str, Pool]:
    """By the first view."""
    return by_domain([clip for clip, _ in watched], [findings[0] for _, findings in watched])


def _average_precision(pools: dict[str, Pool]) -> dict[str, float]:
    return {domain: pool.centre.average_precision() for domain, pool in pools.items() if pool.counted.any()}


def _standard(pools: dict[str, Pool]) -> dict[str, StandardScores]:
    return {domain: standard_scores(pool, by_class=True) for domain, pool in pools.items() if pool.counted.any()}


def _ap50(scores: dict[str, StandardScores]) -> dict[str, float]:
    return {domain: some.ap50 or 0.0 for domain, some in scores.items()}


def _excerpts(clips: Sequence[Clip], frames: int, length: int) -> list[Clip]:
    """Stretches from all through the clips that come to about so many frames. At least half are round an object."""
    each = [clip.known[(clip.known >= clip.scored.start) & (clip.known < clip.scored.stop)] for clip in clips]
    total = sum(map(len, each))
    if total <= frames:
        return list(clips)
    occupied = (np.isin(own, c.timeline.frames[c.timeline.labels.counted]) for c, own in zip(clips, each, strict=True))
    busy, count = np.flatnonzero(np.concatenate(list(occupied))), frames // length
    shares = (np.arange(count) + 0.5) / count
    middles = (shares * total).astype(int)
    if len(busy):
        middles[::2] = busy[(shares[::2] * len(busy)).astype(int)]
    picked = np.zeros(total, bool)
    picked[(middles[:, None] + np.arange(length) - length // 2).clip(0, total - 1)] = True
    masks = np.split(picked, np.cumsum(list(map(len, each)))[:-1])
    return [replace(clip, covered=own[mask]) for clip, own, mask in zip(clips, each, masks, strict=True) if mask.any()]
