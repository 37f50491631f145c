"""From a path to a dataset."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from motewatch_trainer.datasets import checks
from motewatch_trainer.datasets.catalogue import CATALOGUE, Entry, read_catalogue
from motewatch_trainer.datasets.clips import Clip, Dataset
from motewatch_trainer.datasets.files import Files
from motewatch_trainer.datasets.formats import aot, coco, cvat, dota, motchallenge, reviewed, virat, visdrone, yolo
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.recognition import label_files
from motewatch_trainer.datasets.reviews import INDEX, holds_reviews
from motewatch_trainer.errors import DataError

log = logging.getLogger(__name__)

READERS: dict[str, Callable[[Path, Reading], Iterable[Clip]]] = {
    "mot": motchallenge.read,
    "visdrone-det": visdrone.read_still,
    "visdrone-vid": visdrone.read_sequence,
    "dota": dota.read,
    "virat": virat.read,
    "cvat": cvat.read,
    "aot": aot.read,
    "yolo": yolo.read,
    "coco": coco.read,
}

_ALIASES = {"clips": "mot", "yolo-obb": "yolo"}
_DESCRIPTIONS = re.compile(r"clips\.csv|seqinfo\.ini|.*\.ya?ml")
# What the public sets, and the tools that cut and augment them, put in a name after the scene's own.
_SCENE = re.compile(r"(virat_s_\d{4}|uav\d{7}|mot\d\d-\d\d|\d{7}(?=_\d{5}_d_)|.+?(?=__\d|\.rf\.)).*")


def open_dataset(path: Path, format_name: str | None = None) -> Dataset:
    """A dataset that can be relied on: the first error in it raises."""
    dataset = read_dataset(path, format_name)
    if dataset.formats == ["reviews"]:
        raise DataError(f"{path}: reviewed events are crops of stacks, which can only be checked and trained on.")
    dataset.problems.settle()
    if notes := dataset.problems.counts["note"]:
        log.info("%s: `motewatch data check` has %d notes on it.", path, notes)
    return dataset


def read_dataset(path: Path, format_name: str | None = None) -> Dataset:
    """All that can be read, with the problems of the rest. `path` is a folder or one label file."""
    forced = format_name and _ALIASES.get(format_name.lower(), format_name.lower())
    if forced and forced not in READERS:
        raise DataError(f"there is no format {format_name!r}. Choose from: {', '.join([*READERS, *_ALIASES])}.")
    if not path.exists():
        raise DataError(f"{path}: no such file or folder.")
    if holds_reviews(folder := path.parent if path.name == INDEX else path):
        return reviewed.read(folder)
    described = path.is_file() and _DESCRIPTIONS.fullmatch(path.name.casefold())
    reading = Reading(Files(path.parent if described else path))
    problems, clips = reading.problems, list[Clip]()
    sources = dict(label_files(reading.files, forced, problems))
    formats = [name for name in dict.fromkeys(sources.values()) if name]
    if not formats:
        raise DataError(f"{path}: found no labels in a known format. Name one with --format: {', '.join(READERS)}.")
    for source, name in sources.items():
        with problems.catching(source):
            if name:
                clips += READERS[name](source, reading)
            else:
                problems.add("note", source, None, "not read: it does not seem to hold labels.")
    if "yolo" in formats:
        clips += yolo.backgrounds([source for source, name in sources.items() if name == "yolo"], clips, reading)
    clips = _completed(clips, reading)
    checks.note_gaps(path, clips, reading.files.media, problems)
    return Dataset(path, clips, reading.classes or ["object"], formats, problems)


def _completed(drafts: list[Clip], reading: Reading) -> list[Clip]:
    problems, files, clips = reading.problems, reading.files, []
    catalogues: dict[Path, dict[str, Entry]] = {}
    listed = [path for path in files.inside if path.name.casefold() == CATALOGUE]
    for path in listed or filter(None, [files.beside(files.root, CATALOGUE)]):
        with problems.catching(path):
            catalogues[path.parent] = read_catalogue(path, problems)
    unused = {(folder, name) for folder, entries in catalogues.items() for name in entries} if listed else set()
    sites = _sites(drafts, files.root)
    for clip in drafts:
        name = clip.name.casefold()
        folder = next((folder for folder in clip.source.parents if folder in catalogues), None)
        entry = catalogues[folder].get(name) if folder else None
        if folder and not entry:
            problems.add("note", clip.source, None, f"{clip.name!r} is left out, since {CATALOGUE} does not list it.")
            continue
        unused.discard((folder, name))
        with problems.catching(clip.media or clip.source):
            stated, split = clip.length, files.split(clip.source) or clip.split
            length = clip.length or (entry.length if entry else 0)
            clip = checks.measured(replace(clip, site=sites[clip], split=split, length=length))
            if stated > clip.length + 1:
                complaint = f"the labels are for {stated} frames, but {clip.media} has {clip.length}."
                problems.add(
                    "warning", clip.source, None, f"{complaint} Check that it is the same cut, at the same rate."
                )
            clips.append(checks.checked(entry.applied(clip) if entry else clip, problems))
    failed = {problem.file.stem.casefold() for problem in problems.listed if problem.level == "error"}
    for entry in sorted((catalogues[folder][name] for folder, name in unused if name not in failed), key=str):
        problems.add("error", entry.path, entry.line, f"clip {entry.name!r} has no labels, such as {entry.name}.txt.")
    for media, count in Counter(clip.media for clip in clips).items():
        if media and count > 1:
            sources = " and ".join(str(clip.source) for clip in clips if clip.media == media)
            problems.add("error", media, None, f"it has labels in {sources}. Keep one, or name that file alone.")
            break
    return clips


def _sites(clips: list[Clip], root: Path) -> dict[Clip, str]:
    """By its name, unless other folders use the same names, as in cam1/0001.jpg: then the folder is the view."""
    folders = {clip: (clip.media or clip.source).parent for clip in clips}
    uses = Counter(name for name, _ in {(clip.name.casefold(), folder) for clip, folder in folders.items()})
    numbered = {folder for clip, folder in folders.items() if uses[clip.name.casefold()] > 1}
    sites = {}
    for clip, folder in folders.items():
        name = clip.name.casefold()
        if scene := _SCENE.fullmatch(name):
            name = scene[1]
        elif folder in numbered:
            name = Path(os.path.relpath(folder, root), "" if clip.still else name).as_posix().casefold()
        sites[clip] = name
    return sites
