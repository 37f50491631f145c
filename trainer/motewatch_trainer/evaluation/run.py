"""A whole evaluation: labels and a model or its results in, scores and a report out."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import cv2
from pydantic import BaseModel, Field, model_validator

from motewatch_edge.detection.model import Model
from motewatch_trainer.datasets.clips import Clip, check_in_pixels
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.datasets.splits import for_scoring
from motewatch_trainer.errors import DataError
from motewatch_trainer.evaluation.report import write_report
from motewatch_trainer.evaluation.results import Results
from motewatch_trainer.evaluation.running import View, takes_of, watch
from motewatch_trainer.evaluation.scores import FORMAT_VERSION, aerial_scores, domain_scores, in_classes
from motewatch_trainer.metrics.pool import Findings, by_domain


class EvalSettings(BaseModel, frozen=True, extra="forbid"):
    data: Path
    model: Path | None = None
    """With neither this nor `results`, the shipped model is scored."""
    results: Path | None = None
    raw: bool = False
    """Scores the network's own detections, without the tracker."""
    data_format: str | None = None
    split: str | None = None
    report: Path | None = None
    device: str = "cpu"
    threads: int = Field(min(cv2.getNumberOfCPUs(), 8), ge=1, le=256)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.model and self.results:
            raise ValueError("give --model or --results, not both")
        if self.raw and self.results:
            raise ValueError("--raw needs a model: saved results have been through the tracker")
        return self


def evaluate(settings: EvalSettings, progress: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    """The scores, as `motewatch eval --json` prints them. The report is written if the settings name one."""
    dataset = open_dataset(settings.data, settings.data_format)
    split, clips = for_scoring(dataset, settings.split)
    if not (clips := [clip for clip in clips if clip.known.size]):
        raise DataError(f"{settings.data}: no frame is labelled.")
    check_in_pixels(clips)
    if settings.results:
        model, results = None, Results(settings.results)
        findings, classes = [results.read(clip) for clip in clips], tuple(results.classes)
    else:
        model = Model(settings.model, max(settings.threads // len(clips), 1), settings.device)
        findings, classes = _detect(model, clips, settings, progress), model.metadata.classes
    classed = in_classes(findings, classes, dataset.classes)
    pools, lookahead_s = by_domain(clips, classed or findings), model and model.metadata.stack.lookahead_s
    scores = {
        "format_version": FORMAT_VERSION,
        "data": str(settings.data),
        "split": split,
        "model": model and model.id,
        "results": settings.results and str(settings.results),
        "raw": settings.raw,
        "by_class": bool(classed),
        "lookahead_s": lookahead_s,
        "domains": {
            name: domain_scores(pool, bool(classed), lookahead_s or 0)
            | {"standard": aerial_scores(pool, dataset.classes if classed else None)}
            for name, pool in pools.items()
        },
    }
    if settings.report:
        write_report(settings.report, scores, pools)
    return scores


def _detect(
    model: Model, clips: list[Clip], settings: EvalSettings, progress: Callable[[float], None]
) -> list[Findings]:
    for clip in clips:
        clip.check_media()
    cv2.setNumThreads(0)
    findings, done, total = [], 0, sum(len(clip.known) for clip in clips)
    workers, view = ThreadPoolExecutor(settings.threads), View(model.metadata.threshold, raw=settings.raw)
    try:
        watched = workers.map(lambda clip: watch(model, takes_of(clip), [view]), clips)
        for clip, (found,) in zip(clips, watched, strict=True):
            findings.append(found)
            progress((done := done + len(clip.known)) / total)
    finally:
        workers.shutdown(wait=False, cancel_futures=True)
    return findings
