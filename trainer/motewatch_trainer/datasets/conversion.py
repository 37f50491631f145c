"""Writes a dataset in another format."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from motewatch_trainer.datasets.catalogue import CATALOGUE, write_catalogue
from motewatch_trainer.datasets.clips import Clip, Dataset, check_in_pixels
from motewatch_trainer.datasets.formats import coco, cvat_writer, motchallenge, yolo
from motewatch_trainer.datasets.writing import Writing, drafted

log = logging.getLogger(__name__)

WRITERS: dict[str, Callable[[list[Clip], Path, Writing], list[Clip]]] = {
    "mot": motchallenge.write_sequences,
    "clips": motchallenge.write_flat,
    "coco": coco.write,
    "yolo": yolo.write,
    "yolo-obb": partial(yolo.write, oriented=True),
    "cvat": cvat_writer.write,
}
"""Each returns the clips as it wrote them."""

_RESERVED = {"labels", "classes", "annotations", "gt", "train", "val", "test", "det", "clips"}


def convert(
    dataset: Dataset,
    target: str,
    out: Path,
    every: int = 1,
    copy: bool = False,
    report: Callable[[float], None] = lambda _: None,
) -> None:
    """Each split gets a folder. `out` appears only when it is whole. `every` thins the labelled frames."""
    if not target.startswith("yolo"):
        check_in_pixels(dataset.clips)
    clips = [_thinned(clip, every) for clip in _distinctly_named(list(dataset.clips))]
    total, done = sum(len(clip.known) for clip in clips), 0

    def advance(frames: int) -> None:
        nonlocal done
        report((done := done + frames) / total)

    with drafted(out) as draft:
        _say_what_is_lost(clips, target)
        writing = Writing(draft, dataset.classes, copy, advance)
        splits = {clip.split for clip in clips}
        for split in sorted({split or "train" for split in splits} if any(splits) else {""}):
            (folder := writing.root / split).mkdir(parents=True)
            members = [clip for clip in clips if not split or (clip.split or "train") == split]
            write_catalogue(folder / CATALOGUE, WRITERS[target](members, folder, writing))


def _distinctly_named(clips: list[Clip]) -> list[Clip]:
    """Names come from users' files and become file names, all in one folder."""
    taken, named = Counter(_RESERVED), []
    for clip in clips:
        name = base = "".join("_" if mark in '/\\:*?"<>|' or mark < " " else mark for mark in clip.name).strip(". ")
        while not name or taken[name.casefold()]:
            taken[base.casefold()] += 1
            name = f"{base}-{taken[base.casefold()]}"
        taken[name.casefold()] += 1
        named.append(replace(clip, name=name))
    if changed := [(old, new) for old, new in zip(clips, named, strict=True) if old.name != new.name]:
        log.warning("%d clips are renamed, such as %r to %r.", len(changed), *(clip.name for clip in changed[0]))
    return named


def _thinned(clip: Clip, every: int) -> Clip:
    kept = clip.known[::every]
    return replace(clip, covered=kept, timeline=clip.timeline.where(np.isin(clip.timeline.frames, kept)))


def _say_what_is_lost(clips: list[Clip], target: str) -> None:
    labels = [clip.timeline.labels for clip in clips]
    if any(some.corners is not None for some in labels) and target not in ("coco", "yolo-obb"):
        how = "the smallest rectangle round its corners" if target == "cvat" else "its upright bounds"
        log.warning("Each oriented box is written as %s. coco and yolo-obb keep the corners.", how)
    if target.startswith("yolo") and (ignored := sum(int((~some.counted).sum()) for some in labels)):
        log.warning("YOLO's format cannot mark %d boxes as ignored, so they are painted black instead.", ignored)
    if target.startswith(("yolo", "coco")) and not all(clip.still for clip in clips):
        log.warning("Frames are written as separate pictures, from which no model can learn motion.")
    if target in ("mot", "clips", "cvat") and any(not c.still and len(c.known) < c.length for c in clips):
        log.warning("Some frames are unlabelled. %s says which, but other tools will take them as empty.", CATALOGUE)
