"""The MoonNet paper's dataset, cut from a copy of DOTA: five classes of small things, in tiles or whole."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.geometry import outline, shared_area
from motewatch_edge.video.frame import MAX_PIXELS
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.files import Files
from motewatch_trainer.datasets.formats import dota
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.recognition import label_files
from motewatch_trainer.datasets.writing import Writing, drafted
from motewatch_trainer.errors import DataError

log = logging.getLogger(__name__)

SMALL_CLASSES = ("small-vehicle", "large-vehicle", "ship", "plane", "storage-tank")
LEAST_SHARE = 0.7
"""An object with less of its area in a tile is marked difficult there."""

_NOT_ORIENTED = re.compile(r"hbb|task2|^meta$")
_VERSION = re.compile(r"v(\d\.\d)")
_THREADS = 8


class Tiles(NamedTuple):
    side_px: int
    overlap_px: int


def build_subset(
    root: Path,
    out: Path,
    tiles: Tiles | None,
    classes: Sequence[str] = SMALL_CLASSES,
    copy: bool = False,
    report: Callable[[float], None] = lambda _: None,
) -> dict[str, Counter[str]]:
    """Writes it in DOTA's own format. Returns how many pictures, objects and difficult ones each split has."""
    if not root.is_dir():
        raise DataError(f"{root}: no such folder.")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with drafted(out) as draft, ThreadPoolExecutor(_THREADS) as threads:
        clips, names = _read(root, classes)
        writing = Writing(draft, names, copy)
        for done, clip in enumerate(clips, start=1):
            images, texts = (draft / clip.split / name for name in ("images", "labelTxt"))
            for folder in (images, texts):
                folder.mkdir(parents=True, exist_ok=True)
            for name, labels in _tiled(clip, tiles, images, threads) if tiles else [_whole(clip, images, writing)]:
                dota.write(texts / f"{name}.txt", labels, names)
                counted = int(labels.counted.sum())
                counts[clip.split].update(pictures=1, objects=counted, difficult=len(labels) - counted)
            report(done / len(clips))
    return counts


def _read(root: Path, classes: Sequence[str]) -> tuple[list[Clip], list[str]]:
    """Every picture, with only the labels of these classes; and the names that their ids refer to."""
    reading, clips = Reading(Files(root)), dict[str, Clip]()
    for source in _newest_labels(reading):
        with reading.problems.catching(source):
            (clip,) = dota.read(source, reading)
            if (first := clips.setdefault(clip.name.casefold(), clip)) is not clip:
                raise DataError(f"{first.source} labels the same picture. Move one away.")
    reading.problems.settle()
    if absent := [clip for clip in clips.values() if clip.media is None]:
        raise DataError(
            f"{absent[0].source}: found no picture for it, nor for {len(absent) - 1} more. "
            "DOTA's later versions need the pictures of v1.0 as well as their own."
        )
    names, wanted = list(map(_spelt, reading.classes)), set(map(_spelt, classes))
    if not wanted.intersection(names):
        raise DataError(f"{root}: no object is of the classes asked for. It has: {', '.join(names) or 'none'}.")
    if missing := sorted(wanted.difference(names)):
        log.warning("%s: no object is a %s.", root, " or a ".join(missing))
    ids = [at for at, name in enumerate(names) if name in wanted]
    return [
        replace(
            clip,
            timeline=clip.timeline.where(np.isin(clip.timeline.labels.class_id, ids) | clip.timeline.labels.regions),
            split=reading.files.split(clip.source),
        )
        for clip in clips.values()
    ], names


def _newest_labels(reading: Reading) -> list[Path]:
    """A download holds the labels of up to three versions, each also as upright boxes."""
    root, versions = reading.files.root, defaultdict(list)
    for path, name in label_files(reading.files, None, reading.problems):
        folders = [part.casefold() for part in path.relative_to(root).parts[:-1]]
        if name == "dota" and not any(map(_NOT_ORIENTED.search, folders)):
            versions[("1.0", *_VERSION.findall("/".join(folders)))[-1]].append(path)
    if not versions:
        raise DataError(f"{root}: found no oriented labels in DOTA's format. Unpack its labelTxt archives there.")
    if len(versions) > 1:
        log.info("Using the labels of DOTA v%s, the newest here.", max(versions))
    return versions[max(versions)]


def _spelt(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.casefold())


def _whole(clip: Clip, folder: Path, writing: Writing) -> tuple[str, Labels]:
    height, width = (picture := _decoded(clip)).shape[:2]
    if (factor := math.ceil(math.sqrt(width * height / MAX_PIXELS))) == 1:
        writing.media(clip, folder)
        return clip.name, clip.timeline.labels
    log.warning("%s is over %s pixels, and is shrunk to 1/%d.", clip.media, f"{MAX_PIXELS:,}", factor)
    size_wh = width // factor, height // factor
    _save(folder / f"{clip.name}.png", cv2.resize(picture, size_wh, interpolation=cv2.INTER_AREA))
    return clip.name, clip.timeline.labels.moved(np.zeros(2), np.divide(size_wh, (width, height)))


def _tiled(clip: Clip, tiles: Tiles, folder: Path, threads: ThreadPoolExecutor) -> Iterator[tuple[str, Labels]]:
    """Named as DOTA's own tools name them. The last of a row or column moves back, so that none needs padding."""
    picture, labels, side = _decoded(clip), clip.timeline.labels, tiles.side_px
    height, width = picture.shape[:2]

    def starts(length: int) -> list[int]:
        return [*range(0, length - side, side - tiles.overlap_px), max(length - side, 0)]

    def cut(corner: tuple[int, int]) -> tuple[str, Labels]:
        left, top = corner
        name, tile = f"{clip.name}__{side}__{left}___{top}", picture[top : top + side, left : left + side]
        _save(folder / f"{name}.png", tile)
        window = np.array([left, top, left + tile.shape[1], top + tile.shape[0]], float)
        return name, _within(labels, window, np.array([0.0, 0, width, height])).moved(-window[:2])

    return threads.map(cut, product(starts(width), starts(height)))


def _within(labels: Labels, window: Floats, picture: Floats) -> Labels:
    """What reaches past the picture's own edge is not held against an object."""
    inside, seen = shared_area(labels.outline, outline(np.stack([window, picture]))[:, None])
    return labels.ignoring(inside < LEAST_SHARE * seen)[inside > 0]


def _decoded(clip: Clip) -> Image:
    """Not by the usual reader, whose limit some of DOTA's pictures pass."""
    try:
        picture = cv2.imdecode(np.fromfile(clip.check_media(), np.uint8), cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        picture = None
    if picture is None:
        raise DataError(f"{clip.media}: not a picture of at most {2**30:,} pixels, or a truncated one.")
    return picture


def _save(path: Path, picture: Image) -> None:
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
