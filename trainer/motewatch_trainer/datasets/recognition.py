"""Which format a label file is in, from its name, its folder and its first rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from motewatch_trainer.datasets.catalogue import CATALOGUE
from motewatch_trainer.datasets.files import VIDEO_SUFFIXES, Files
from motewatch_trainer.datasets.problems import Level, Problems
from motewatch_trainer.datasets.tables import Row, rows_of_numbers, to_number

_SUFFIXES = {"cvat": {".xml"}, "coco": {".json"}, "aot": {".json"}}
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv"}
_NO_LABELS = re.compile(r"(classes|labels)\.txt|clips\.csv|.*\.(events|mapping)\.txt")
_SELDOM_LABELS = re.compile(r"(read_?me|licen[sc]e|notes?)\b.*|(train|val|valid|test|det)\.txt")
_BY_FOLDER = {"labeltxt": "dota", "gt": "mot", "labels": "yolo"}
_HEAD_BYTES = 2**15


def label_files(files: Files, forced: str | None, problems: Problems) -> Iterator[tuple[Path, str | None]]:
    """Each file that may hold labels, with its format if that can be told. The tables in a folder share one."""
    tables = defaultdict(list)
    for path in files.inside:
        suffix = path.suffix.lower()
        if files.inside == [path] and forced:
            yield path, forced
        elif suffix in (".xml", ".json"):
            yield path, forced if suffix in _SUFFIXES.get(forced or "", ()) else None if forced else _document(path)
        elif suffix in _TABLE_SUFFIXES and (files.inside == [path] or _may_hold_labels(path, files)):
            tables[path.parent].append(path)
    catalogued: set[Path] = set()
    for folder, paths in sorted(tables.items()):
        name = None if forced in _SUFFIXES else forced or _table(folder, paths, files, problems)
        # Below a catalogue that has its labels beside it, more of the same are results.
        if name == "mot" and catalogued.intersection(folder.parents) and not files.beside(folder, CATALOGUE):
            name = None
        elif name and files.beside(folder, CATALOGUE):
            catalogued.add(folder)
        yield from ((path, name) for path in paths)


def _may_hold_labels(path: Path, files: Files) -> bool:
    name = path.name.casefold()
    return not _NO_LABELS.fullmatch(name) and (not _SELDOM_LABELS.fullmatch(name) or bool(files.named(path.stem)))


def _head(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_BYTES).replace("\0", "")


def _document(path: Path) -> str | None:
    head = _head(path)
    if path.suffix.lower() == ".xml":
        return "cvat" if "<annotations" in head else None
    if re.search(r'"(samples|entities)"', head):
        return "aot"
    return "coco" if re.search(r'"(images|annotations?|categories|licenses)"', head) else None


def _table(folder: Path, paths: list[Path], files: Files, problems: Problems) -> str | None:
    if any(".viratdata.objects" in path.name.casefold() for path in paths):
        return "virat"
    heads = (rows_of_numbers(path, _head(path).split("\n")[:40]) for path in paths)
    votes = Counter(map(_row, islice((row for rows in heads for row in rows if not row.is_heading), 200)))
    voted = next((name for name, _ in votes.most_common() if name), None)
    by_place = next((_BY_FOLDER[part] for part in map(str.casefold, folder.parts[:-3:-1]) if part in _BY_FOLDER), None)
    if voted == "visdrone-vid" and by_place != "mot" and folder.name.casefold() != "annotations":
        voted, other = ("mot", voted) if files.beside(folder, CATALOGUE) else (voted, "mot")
        level: Level = "warning" if voted == "mot" else "note"  # As MOT, its classes and regions would be lost.
        problems.add(level, paths[0], None, f"read as {voted}, but {other} fits too. Say which with --format.")
    elif voted == "visdrone-vid" and by_place == "mot":
        voted = "mot"
    # Files with no rows at all, beside videos, are footage with nothing in it.
    filmed = any(media.suffix.lower() in VIDEO_SUFFIXES for path in paths for media in files.named(path.stem))
    return voted or by_place or ("mot" if filmed or files.beside(folder, CATALOGUE) else None)


def _row(row: Row) -> str | None:
    numbers = [number for number in map(to_number, row.cells) if number is not None]
    count = len(numbers)
    if count < len(row.cells):
        return "dota" if len(row.cells) > 8 and to_number(row.cells[8]) is None else None
    if count == 5 or (all(-0.1 < number < 1.1 for number in numbers[1:]) and any(number % 1 for number in numbers)):
        return "yolo"
    if count in (6, 7, 8, 10):
        score, category, *hidden = numbers[6 if count == 10 else 4 :]
        if score in (0, 1) and category in range(12) and set(hidden) <= {0, 1, 2}:
            return "visdrone-vid" if count == 10 else "visdrone-det"
    if count == 8 and numbers[6] > 1:
        return "virat"
    return "mot" if 6 <= count <= 10 else None
