"""A run's datasets: what is trained on, with its weight, and what is set aside."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motewatch_edge.video.pictures import list_pictures
from motewatch_trainer.datasets.clips import Clip, Dataset
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.datasets.reviews import ReviewedEvent, hold_out, holds_reviews, read_reviews
from motewatch_trainer.datasets.splits import for_training
from motewatch_trainer.errors import DataError
from motewatch_trainer.training.settings import Source, TrainSettings

log = logging.getLogger(__name__)

_REVIEWED_SHARE = 0.4


@dataclass(frozen=True)
class Part:
    """One dataset's training side. It has clips or reviews."""

    weight: float
    clips: Sequence[Clip] = ()
    reviews: Sequence[ReviewedEvent] = ()


@dataclass(frozen=True)
class Mix:
    parts: Sequence[Part] = ()
    validation: Sequence[Clip] = ()
    reviews_aside: Sequence[ReviewedEvent] = ()
    classes: tuple[str, ...] = ("object",)
    backdrops: Sequence[Path] = ()
    oriented: bool = False
    """Every label has corners. Otherwise none has."""

    @property
    def clips(self) -> list[Clip]:
        return [clip for part in self.parts for clip in part.clips]

    @property
    def reviews(self) -> list[ReviewedEvent]:
        return [event for part in self.parts for event in part.reviews]

    def reviewed_rows(self, batch: int) -> int:
        """How many of the first rows of one of mote's batches are reviewed crops."""
        reviewed, labelled = (sum(p.weight for p in self.parts if bool(p.reviews) is kind) for kind in (True, False))
        share = reviewed / (reviewed + labelled) if labelled else _REVIEWED_SHARE
        return min(max(round(share * batch), 1), batch - 1) if reviewed else 0


def read_mix(settings: TrainSettings) -> Mix:
    parts, validation, reviews_aside = [], list[Clip](), list[ReviewedEvent]()
    datasets: list[tuple[Source, Dataset]] = []
    for source in settings.data:
        if holds_reviews(source.path):
            reviews, unseen = hold_out(read_reviews(source.path))
            parts.append(Part(source.weight or 1, reviews=reviews))
            reviews_aside += unseen
        else:
            datasets.append((source, open_dataset(source.path, source.format or settings.data_format)))
    if datasets:
        _check_names(settings, [clip for _, dataset in datasets for clip in dataset.clips if clip.split != "test"])
    unused, domains = _folded(settings.unused_sites), _folded(settings.domains)
    datasets = [(source, replace(d, clips=[c for c in d.clips if c.site not in unused])) for source, d in datasets]
    sides = [for_training(dataset, settings.validation_sites) for _, dataset in datasets]
    # A site that one dataset sets aside is not trained on from another.
    held = [{clip.site for clip in aside} - {clip.site for clip in training} for training, aside in sides]
    allowed, closed = _folded(settings.licences), set[str]().union(*held)
    classes = _classes([dataset for _, dataset in datasets]) if settings.keep_classes else ()
    oriented = _oriented(settings, [clip for _, dataset in datasets for clip in dataset.clips])
    for (source, dataset), (training, aside) in zip(datasets, sides, strict=True):
        training = [c for c in training if c.site not in closed and (not allowed or c.licence.casefold() in allowed)]
        training = [clip for clip in training if not domains or clip.domain.casefold() in domains]
        for clip in (*training, *aside):
            clip.check_media()
        if tests := [clip for clip in dataset.clips if clip.split == "test"]:
            log.info("%s: %d are left out as its test split, such as %s.", source.path, len(tests), tests[0].source)
        if training:
            parts.append(
                Part(source.weight or 1, _relabelled(training, dataset, classes, settings.exact_boxes, oriented))
            )
        elif not aside or len(datasets) == 1:
            raise DataError(f"{source.path}: no clip is left to train on. Check licences and validation_sites.")
        validation += _relabelled(aside, dataset, classes, settings.exact_boxes, oriented)
    backdrops = list_pictures(settings.backdrops) if settings.backdrops else []
    return Mix(parts, validation, reviews_aside, classes or ("object",), backdrops, oriented)


def _folded(names: Iterable[str]) -> set[str]:
    return set(map(str.casefold, names))


def _check_names(settings: TrainSettings, clips: Sequence[Clip]) -> None:
    for name, kind in (("validation_sites", "site"), ("unused_sites", "site"), ("domains", "domain")):
        known = _folded(getattr(clip, kind) for clip in clips)
        if unknown := ", ".join(sorted(_folded(getattr(settings, name) or ()) - known)):
            raise DataError(f"{name} names {unknown}, but the data's {kind}s are: {', '.join(sorted(known)[:50])}.")


def _oriented(settings: TrainSettings, clips: Sequence[Clip]) -> bool:
    """Upright labels among oriented ones would teach wrong angles, so `auto` needs all to be oriented."""
    kinds = {clip.timeline.labels.corners is not None for clip in clips if len(clip.timeline.labels)}
    if settings.boxes == "oriented" and True not in kinds:
        raise DataError("boxes is oriented, but the data has no oriented box. Choose upright or auto.")
    if settings.boxes == "auto" and len(kinds) > 1:
        log.warning("Only some of the labels are oriented, so all are trained on as upright boxes.")
    return settings.boxes == "oriented" or (settings.boxes == "auto" and kinds == {True})


def _classes(datasets: Sequence[Dataset]) -> tuple[str, ...]:
    """Those that have a box to be found. Names that differ only in letter case are one class."""
    names: dict[str, str] = {}
    for dataset in datasets:
        labels = Labels.joined([clip.timeline.labels for clip in dataset.clips])
        for at in np.unique(labels.class_id[labels.counted]).tolist():
            names.setdefault(dataset.classes[at].casefold(), dataset.classes[at])
    return tuple(names.values())


def _relabelled(
    clips: Sequence[Clip], dataset: Dataset, classes: Sequence[str], exact: bool, oriented: bool
) -> list[Clip]:
    ids = {name.casefold(): at for at, name in enumerate(classes)}
    table, relabelled = np.array([ids.get(name.casefold(), 0) for name in dataset.classes]), []
    for clip in clips:
        labels = clip.timeline.labels
        kind = np.where(labels.counted & exact, Kind.EXACT, labels.kind)
        labels = replace(
            labels, kind=kind, class_id=table[labels.class_id], corners=labels.outline if oriented else None
        )
        relabelled.append(replace(clip, timeline=replace(clip.timeline, labels=labels)))
    return relabelled
