"""The files of a dataset, and which picture or video belongs to which labels."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from motewatch_edge.video.pictures import SUFFIXES as PICTURE_SUFFIXES
from motewatch_trainer.datasets.problems import UnreadableError

VIDEO_SUFFIXES = {".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"}
VIDEO_SUFFIXES |= {".mpg", ".mts", ".mxf", ".ts", ".webm", ".wmv"}

_MEDIA_FOLDER = re.compile(r"(jpeg)?images|img1|sequences|videos(_original)?|(train|val|test)\d+", re.IGNORECASE)
_OUR_OWN = (".contact.jpg", ".enhanced.mp4", ".detections.mp4")  # Drawn on, and so never to be trained on.
_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


class Files:
    def __init__(self, path: Path) -> None:
        """A path that is only the labels, as a file or a folder, has its pictures looked for close by."""
        self.root = path if path.is_dir() else path.parent
        self.inside = list(_walk(path, set())) if path.is_dir() else [path]
        self.media = [file for file in self.inside if _is_media(file)]
        self._others: dict[Path, dict[str, Path]] = {}
        nearby = [] if self.media else list(filter(_is_media, self._nearby()))
        self.within_reach = self.media or (nearby if path.is_dir() else [])
        """The pictures and videos that a whole folder of labels is about."""
        self._pictures: dict[str, list[Path]] = defaultdict(list)
        self._recordings: dict[str, list[Path]] = defaultdict(list)
        folders: dict[Path, None] = {}
        for file in self.media or nearby:
            picture = file.suffix.lower() in PICTURE_SUFFIXES
            (self._pictures if picture else self._recordings)[file.stem.casefold()].append(file)
            if picture:
                folders[file.parent] = None
        for folder in folders:
            named = _absolute(folder).parent if folder.name.casefold() == "img1" else _absolute(folder)
            self._recordings[named.name.casefold()].append(folder)

    def named(self, stem: str) -> list[Path]:
        """Pictures and videos, wherever they lie."""
        found = (*self._pictures.get(stem.casefold(), ()), *self._recordings.get(stem.casefold(), ()))
        return [path for path in found if _is_media(path)]

    def picture(self, name: str, source: Path) -> Path | None:
        """`name` may have a suffix, and folders before it."""
        given = Path(name.replace("\\", "/"))
        stem = given.stem if given.suffix.lower() in PICTURE_SUFFIXES else given.name
        return self._nearest(self._pictures.get(stem.casefold(), []), source, given)

    def recording(self, name: str, source: Path) -> Path | None:
        """A video, or else a folder of pictures."""
        found = self._recordings.get(name.casefold(), [])
        return self._nearest([path for path in found if path.is_file()] or found, source, Path(name))

    def lone_video(self, folder: Path) -> Path | None:
        videos = [
            path
            for path in self.media
            if path.suffix.lower() in VIDEO_SUFFIXES and _absolute(path.parent) == _absolute(folder)
        ]
        return videos[0] if len(videos) == 1 else None

    def beside(self, folder: Path, name: str) -> Path | None:
        """A file in that folder, whatever its letter case."""
        if folder not in self._others:
            self._others[folder] = {file.name.casefold(): file for file in folder.iterdir() if not _is_media(file)}
        return self._others[folder].get(name)

    def split(self, path: Path) -> str:
        """What the folders below the dataset's own say, or the name of a file that holds a whole split."""
        parts = path.relative_to(self.root).parts if path.is_relative_to(self.root) else ()
        whole = path.suffix.lower() == ".json" and self.inside != [path]
        names = [found[1] for part in (parts if whole else parts[:-1]) if (found := _SPLIT.search(part.casefold()))]
        return names[0] if names else ""

    def _nearest(self, found: list[Path], source: Path, given: Path) -> Path | None:
        split = self.split(source)
        found = [path for path in found if not split or self.split(path) in ("", split)]
        if len(found) < 2:
            return next(iter(found), None)
        near = Counter(part.casefold() for part in (*_absolute(source).parts, *given.parts))
        shared = {path: (near & Counter(map(str.casefold, _absolute(path).parts))).total() for path in found}
        best, second, *_ = sorted(found, key=lambda path: -shared[path])
        if shared[best] == shared[second]:
            raise UnreadableError(source, None, f"both {best} and {second} fit these labels. Move one away.")
        return best

    def _nearby(self) -> Iterator[Path]:
        here = _absolute(self.root)
        yield from here.iterdir()
        for folder in (here, *here.parents[:2]):
            # From labels/train, only images/train will do.
            below = here.name if folder == here.parent.parent else ""
            for entry in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else ():
                if _MEDIA_FOLDER.fullmatch(entry.name) and (entry / below).is_dir():
                    yield from _walk(entry / below, set())
                elif here.name.casefold() == "gt" and folder == here.parent:
                    yield entry


def _absolute(path: Path) -> Path:
    """Links are not followed: a linked folder is known by the link's name."""
    return Path(os.path.normpath(path.absolute()))


def _is_media(file: Path) -> bool:
    suffix = file.suffix.lower()
    return (suffix in PICTURE_SUFFIXES or suffix in VIDEO_SUFFIXES) and not file.name.lower().endswith(_OUR_OWN)


def _walk(root: Path, above: set[Path]) -> Iterator[Path]:
    real = root.resolve()
    if real in above:
        return
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        if not entry.name.startswith((".", "__MACOSX", "~$")):
            yield from _walk(root / entry.name, above | {real}) if entry.is_dir() else [root / entry.name]
