"""Builds one stack for every frame, in constant memory. Training and serving both use this."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.errors import SourceError
from motewatch_edge.stacks.memory import Memory
from motewatch_edge.stacks.odometry import Odometry
from motewatch_edge.stacks.planes import Layer, planes_of
from motewatch_edge.stacks.poses import AT_REST, Pose
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.video.frame import Frame

TOLERANCE_S = 1e-3  # Containers round timestamps to the millisecond.
MAX_WAITING = 128  # Above 256 frames a second, the look-ahead shrinks rather than memory growing.
DENSE_PAST_S = 0.6
DENSE_INTERVAL_S = 0.03
SPARSE_INTERVAL_S = 0.2
MIN_GAP_S = 2.0
CUT_LEVELS = 24

_THUMBNAIL_WH = (12, 8)


@dataclass(frozen=True, slots=True)
class Stack:
    frame: Frame
    planes: Sequence[Image]
    """In the order of `StackSpec.plane_names`."""
    take: int
    """Changes with the size of the picture and at each flush: tracks do not carry over from one take to the next."""
    still: bool
    """No other frame belongs with this one."""
    pose: Pose = AT_REST
    """Where the camera pointed. Every plane is seen from there."""
    remembers: bool = False
    """The last two planes are the memory's."""


class _Shot(NamedTuple):
    planes: tuple[Image, ...]
    luma: Image
    pose: Pose


