"""Episodes: a few seconds of small, labelled video, real or generated or both. Long enough for memory to form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.pictures import read_picture
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.errors import DataError
from motewatch_trainer.samples.mix import Part
from motewatch_trainer.scenes.camera import Optics
from motewatch_trainer.scenes.compression import through_h264
from motewatch_trainer.scenes.presets import any_day, random_landscape
from motewatch_trainer.scenes.scenery import Scenery
from motewatch_trainer.scenes.textures import Size, log_uniform, soften

Shot = tuple[Frame, Labels]

_MAX_FRAMES = 110


@dataclass(frozen=True)
class Episode:
    shots: list[Shot]
    real: bool
    """Nothing was added, so every labelled object also looks like one in a single frame."""
    known: Sequence[bool] | None = None
    """Which shots somebody labelled, if not all. The others only fill stacks."""


class Episodes:
    def __init__(self, parts: Sequence[Part], backdrops: Sequence[Path], min_side_px: int) -> None:
        """`backdrops` are pictures in which nothing moves, whatever they show."""
        self.backdrops, self.min_side_px = backdrops, min_side_px
        self.clips = [clip for part in parts for clip in part.clips]
        chances = np.concatenate([[], *(part.weight * _evened(part.clips) for part in parts if part.clips)])
        self._chances = chances / chances.sum()

    def draw(self, rng: Generator) -> Episode:
        side_px = self.min_side_px + 16 * int(rng.integers(1, 7))
        size_wh = (side_px, side_px)
        fps = log_uniform(rng, 1.5, 5) if rng.random() < 0.06 else rng.choice([6, 7, 7.5, 10, 12.5, 15])
        duration_s = min(rng.uniform(5, 16), _MAX_FRAMES / fps)
        weights = np.array([0.26 * bool(self.clips), 0.2 * bool(self.clips), 0.2 * bool(self.backdrops), 0.34])
        source = rng.choice(["real", "real and movers", "backdrop", "landscape"], p=weights / weights.sum())
        clip = self.clips[rng.choice(len(self.clips), p=self._chances)] if source.startswith("real") else None
        if clip and (source == "real" or clip.still):
            real = self._footage(rng, clip, size_wh, fps, duration_s)
            return replace(real, shots=_compressed(rng, real.shots, fps)) if rng.random() < 0.2 else real
        optics, known = Optics.random(rng, duration_s), None
        if clip:
            optics = replace(optics, noise=min(optics.noise, 2), blur_px=min(optics.blur_px, 0.6))
            real = self._footage(rng, clip, (side_px + 2 * optics.margin_px,) * 2, fps, duration_s)
            shots, known = real.shots, real.known
            scene = any_day(rng, optics, lambda _: _with_open_sky(shots[0][0].luma), size_wh, shots[-1][0].time_s)
            shots = [scene.render(frame.time_s, (frame.luma, labels)) for frame, labels in shots]
        else:
            make = self._backdrop if source == "backdrop" else random_landscape
            # Digital zoom, or a lens that is too soft for its sensor, makes every leaf and ripple larger.
            drawn_px = round(side_px / log_uniform(rng, 1.2, 2.4)) if rng.random() < 0.15 else side_px
            scene = any_day(rng, optics, lambda size: make(rng, size), (drawn_px, drawn_px), duration_s)
            shots = [_enlarged(shot, side_px) for shot in scene.play(duration_s, fps)]
        return Episode(_compressed(rng, shots, fps) if rng.random() < 0.9 else shots, real=False, known=known)

    def _backdrop(self, rng: Generator, size_wh: Size) -> Scenery:
        frame = read_picture(self.backdrops[int(rng.integers(len(self.backdrops)))])
        view = _View.random(rng, frame.size_wh, size_wh, log_uniform(rng, 0.35, 1.3))
        return Scenery.from_picture(view.picture(frame.luma), rng)

    def _footage(self, rng: Generator, clip: Clip, size_wh: Size, fps: float, duration_s: float) -> Episode:
        """Part of a clip round a labelled frame, at another scale, contrast and speed, and often backwards."""
        stride = max(round(clip.recording.fps / fps * log_uniform(rng, 0.6, 1.5)), 1)
        anchor, count = int(rng.choice(clip.known)), round(duration_s * fps)
        before = max(int(rng.integers(count)), count - 1 - (clip.length - 1 - anchor) // stride)
        first = anchor - stride * min(before, anchor // stride)
        objects_xy = clip.timeline.at(anchor).centre_xy
        focus_xy = rng.choice(objects_xy) if len(objects_xy) and rng.random() < 0.65 else None
        view, shots = None, []
        for index, frame in clip.recording.sample(range(first, first + count * stride, stride)):
            view = view or _View.random(rng, frame.size_wh, size_wh, log_uniform(rng, 0.5, 1.4), focus_xy)
            labels = clip.timeline.at(index).moved(view.shift_xy, view.scale).seen_in(size_wh)
            shots.append((view.picture(frame.luma), labels, clip.labelled(index) is not None))
        if not any(known for *_, known in shots):
            raise DataError(f"{clip.media}: frame {anchor + 1} has labels, but cannot be decoded.")
        lumas, truth, known = zip(*shots[:: rng.choice([-1, 1])], strict=True)
        frames = (Frame.from_array(luma, index / fps) for index, luma in enumerate(lumas))
        return Episode(list(zip(frames, truth, strict=True)), real=True, known=known)


@dataclass(frozen=True)
class _View:
    """A window onto a scaled picture, with its own brightness and contrast."""

    size_wh: Size
    scale: float
    corner_xy: Floats
    """In the picture's own pixels."""
    gain: float

    @classmethod
    def random(
        cls, rng: Generator, picture_wh: Size, size_wh: Size, scale: float, focus_xy: Floats | None = None
    ) -> _View:
        scale = size_wh[0] / min(round(size_wh[0] / scale), *picture_wh)
        span_wh = np.rint(np.divide(size_wh, scale))
        slack_wh = picture_wh - span_wh
        corner_xy = rng.random(2) * slack_wh if focus_xy is None else focus_xy - rng.uniform(0.15, 0.85, 2) * span_wh
        return cls(size_wh, scale, np.floor(corner_xy.clip(0, slack_wh)), log_uniform(rng, 0.55, 1.25))

    @property
    def shift_xy(self) -> Floats:
        return -self.corner_xy * self.scale

    def picture(self, luma: Image) -> Image:
        (left, top), (width, height) = self.corner_xy.astype(int), (round(side / self.scale) for side in self.size_wh)
        how = cv2.INTER_AREA if self.scale < 1 else cv2.INTER_CUBIC
        window = cv2.resize(luma[top : top + height, left : left + width], self.size_wh, interpolation=how)
        return cv2.addWeighted(window, self.gain, window, 0, 110 * (1 - self.gain))


def _evened(clips: Sequence[Clip]) -> Floats:
    """Sites are drawn more evenly than their clips: a fifth clip of a view teaches less than a first."""
    _, site_of, counts = np.unique([clip.site for clip in clips], return_inverse=True, return_counts=True)
    weights: Floats = counts[site_of] ** -0.5
    return weights / float(weights.sum())


def _with_open_sky(luma: Image) -> Scenery:
    """Real footage has no masks; whatever is smooth in it may as well be sky."""
    scenery = Scenery.from_picture(luma)
    detail = soften(np.abs(soften(scenery.luma, 1) - soften(scenery.luma, 4)), 6)
    return replace(scenery, sky=(4 * (0.9 - detail)).clip(0, 1))


def _enlarged(shot: Shot, side_px: int) -> Shot:
    frame, labels = shot
    luma = cv2.resize(frame.luma, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
    return Frame.from_array(luma, frame.time_s), labels.moved(np.zeros(2), side_px / frame.size_wh[0])


def _compressed(rng: Generator, shots: list[Shot], fps: float) -> list[Shot]:
    frames, labels = zip(*shots, strict=True)
    return list(zip(through_h264(rng, frames, fps), labels, strict=True))
