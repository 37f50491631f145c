"""One moving object, drawn at sub-pixel positions, and its label."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from motewatch_edge.arrays import Floats
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.scenes.scenery import Scenery
from motewatch_trainer.scenes.shapes import Shape

_SUPERSAMPLE, _SUPERSAMPLED_PX = 4, 80
_EXPOSURE_S = 1 / 80
_REMEMBERED_S = np.array([-4.0, -3, -2, -1, -0.5, 0.5])


@dataclass(frozen=True)
class Mover:
    shape: Shape
    size_px: float
    times_s: Floats
    path_xy: Floats
    """Where it is at each of `times_s`. Outside those times it is absent."""
    tones: tuple[float, ...]
    """A grey level for each part of the shape, repeated as needed."""
    glows: bool = False
    """Its tones are added to what is behind it, as with a faint thermal point."""
    angle: float = 0.0
    stretch: float = 1.0
    swing_hz: float = 2.0
    growth_per_px: float = 0.0
    """Perspective: how its size changes as it moves down from the middle of its path."""
    shadow_xy: tuple[float, float] | None = None
    shadow_depth: float = 0.45
    shadow_width: float = 0.0
    """For something that is deep as well as high, as a share of its height."""
    markings: Floats | None = None
    """A small picture of grey levels, stretched over it and added to its tones."""

    def position_xy(self, time_s: float | Floats) -> Floats:
        return np.array([np.interp(time_s, self.times_s, self.path_xy[:, axis]) for axis in range(2)]).T

    def draw(self, canvas: Floats, scenery: Scenery, time_s: float, noise: float) -> tuple[float, ...] | None:
        """Paint it, and return its left, top, right, bottom and kind, unless it is out of view."""
        if not self.times_s[0] <= time_s <= self.times_s[-1]:
            return None
        centre_xy, next_xy = self.position_xy(np.array([time_s, time_s + _EXPOSURE_S]))
        if (centre_xy < -self.size_px).any() or (centre_xy - scenery.size_wh > self.size_px).any():
            return None
        parts = self._outline(time_s, centre_xy, next_xy - centre_xy)
        corners = np.concatenate(parts)
        low_xy, high_xy = corners.min(axis=0), corners.max(axis=0)
        if self.shadow_xy:
            foot = high_xy[1]
            fallen = [part + (foot - part[:, 1:]) * (self.shadow_xy + np.array([0, 1])) for part in parts]
            fallen += [part - (0, self.shadow_width * (foot - low_xy[1])) for part in fallen]
            if shadow := _rasterise(fallen, (0,), next_xy - centre_xy, scenery):
                canvas[shadow[0]] *= 1 - self.shadow_depth * shadow[1]
        if not (sprite := _rasterise(parts, self.tones, next_xy - centre_xy, scenery)):
            return None
        window, opacity, tone = sprite
        if self.markings is not None:
            corner_xy, scale_xy = low_xy - (window[1].start, window[0].start), (high_xy - low_xy) / len(self.markings)
            placing = np.column_stack([np.diag(scale_xy), corner_xy])
            tone += opacity * cv2.warpAffine(self.markings, placing, tone.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        hidden: Floats = opacity * canvas[window]
        change: Floats = tone
        if not self.glows:
            change = tone - hidden
        canvas[window] += change
        visible = math.sqrt(np.square(change).sum()) > 5 + 4 * noise and np.abs(change).max() > 4 + 0.7 * noise
        # Something that has stood still for a while cannot be told from the scenery, except in open sky.
        noticeable = scenery.sky[window].min() > 0.9 or (
            np.abs(self.position_xy(time_s + _REMEMBERED_S) - centre_xy).max() > 1 + self.size_px / 10
        )
        return (*low_xy, *high_xy, Kind.EXACT if visible and noticeable else Kind.IGNORED)

    def _outline(self, time_s: float, centre_xy: Floats, step_xy: Floats) -> list[Floats]:
        nearer_px = centre_xy[1] - self.path_xy[len(self.path_xy) // 2, 1]
        size_px = self.size_px * min(max(1 + self.growth_per_px * nearer_px, 0.35), 1.8)
        swing = math.sin(2 * math.pi * self.swing_hz * time_s) * min(math.hypot(*step_xy) / _EXPOSURE_S / 2, 1)
        facing = 1 if self.path_xy[-1, 0] >= self.path_xy[0, 0] else -1
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        matrix = size_px * np.array([[facing * cos, facing * sin], [-sin * self.stretch, cos * self.stretch]])
        return [part @ matrix + centre_xy for part in self.shape(swing)]


def _rasterise(
    parts: list[Floats], tones: tuple[float, ...], smear_xy: Floats, scenery: Scenery
) -> tuple[tuple[slice, slice], Floats, Floats] | None:
    """The window that the parts touch, their opacity there, and their tone times that opacity."""
    corners, reach = np.concatenate(parts), np.abs(smear_xy) / 2 + 1
    left, top = np.maximum(corners.min(axis=0) - reach, 0).astype(int)
    right, bottom = np.minimum(corners.max(axis=0) + reach + 1, scenery.size_wh).astype(int)
    if right <= left or bottom <= top:
        return None
    zoom = _SUPERSAMPLE if np.ptp(corners, axis=0).max() < _SUPERSAMPLED_PX else 1
    fine = np.zeros(((bottom - top) * zoom, (right - left) * zoom, 2), np.float32)
    for index, part in enumerate(parts):
        points = np.rint(((part - (left, top)) * zoom - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(fine, [points], (1.0, float(tones[index % len(tones)])), shift=4)
    smear_wh = (np.abs(smear_xy) * zoom).astype(int) | 1
    layers = cv2.resize(cv2.blur(fine, smear_wh.tolist()), (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    window = np.s_[top:bottom, left:right]
    uncovered = 1 - scenery.cover[window]
    return window, layers[..., 0] * uncovered, layers[..., 1] * uncovered
