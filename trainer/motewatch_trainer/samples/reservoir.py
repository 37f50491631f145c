"""Labelled stacks, decoded a few seconds at a time and held in bounded memory.

Reaching one frame of a video costs up to a whole group of pictures, and a stack needs a second of them. A run of
neighbouring stacks shares that cost, and its planes. Drawing at random from many runs undoes their likeness.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from motewatch_edge.detection.tiles import Tiling
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.files import VideoFile
from motewatch_trainer.augment.sample import Sample
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.errors import DataError

STACKS_PER_S = 10
RUN_S = 4.0

_LEAST_RUNS = 12
_LEAST_PICTURE_PX = 640
_TRIES = 20


class Reservoir:
    def __init__(
        self,
        clips: Sequence[Clip],
        spec: StackSpec,
        max_bytes: float,
        draws: float,
        head_start: float,
        size_px: int,
        tiling: Tiling | None = None,
    ) -> None:
        """Each stack is drawn `draws` times on average. `head_start` stacks are decoded before the first is.

        A frame that is larger than a training picture of `size_px` has more to show, and is drawn more in proportion.
        With `tiling`, stacks are scaled as it says.
        """
        self._clips, self._spec = clips, spec.model_copy(update={"size_multiple": 1})
        self._max_bytes, self._draws, self._owed = max_bytes, draws, max(head_start, 1)
        self._picture_px = max(size_px, _LEAST_PICTURE_PX) ** 2
        runs = np.array([_runs(clip) for clip in clips])
        self._cumulative, self._held = runs.cumsum() / runs.sum(), list[Sample]()
        self._owed = min(self._owed, sum(len(clip.known) for clip in clips))
        self._runs: deque[tuple[int, int]] = deque()
        self._bytes, self._tiling = 0, tiling
        self._stills, self._unseen = all(clip.still for clip in clips), list[int]()
        for clip in clips:  # Once, here, rather than in each worker.
            if not clip.still and isinstance(clip.recording, VideoFile):
                clip.recording.index  # noqa: B018

    def draw(self, rng: Generator) -> Sample:
        while self._owed > 0 and not self._complete:
            self._add(rng)
        sample = self._held[int(rng.random() * len(self._held))]
        self._owed += min(self._picture_px / sample.planes[0].size, 1) / self._draws
        return sample

    @property
    def _complete(self) -> bool:
        """It holds every still."""
        return self._stills and not self._unseen and len(self._held) == len(self._clips)

    def _add(self, rng: Generator) -> None:
        for _ in range(_TRIES):
            clip = self._clips[self._next(rng)]
            if run := self._run(rng, clip):
                break
        else:
            raise DataError(
                f"{clip.media}: its labelled frames cannot be decoded, nor those of others that were tried."
            )
        run = [sample.scaled(self._tiling) for sample in run] if self._tiling else run
        size = sum({id(plane): plane.nbytes for sample in run for plane in sample.planes}.values())
        self._held += run
        self._runs.append((len(run), size))
        self._bytes, self._owed = self._bytes + size, self._owed - len(run)
        while self._bytes > self._max_bytes and len(self._runs) > 1:
            count, size = self._runs.popleft()
            del self._held[:count]
            self._bytes, self._owed = self._bytes - size, min(self._owed, 0)

    def _next(self, rng: Generator) -> int:
        """Stills come in turn, so that if they all fit, each is decoded once."""
        if not self._stills:
            return min(int(self._cumulative.searchsorted(rng.random())), len(self._clips) - 1)
        self._unseen = self._unseen or rng.permutation(len(self._clips)).tolist()
        return self._unseen.pop()

    def _run(self, rng: Generator, clip: Clip) -> list[Sample]:
        known, step = clip.known, _step(clip)
        frame_bytes = math.prod(clip.size_wh or ()) * self._spec.planes_per_frame
        span = int(min(RUN_S * clip.fps, step * self._max_bytes / _LEAST_RUNS / frame_bytes))
        anchor = int(known[rng.integers(len(known))])
        first = min(max(anchor - int(rng.integers(span + 1)), known[0]), max(known[-1] - span, known[0]))
        wanted = known[known.searchsorted(first) : known.searchsorted(first + span, side="right")]
        wanted = wanted[(wanted - anchor) % step == 0].tolist()
        offsets_s = self._spec.offsets_s
        before, after = (step * math.ceil(reach_s * clip.fps / step) for reach_s in (-min(offsets_s), max(offsets_s)))
        indices = range(max(wanted[0] - before, anchor % step), wanted[-1] + after + 1, step)
        frames = (replace(frame, index=index) for index, frame in clip.recording.sample(indices))
        stacks = (stack for stack in Stacker(self._spec).run(frames) if not stack.frame.damaged)
        chosen = (stack for stack in stacks if stack.frame.index in wanted)
        return [Sample(tuple(stack.planes), clip.timeline.at(stack.frame.index or 0)) for stack in chosen]


def _step(clip: Clip) -> int:
    return 1 if clip.still else max(round(clip.fps / STACKS_PER_S), 1)


def _runs(clip: Clip) -> float:
    """How many runs it takes to show each of the clip's labelled frames once, so that all are shown equally often."""
    span = RUN_S * clip.fps
    within_reach = clip.known.searchsorted(clip.known + span / 2) - clip.known.searchsorted(clip.known - span / 2)
    return float((1 / np.maximum(within_reach / _step(clip), 1)).sum())
