"""clips.csv: the site, domain and more of each clip or picture, for a dataset in any format."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Ints
from motewatch_trainer.datasets.clips import MAX_FRAMES, Clip
from motewatch_trainer.datasets.problems import Problems, UnreadableError
from motewatch_trainer.datasets.tables import SEPARATORS, read_text, split_rows, to_number

CATALOGUE = "clips.csv"
FORMAT_VERSION = 1

_SPAN = re.compile(r"(\d+)(?:\.\.(\d+))?")
_COLUMNS = {"clip", "domain", "site", "split", "licence", "frames", "fps", "labelled", "first_scored", "last_scored"}
_COLUMNS |= {"format_version", "width", "height", "source"}  # The last three only describe.
_SPELLINGS = {"labeled": "labelled", "license": "licence", "training": "train", "valid": "val", "validation": "val"}
_FORMULA = tuple("=+-@'")

csv.field_size_limit(2**30)  # A long clip's list of labelled frames is one cell.


@dataclass(frozen=True)
class Entry:
    path: Path
    line: int
    cells: dict[str, str]

    @property
    def name(self) -> str:
        return self.cells.get("clip", "")

    @property
    def length(self) -> int:
        """What it says of the clip's length, for when the pictures are absent; or 0."""
        return int(min(self._positive("frames", 1), MAX_FRAMES)) if "frames" in self.cells else 0

    def applied(self, clip: Clip) -> Clip:
        cells, covered = self.cells, clip.covered
        if (version := self._positive("format_version", 1)) > FORMAT_VERSION:
            raise self._error(f"format {version:g} is newer than this release. Upgrade motewatch.")
        scored = range(int(self._positive("first_scored", 1)) - 1, int(self._positive("last_scored", MAX_FRAMES)))
        if not scored:
            raise self._error("last_scored is before first_scored.")
        if clip.media is None and "last_scored" in cells and "frames" not in cells:
            clip = replace(clip, length=max(clip.length, min(scored.stop, MAX_FRAMES)))
        if "labelled" in cells:
            covered = self._spans(cells["labelled"])
        elif isinstance(covered, range) and ("first_scored" in cells or "last_scored" in cells):
            # Outside the scored frames, only a box shows that somebody looked.
            within = np.arange(max(scored.start, covered.start), min(scored.stop, covered.stop, clip.length))
            covered = np.union1d(within[(within - covered.start) % covered.step == 0], clip.timeline.frames)
        timed = clip.media is not None and clip.media.is_file() and not clip.still  # A video states its own rate.
        return replace(
            clip,
            fps=clip.fps if timed else self._positive("fps", clip.fps),
            covered=covered,
            scored=scored,
            domain=cells.get("domain", clip.domain).casefold(),
            site=cells.get("site", clip.site).casefold(),
            licence=cells.get("licence", ""),
            split=self._split() or clip.split,
        )

    def _split(self) -> str:
        given = self.cells.get("split", "").casefold()
        if (split := _SPELLINGS.get(given, given)) not in ("", "train", "val", "test"):
            raise self._error(f"split should be train, val or test, not {given[:40]!r}.")
        return split

    def _positive(self, column: str, default: float) -> float:
        value = to_number(self.cells[column]) if column in self.cells else default
        if value is None or value <= 0:
            raise self._error(f"{column} should be a number above 0, not {self.cells[column][:40]!r}.")
        return value

    def _spans(self, text: str) -> Ints:
        spans = [np.zeros(0, int)]
        for word in text.split() if text.casefold() != "none" else ():
            span = _SPAN.fullmatch(word)
            if not span or not 0 < int(span[1]) <= int(span[2] or span[1]) <= MAX_FRAMES:
                raise self._error(f"labelled should list frames from 1, as in 1..250 300 310, not {word[:40]!r}.")
            spans.append(np.arange(int(span[1]) - 1, int(span[2] or span[1])))
        return np.unique(np.concatenate(spans))

    def _error(self, message: str) -> UnreadableError:
        return UnreadableError(self.path, self.line, message)


def read_catalogue(path: Path, problems: Problems) -> dict[str, Entry]:
    """By each clip's name in lower case."""
    lines = read_text(path).split("\n")
    for separator in SEPARATORS:
        rows = split_rows(path, lines, separator)
        for header in rows:
            columns = [re.sub(r"[ -]", "_", cell.casefold()) for cell in header.cells]
            if "clip" not in columns:
                continue
            columns = [_SPELLINGS.get(column, column) for column in columns]
            if unread := [column for column in columns if column and column not in _COLUMNS]:
                problems.add("note", path, header.line, f"these columns are not read: {', '.join(unread)[:200]}.")
            entries: dict[str, Entry] = {}
            for line, cells in rows:
                cells = [cell.removeprefix("'") for cell in cells]
                entry = Entry(path, line, {name: cell for name, cell in zip(columns, cells, strict=False) if cell})
                if len(cells) > len(columns):
                    complaint = f"{len(cells)} values under {len(columns)} columns. Quote any that hold the separator."
                    problems.add("error", path, line, complaint)
                elif (first := entries.setdefault(entry.name.casefold(), entry)) is not entry:
                    problems.add("error", path, line, f"clip {entry.name!r} is listed already, on line {first.line}.")
            return entries
    raise UnreadableError(path, None, "expected a header with a column `clip`, and a row for each clip.")


def write_catalogue(path: Path, clips: Iterable[Clip]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        facts = ["frames", "fps", "labelled", "first_scored", "last_scored", "format_version"]
        table.writerow(["clip", "domain", "site", "licence", *facts])
        for clip in clips:
            # A spreadsheet would run a cell that starts like a formula.
            texts = [
                "'" * text.startswith(_FORMULA) + text for text in (clip.name, clip.domain, clip.site, clip.licence)
            ]
            runs = np.split(clip.known + 1, np.flatnonzero(np.diff(clip.known) > 1) + 1)
            labelled = " ".join(f"{run[0]}..{run[-1]}" if run[1:].size else f"{run[0]}" for run in runs if run.size)
            scored = clip.scored.start + 1, max(min(clip.scored.stop, clip.length), clip.scored.start + 1)
            table.writerow([*texts, clip.length, f"{clip.fps:.8g}", labelled or "none", *scored, FORMAT_VERSION])
