"""A dataset in memory, whatever its format on disk. A still is a clip of one frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from motewatch_edge.arrays import Ints
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import DEFAULT_FPS, Recording, open_recording
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.problems import Problems
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.errors import DataError

MAX_FRAMES = 20_000_000  # A week at 30 a second.
EVERY_FRAME = range(MAX_FRAMES)


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    source: Path
    """The file that holds its labels."""
    timeline: Timeline
    media: Path | None = None
    """Its video, its folder of pictures or its picture, unless that is absent."""
    still: bool = False
    size_wh: tuple[int, int] | None = None
    fps: float = DEFAULT_FPS
    length: int = 0
    """In frames. A reader leaves it 0 unless the labels state it."""
    covered: range | Ints = EVERY_FRAME
    """The frames that somebody labelled, in order. One of them with no box is empty; of any other, nothing is known."""
    scored: range = EVERY_FRAME
    """Labelled frames outside this are trained on, but do not count towards a score."""
    domain: str = "all"
    site: str = ""
    """The camera view. Clips of one site are never on both sides of a split."""
    licence: str = ""
    split: str = ""
    """train, val or test, if the dataset's folders say so."""
    in_pixels: bool = True
    """Not so for YOLO labels whose picture is absent: their boxes are still shares of its size."""

    @cached_property
    def known(self) -> Ints:
        """The labelled frames that the clip really has."""
        if isinstance(self.covered, range):
            return np.arange(self.covered.start, min(self.covered.stop, self.length), self.covered.step)
        return self.covered[self.covered < self.length]

    @cached_property
    def recording(self) -> Recording:
        return open_recording(self.check_media(), self.fps)

    def check_media(self) -> Path:
        if self.media is None:
            kind = "picture" if self.still else "video or folder of pictures"
            raise DataError(f"{self.source}: found no {kind} for {self.name!r}. Put it beside the labels.")
        return self.media

    def labelled(self, index: int) -> Labels | None:
        """None for a frame that nobody labelled."""
        at = self.known.searchsorted(index)
        return self.timeline.at(index) if at < len(self.known) and self.known[at] == index else None

    def frames(self, indices: Sequence[int] | Ints) -> Iterator[tuple[int, Frame]]:
        """The frames at these rising indices. Long gaps are passed over by seeking."""
        for run in np.split(indices, np.flatnonzero(np.diff(indices) > 10 * self.fps) + 1) if len(indices) else ():
            wanted, step = set(run.tolist()), max(np.gcd.reduce(run - run[0]), 1)
            yield from (pair for pair in self.recording.sample(range(run[0], run[-1] + 1, step)) if pair[0] in wanted)


@dataclass(frozen=True, eq=False)
class Dataset:
    path: Path
    clips: Sequence[Clip]
    classes: Sequence[str] = ("object",)
    formats: Sequence[str] = ()
    problems: Problems = field(default_factory=Problems)


def check_in_pixels(clips: Sequence[Clip]) -> None:
    if unsized := next((clip for clip in clips if not clip.in_pixels), None):
        raise DataError(f"{unsized.source}: its boxes are shares of a picture that is absent. Put it in images/.")
