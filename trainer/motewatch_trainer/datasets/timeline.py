"""All the labels of one clip, in one table: ten hours of video have a million frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from motewatch_edge.arrays import Ints, Mask
from motewatch_trainer.datasets.labels import Labels


@dataclass(frozen=True, eq=False)
class Timeline(Mapping[int, Labels]):
    """Parallel arrays in order of frame. As a mapping, it holds the frames that have a box."""

    frames: Ints
    labels: Labels
    lines: Ints
    """Where each box stands in its file."""

    @classmethod
    def of(cls, frames: Ints, labels: Labels, lines: Ints) -> Self:
        order = np.argsort(frames, kind="stable")
        return cls(frames[order], labels[order], lines[order])

    @classmethod
    def of_frames(cls, each: Sequence[Labels] = ()) -> Self:
        """From the labels of each frame in turn, which come from no file."""
        frames = np.repeat(np.arange(len(each)), np.array(list(map(len, each)), int))
        return cls(frames, Labels.joined(each), np.zeros_like(frames))

    def at(self, index: int) -> Labels:
        first, end = self.frames.searchsorted([index, index + 1])
        return self.labels[first:end]

    def where(self, which: Mask) -> Self:
        return type(self)(self.frames[which], self.labels[which], self.lines[which])

    def __getitem__(self, index: int) -> Labels:
        if not len(labels := self.at(index)):
            raise KeyError(index)
        return labels

    def __iter__(self) -> Iterator[int]:
        return map(int, np.unique(self.frames))

    def __len__(self) -> int:
        return len(np.unique(self.frames))
