"""YOLO: a file for each picture, with a class and a centre box or four corners, as shares of the picture's size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import yaml

from motewatch_edge.video.pictures import SUFFIXES
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.files import Files
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.problems import UnreadableError
from motewatch_trainer.datasets.reading import Reading, picture_size
from motewatch_trainer.datasets.tables import read_table, read_text
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.datasets.writing import Writing
from motewatch_trainer.errors import DataError

_COLUMNS = ("class", "x", "y", "width", "height", "x3", "y3", "x4", "y4", "score")
_OVERSHOOT = 0.0101


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    problems = reading.problems
    table = read_table(path, _COLUMNS, 5, problems)
    count = np.isfinite(table.values).sum(axis=1)
    odd = ~np.isin(count, (5, 6, 9, 10)) | (table.values[:, 0] < 0) | (table.values[:, 0] % 1 != 0)
    complaint = "expected a whole class number, then a centre and a size, or four corners. Outlines are not read."
    problems.flag("error", path, table.lines, odd, lambda _: complaint)
    shares = np.where(count[:, None] < 9, table.values[:, [1, 2, 3, 4] * 2], table.values[:, 1:9])
    beyond = ~odd & (np.abs(shares - 0.5) > 0.5 + np.where(count < 9, _OVERSHOOT, 1)[:, None]).any(axis=1)
    problems.flag("error", path, table.lines, beyond, lambda _: "positions and sizes must be shares, from 0 to 1.")
    good = ~odd & ~beyond
    table, shares, oriented = table.where(good), shares[good], count[good] >= 9
    boxes = np.hstack([shares[:, :2] - shares[:, 2:4] / 2, shares[:, :2] + shares[:, 2:4] / 2])
    if oriented.any():
        upright = replace(Labels.from_rows(), xyxy=boxes).outline
        boxes = np.where(oriented[:, None, None], shares.reshape(-1, 4, 2), upright)
    class_id = reading.numbered(table.values[:, 0], _names(path.parent, reading))
    clip = reading.still(path.stem, path, reading.timeline(table.lines, boxes, class_id))
    clip = replace(clip, split=_listed_splits(reading.files).get(clip.name.casefold(), ""))
    if clip.media is None:
        yield replace(clip, in_pixels=False)
    else:
        labels = clip.timeline.labels.moved(np.zeros(2), np.array(picture_size(clip.media)))
        yield replace(clip, timeline=replace(clip.timeline, labels=labels))


def backgrounds(sources: list[Path], clips: list[Clip], reading: Reading) -> list[Clip]:
    """A picture without a label file is empty, if it lies among pictures that have one."""
    files, labels, used = reading.files, set(sources), {clip.media for clip in clips}
    folders = {clip.media.parent: clip.source.parent for clip in clips if clip.media and clip.source in labels}
    named = {(source.parent, source.stem.casefold()) for source in sources}
    found = [
        Clip(path.stem, folders[path.parent] / f"{path.stem}.txt", Timeline.of_frames(), path, still=True, length=1)
        for path in files.within_reach
        if path.suffix.lower() in SUFFIXES and path.parent in folders and path not in used
        if (folders[path.parent], path.stem.casefold()) not in named
    ]
    if found:
        note = f"pictures without a label file: {len(found)}, such as this one's. In YOLO's format they are empty."
        reading.problems.add("note", found[0].source, None, note)
    return [replace(clip, split=_listed_splits(files).get(clip.name.casefold(), "")) for clip in found]


@lru_cache(maxsize=1)
def _names(folder: Path, reading: Reading) -> list[str]:
    """From the nearest list of classes. Nothing else in a dataset's YAML is used: its `download` key is a program."""
    for above in (folder, *folder.absolute().parents[:2]):
        for path in sorted(above.glob("*.y*ml")):
            try:
                content = yaml.load(read_text(path), yaml.BaseLoader)
            except (yaml.YAMLError, RecursionError) as error:
                mark = getattr(error, "problem_mark", None)
                raise UnreadableError(path, mark and mark.line + 1, "not valid YAML.") from None
            names = content.get("names") if isinstance(content, dict) else None
            if isinstance(names, dict):
                names = [names.get(str(number), f"class {number}") for number in range(len(names))]
            if isinstance(names, list):
                return list(map(str, names))
        if listed := reading.files.beside(above, "classes.txt") or reading.files.beside(above, "obj.names"):
            return reading.name_list(listed)
    return []


@lru_cache(maxsize=1)
def _listed_splits(files: Files) -> dict[str, str]:
    """Some datasets keep their pictures together, and list each split in a file."""
    names = {"train.txt": "train", "val.txt": "val", "valid.txt": "val", "test.txt": "test"}
    lists = ((split, files.beside(files.root, name)) for name, split in names.items())
    lines = ((split, line) for split, path in lists if path for line in read_text(path).splitlines())
    return {Path(line.strip().replace("\\", "/")).stem.casefold(): split for split, line in lines}


def write(clips: list[Clip], folder: Path, writing: Writing, oriented: bool = False) -> list[Clip]:
    """The format cannot say that something is ignored, so that is painted black rather than taught as background."""
    (folder / "labels").mkdir()
    stills = []
    for still in writing.stills(clips, folder / "images", hide_ignored=True):
        if still.in_pixels and not still.size_wh:
            raise DataError(f"{still.source}: YOLO labels need the picture's size, and {still.name!r} has no picture.")
        labels = still.timeline.labels
        labels = labels[labels.counted].moved(np.zeros(2), 1 / np.array(still.size_wh or 1))
        labels = replace(labels, xyxy=labels.xyxy.clip(0, 1))
        shape = [labels.outline.reshape(-1, 8)] if oriented else [labels.centre_xy, labels.size_wh]
        np.savetxt(folder / "labels" / f"{still.name}.txt", np.column_stack([labels.class_id, *shape]), "%.8g")
        stills.append(still)
    splits = {path.parent.name: f"{path.parent.name}/images" for path in sorted(writing.root.glob("*/images"))}
    description = (splits or {"train": "images"}) | {"names": dict(enumerate(writing.classes))}
    (writing.root / "data.yaml").write_text(yaml.safe_dump(description, allow_unicode=True), encoding="utf-8")
    return stills
