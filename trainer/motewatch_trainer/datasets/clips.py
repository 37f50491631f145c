"""A folder of labelled clips: clips.csv, and for each clip a video and a MOTChallenge file of the same name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import DEFAULT_FPS, Recording, open_recording
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.mot import read_mot
from motewatch_trainer.datasets.tables import Row, read_rows
from motewatch_trainer.errors import DataError

_NOTHING = Labels.from_rows()
_VIDEO_SUFFIXES = {".avi", ".h264", ".h265", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}


@dataclass(frozen=True)
class Clip:
    name: str
    recording: Recording
    labels: dict[int, Labels]
    domain: str
    site: str
    licence: str
    scored: range
    """The frame indices that count towards a score."""

    def labelled(self, index: int) -> Labels:
        return self.labels.get(index, _NOTHING)

    def play(self) -> Iterator[tuple[Frame, Labels]]:
        return ((frame, self.labelled(index)) for index, frame in enumerate(self.recording))


def read_clips(folder: Path, kind: Kind = Kind.LOOSE) -> list[Clip]:
    """A folder that holds the clips in a `train` subfolder is read from there."""
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder.")
    files = defaultdict(list)
    for path in sorted(folder.iterdir()):
        files[path.stem.casefold()].append(path)
    index = next((path for path in files["clips"] if path.suffix.lower() == ".csv"), None)
    if index is None:
        if (folder / "train").is_dir():
            return read_clips(folder / "train", kind)
        raise DataError(f"{folder}: there is no clips.csv. It lists the clips, one a row, under a column `clip`.")
    rows = read_rows(index)
    for at, header in enumerate(rows[:-1]):
        columns = [cell.casefold().replace(" ", "_") for cell in header.cells]
        if "clip" in columns:
            return [_clip(row, columns, files, kind) for row in rows[at + 1 :]]
    raise DataError(f"{index}: expected a header with a column `clip`, and a row for each clip.")


def _clip(row: Row, columns: list[str], files: dict[str, list[Path]], kind: Kind) -> Clip:
    if any(row.cells[len(columns) :]):
        raise row.error(f"{len(row.cells)} values under {len(columns)} columns. Quote any that hold the separator.")
    cells = {column: cell for column, cell in zip(columns, row.cells, strict=False) if cell}
    name = cells.get("clip", "")
    paths = files.get(name.casefold(), [])
    video = next((path for path in paths if path.suffix.lower() in _VIDEO_SUFFIXES or path.is_dir()), None)
    text = next((path for path in paths if path.suffix.lower() == ".txt"), None)
    if video is None or text is None:
        raise row.error(f"clip {name!r} needs a video, such as {name}.mp4, and labels, {name}.txt, beside this file.")

    def positive(column: str, default: float) -> float:
        value = row.number(cells[column], column) if column in cells else default
        if value <= 0:
            raise row.error(f"{column} is {value:g}, and should be above 0.")
        return value

    recording = open_recording(video, positive("fps", DEFAULT_FPS))
    scored = range(int(positive("first_scored", 1)) - 1, int(positive("last_scored", 2**31)))
    licence = cells.get("licence", cells.get("license", ""))
    return Clip(
        name,
        recording,
        read_mot(text, kind),
        cells.get("domain", "all").casefold(),
        cells.get("site", name).casefold(),
        licence,
        scored,
    )
