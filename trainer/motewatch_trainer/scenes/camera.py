"""What a lens, a sensor and an unsteady mount do to a picture."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_trainer.scenes.textures import Size, log_uniform, soften, wobble


@dataclass(frozen=True)
class Optics:
    noise: float = 1.0
    """Grey levels, as a standard deviation."""
    stripes: float = 0.0
    """A thermal sensor's row and column noise, part fixed and part changing, relative to `noise`."""
    blur_px: float = 0.55
    sharpening: float = 0.0
    shake_px: float = 0.0
    shake_hz: float = 2.0
    flicker: float = 0.0
    step_at_s: float = np.inf
    step_gain: float = 1.0
    """Exposure jumps by this factor at `step_at_s`."""

    @classmethod
    def random(cls, rng: Generator, duration_s: float) -> Self:
        def sometimes(chance: float, low: float, high: float) -> float:
            return log_uniform(rng, low, high) if rng.random() < chance else 0.0

        slow_pan = sometimes(0.06, 2, 10)
        return cls(
            noise=sometimes(0.12, 4, 16) or log_uniform(rng, 0.3, 4),
            stripes=sometimes(0.2, 0.2, 1),
            blur_px=log_uniform(rng, 0.35, 1.1),
            sharpening=sometimes(0.4, 0.3, 1.5),
            shake_px=slow_pan or sometimes(0.35, 0.05, 1.5),
            shake_hz=log_uniform(rng, 0.02, 0.2) if slow_pan else log_uniform(rng, 0.2, 5),
            flicker=sometimes(0.4, 0.003, 0.05),
            step_at_s=rng.uniform(0, duration_s),
            step_gain=log_uniform(rng, 0.6, 1.5) if rng.random() < 0.2 else 1.0,
        )

    @property
    def margin_px(self) -> int:
        """How much scenery is needed beyond each edge of the picture."""
        return int(np.ceil(2.5 * self.shake_px))


class Camera:
    def __init__(self, rng: Generator, optics: Optics, size_wh: Size) -> None:
        self.optics, self.size_wh, self._rng = optics, size_wh, rng
        self._shake, self._flicker = wobble(rng, optics.shake_hz), wobble(rng, log_uniform(rng, 0.1, 3))
        width, height = size_wh
        # Windows into one large field of noise cost far less than new noise for every frame.
        grain = soften(rng.standard_normal((height + 128, width + 128), np.float32), log_uniform(rng, 0.3, 0.8))
        self._grain = grain * np.float32(optics.noise / grain.std())
        self._pattern = self._stripes() + optics.stripes * self._grain[:height, :width][::-1]

    def capture(self, canvas: Floats, time_s: float) -> tuple[Image, Floats]:
        """The picture, and how far everything in it has shifted from its place on the canvas."""
        optics, (width, height), margin = self.optics, self.size_wh, self.optics.margin_px
        shift_xy = (optics.shake_px * self._shake.at(time_s)).clip(-margin, margin) - margin
        picture = soften(canvas, optics.blur_px)
        if margin:
            matrix = np.column_stack([np.eye(2), shift_xy])
            picture = cv2.warpAffine(picture, matrix, self.size_wh, borderMode=cv2.BORDER_REPLICATE)
        if optics.sharpening:
            picture += optics.sharpening * (picture - soften(picture, 1.6))
        picture *= (1 + optics.flicker * self._flicker.at(time_s)[0]) * optics.step_gain ** (time_s > optics.step_at_s)
        left, top = self._rng.integers(128, size=2)
        picture += self._grain[top : top + height, left : left + width]
        if optics.stripes:
            picture += self._pattern + 0.6 * self._stripes()
        return cv2.convertScaleAbs(np.maximum(picture, 0)), shift_xy

    def _stripes(self) -> Floats:
        width, height = self.size_wh
        lines = self._rng.standard_normal(width, np.float32) + self._rng.standard_normal((height, 1), np.float32)
        return lines * np.float32(0.6 * self.optics.stripes * self.optics.noise)