class Stacker:
    """Takes frames in order of time, and gives back each one's stack once its look-ahead has arrived.

    If the camera moves, the other frames and the memory are aligned with the frame that is judged.
    It starts afresh at a change of size, at a gap much longer than the interval before it, on both sides of a damaged
    frame, and when most of the picture changes at once, as it does when a camera switches between day and night.
    """

    def __init__(self, spec: StackSpec) -> None:
        self._spec = spec
        self._waiting: deque[tuple[Frame, _Shot]] = deque()
        self._times_s: list[float] = []
        self._pictures: list[_Shot] = []
        self._odometry = Odometry()
        self._memory: Memory | None = None
        self._size_wh = (0, 0)
        self._interval_s = math.inf
        self._take, self._damaged = 0, False
        self._thumbnail: Image = np.zeros(_THUMBNAIL_WH[::-1], np.uint8)

    def run(self, frames: Iterable[Frame]) -> Iterator[Stack]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def push(self, frame: Frame) -> list[Stack]:
        stacks = self._restart() if self._breaks(frame) else []
        if frame.size_wh != self._size_wh:
            self._take, self._size_wh = self._take + 1, frame.size_wh
        # Frames whose look-ahead this one overshoots are finished first, so that not even the memory sees it.
        stacks += self._finish(before_s=frame.time_s - self._spec.lookahead_s - TOLERANCE_S)
        self._remember(frame)
        return stacks + self._finish(before_s=frame.time_s - self._spec.lookahead_s + TOLERANCE_S)

    def flush(self) -> list[Stack]:
        """Finish the frames that are still waiting, and forget everything."""
        self._size_wh = (0, 0)
        return self._restart()

    def retune(self, spec: StackSpec) -> list[Stack]:
        """Finish the waiting frames as they would have been, and go on in the same take for another model."""
        stacks = self._restart()
        self._spec = spec
        return stacks

    def _restart(self) -> list[Stack]:
        stacks = self._finish(before_s=math.inf)
        self._times_s, self._pictures, self._memory, self._interval_s = [], [], None, math.inf
        return stacks

    def _breaks(self, frame: Frame) -> bool:
        last_s = self._times_s[-1] if self._times_s else -math.inf
        if not last_s < frame.time_s < math.inf:
            raise SourceError(f"times must be finite and rise from frame to frame; got {frame.time_s} after {last_s}.")
        step = max(min(frame.size_wh) // 96, 1)
        before, after_damage, self._damaged = self._thumbnail, self._damaged, frame.damaged
        self._thumbnail = cv2.resize(frame.luma[::step, ::step], _THUMBNAIL_WH, interpolation=cv2.INTER_AREA)
        return (
            frame.size_wh != self._size_wh
            or frame.damaged
            or after_damage
            or self._odometry.adrift
            or frame.time_s - last_s > max(MIN_GAP_S, 5 * self._interval_s)
            or bool(np.count_nonzero(cv2.absdiff(before, self._thumbnail) > CUT_LEVELS) > 0.6 * before.size)
        )

    def _remember(self, frame: Frame) -> None:
        luma = self._spec.extended(frame.luma)
        if luma is not frame.luma:
            frame = replace(frame, luma=luma[: frame.size_wh[1], : frame.size_wh[0]])  # One copy waits, not two.
        if self._times_s:
            self._interval_s = frame.time_s - self._times_s[-1]
        else:
            self._odometry.restart()
        # A model that sees one frame at a time has nothing to align.
        lone = len(self._spec.offsets_s) == 1 and not self._spec.memory_s
        pose = self._odometry.pose if lone else self._odometry.update(frame.luma, frame.time_s)
        if self._memory:
            self._memory.update(luma, frame.time_s, pose)
        elif self._spec.memory_s:
            self._memory = Memory(self._spec.memory_s, luma, frame.time_s, pose)
        self._times_s.append(frame.time_s)
        planes = cv2.split(frame.bgr())[::-1] if self._spec.colour == "rgb" else (luma,)
        self._pictures.append(shot := _Shot(tuple(map(self._spec.extended, planes)), luma, pose))
        self._waiting.append((frame, shot))

    def _finish(self, before_s: float) -> list[Stack]:
        stacks = []
        while self._waiting and (self._waiting[0][0].time_s <= before_s or len(self._waiting) > MAX_WAITING):
            frame, now = self._waiting.popleft()
            layers = [
                Layer(plane, shot.pose, own)
                for shot in (self._picture(frame.time_s, offset_s) for offset_s in self._spec.offsets_s)
                for plane, own in zip(shot.planes, now.planes, strict=True)
            ]
            planes = planes_of(layers + (self._memory.layers(now.luma) if self._memory else []), now.pose)
            stacks.append(Stack(frame, planes, self._take, len(self._times_s) == 1, now.pose, bool(self._memory)))
            self._forget(frame.time_s)
        return stacks

    def _picture(self, now_s: float, offset_s: float) -> _Shot:
        times_s = self._times_s
        behind_s, ahead_s = now_s - times_s[0], times_s[-1] - now_s
        here_s, there_s = (ahead_s, behind_s) if offset_s > 0 else (behind_s, ahead_s)
        if here_s < min(abs(offset_s) / 2, there_s):
            # At either end of a clip, a frame from the other side shows what moved; a repeated frame would not.
            offset_s *= -0.7
        wanted_s = now_s + offset_s
        after = bisect_right(times_s, wanted_s)
        nearby = range(max(after - 2, 0), min(after + 2, len(times_s)))
        best = min(nearby, key=lambda at: (bool(offset_s) and times_s[at] == now_s, abs(times_s[at] - wanted_s)))
        return self._pictures[best]

    def _forget(self, now_s: float) -> None:
        """Drop what no offset reaches any more, and thin the rest, the more the older it is."""
        times_s, oldest_s = self._times_s, now_s + min(*self._spec.offsets_s, 0.0)
        # Offsets that lie close together need frames that do, however far back they are.
        close_s = [a - DENSE_INTERVAL_S for a, b in pairwise(sorted(self._spec.offsets_s)) if b - a < SPARSE_INTERVAL_S]
        dense_from = bisect_right(times_s, now_s + min([-DENSE_PAST_S, *close_s]))
        for at in range(bisect_right(times_s, now_s) - 2, 0, -1):
            if (
                times_s[at] - times_s[at - 1]
                < (SPARSE_INTERVAL_S if at < dense_from else DENSE_INTERVAL_S) - TOLERANCE_S
            ):
                del times_s[at], self._pictures[at]
        while len(times_s) > 2 and times_s[1] <= oldest_s:
            del times_s[0], self._pictures[0]
