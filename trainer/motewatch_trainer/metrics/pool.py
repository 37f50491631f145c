"""The labels and detections of many clips, laid end to end so that they can be scored at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from motewatch_edge.arrays import Ints, Mask
from motewatch_edge.detection.detections import Detections
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.metrics.curve import Curve
from motewatch_trainer.metrics.matching import Matches, Pairs, match


@dataclass(frozen=True, eq=False)
class Findings:
    """All that was detected in one clip."""

    frames: Ints
    detections: Detections

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        frames = np.concatenate([np.zeros(0, int), *(part.frames for part in parts)])
        return cls(frames, Detections.joined([part.detections for part in parts]))


class Pool:
    """A picture's number is its frame's index, after all the frames of the clips before it."""

    def __init__(self, clips: Sequence[Clip], findings: Sequence[Findings]) -> None:
        """Detections in frames that nobody labelled are left out."""
        self.clips, lengths = clips, np.array([clip.length for clip in clips])
        self.starts: Ints = lengths.cumsum() - lengths
        known = self._pictures([clip.known for clip in clips])
        owner = self.clip_of(known)
        first, end = (np.array([getattr(clip.scored, side) for clip in clips])[owner] for side in ("start", "stop"))
        self.scored_pictures = known[(known - self.starts[owner] >= first) & (known - self.starts[owner] < end)]

        everything, sizes = Findings.joined(findings), [len(some.frames) for some in findings]
        pictures = self._pictures([some.frames for some in findings])
        kept = np.isin(pictures, known) & (everything.frames < np.repeat(lengths, sizes))
        self.found, self.found_pictures = everything.detections[kept], pictures[kept]
        self.judged: Mask = np.isin(self.found_pictures, self.scored_pictures)

        truth = Labels.joined([clip.timeline.labels for clip in clips])
        self.truth_pictures = self._pictures([clip.timeline.frames for clip in clips])
        hidden = np.zeros(len(truth), bool)
        if (regions := truth.regions).any():
            hidden[match(truth[regions], self.truth_pictures[regions], truth, self.truth_pictures).centre.found] = True
        self.truth = truth.ignoring(hidden | ~np.isin(self.truth_pictures, known))
        self.in_scored_frame: Mask = np.isin(self.truth_pictures, self.scored_pictures)
        self.counted: Mask = self.truth.counted & self.in_scored_frame

    @cached_property
    def matches(self) -> Matches:
        return match(self.truth, self.truth_pictures, self.found, self.found_pictures)

    @cached_property
    def centre(self) -> Curve:
        return self._curve(self.matches.centre)

    @cached_property
    def lenient(self) -> Curve:
        return self._curve(self.matches.lenient)

    @cached_property
    def tracked(self) -> Curve:
        """By the centre rule, of the detections in confirmed tracks: those that reach an operator."""
        confirmed, pairs = self.found.track_id >= 0, self.matches.centre
        return Curve.of(pairs.where(confirmed[pairs.found]), self.found.score, self.counted, self.judged & confirmed)

    @cached_property
    def on_a_label(self) -> Mask:
        """For each detection, by the centre rule. Ignored labels and regions are labels too."""
        return np.isin(np.arange(len(self.found)), self.matches.centre.found)

    def clip_of(self, pictures: Ints) -> Ints:
        return np.searchsorted(self.starts, pictures, side="right") - 1

    def _curve(self, pairs: Pairs) -> Curve:
        return Curve.of(pairs, self.found.score, self.counted, self.judged)

    def _pictures(self, frames: Sequence[Ints]) -> Ints:
        pictures: Ints = np.concatenate(frames) + np.repeat(self.starts, list(map(len, frames)))
        return pictures


def by_domain(clips: Sequence[Clip], findings: Sequence[Findings]) -> dict[str, Pool]:
    members = defaultdict(list)
    for at, clip in enumerate(clips):
        members[clip.domain].append(at)
    return {
        name: Pool([clips[at] for at in ats], [findings[at] for at in ats]) for name, ats in sorted(members.items())
    }
