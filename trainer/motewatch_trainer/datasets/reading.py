"""What every reader of a format works with."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Floats, Ints, Mask
from motewatch_edge.detection.geometry import bounds
from motewatch_edge.video.frame import MAX_PIXELS
from motewatch_edge.video.headers import declared_size
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.files import Files
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.problems import Problems, UnreadableError
from motewatch_trainer.datasets.tables import read_text
from motewatch_trainer.datasets.timeline import Timeline

REGION_NAME = "doubtful"

_REGION_NAMES = {REGION_NAME, "dontcare", "ignore", "ignored", "ignoredregion", "ignoredregions"}


def is_region(name: str) -> bool:
    return "".join(filter(str.isalpha, name.casefold())) in _REGION_NAMES


class Reading:
    def __init__(self, files: Files) -> None:
        self.files, self.problems = files, Problems()
        self.classes: list[str] = []
        self._class_ids: dict[str, int] = {}
        self._lists: dict[Path, list[str]] = {}

    def class_ids(self, names: list[str]) -> Ints:
        """Numbered as they are first met. Names that differ only in letter case are one class."""
        for name in dict.fromkeys(names):
            if self._class_ids.setdefault(name.casefold(), len(self.classes)) == len(self.classes):
                self.classes.append(name)
        return np.array([self._class_ids[name.casefold()] for name in names], int)

    def numbered(self, numbers: Floats, names: list[str], first: int = 0) -> Ints:
        """Class ids for a file that numbers `names` from `first`. A number past the last is a class too."""
        self.class_ids(names)
        used, inverse = np.unique(numbers.astype(int), return_inverse=True)
        named = [names[n - first] if 0 <= n - first < len(names) else f"class {n}" for n in used.tolist()]
        return self.class_ids(named)[inverse]

    def name_list(self, path: Path | None) -> list[str]:
        """A file with a class's name on each line."""
        if path and path not in self._lists:
            self._lists[path] = [name.strip() for name in read_text(path).splitlines() if name.strip()]
        return self._lists[path] if path else []

    def timeline(
        self,
        lines: Ints,
        boxes: Floats,
        class_id: Ints,
        ignored: Mask | bool = False,
        frames: Ints | None = None,
        track_id: Floats | None = None,
    ) -> Timeline:
        """`boxes` is (n, 4) for upright ones, or (n, 4, 2) for the corners of oriented ones."""
        regions = [at for at in set(class_id.tolist()) if is_region(self.classes[at])]
        kind = np.where(np.isin(class_id, regions), Kind.REGION, np.where(ignored, Kind.IGNORED, Kind.LOOSE))
        tracks = np.full(len(boxes), -1) if track_id is None else track_id.astype(int).clip(-1)
        labels = Labels(boxes, kind, tracks, class_id)
        labels = replace(labels, xyxy=bounds(boxes), corners=boxes) if boxes.ndim == 3 else labels
        return Timeline.of(np.zeros(len(boxes), int) if frames is None else frames, labels, lines)

    def still(self, name: str, source: Path, timeline: Timeline, size_wh: tuple[int, int] | None = None) -> Clip:
        """`name` is the picture's, with or without its suffix and folders."""
        media = self.files.picture(name, source)
        stem = media.stem if media else Path(name.replace("\\", "/")).name.removesuffix(".jpg").removesuffix(".png")
        return Clip(stem, source, timeline, media, still=True, size_wh=size_wh, length=1)


def picture_size(path: Path) -> tuple[int, int]:
    """From its header alone, and turned as its EXIF tag says."""
    size_wh = declared_size(path)
    if not size_wh or size_wh[0] * size_wh[1] > MAX_PIXELS:
        raise UnreadableError(path, None, f"not a picture of at most {MAX_PIXELS:,} pixels.")
    return size_wh
