"""The parts of a scene that stay where they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_trainer.scenes.textures import Size, blobs, fractal, log_uniform, soften

View = Literal["sky", "trees", "water", "town"]
VIEWS: tuple[View, ...] = ("sky", "trees", "water", "town")


@dataclass(frozen=True)
class Scenery:
    """A picture, and four masks from 0 to 1 that say what each pixel is."""

    luma: Floats
    sky: Floats
    foliage: Floats
    water: Floats
    cover: Floats
    """What stands in front of the movers."""
    chroma: Image | None = None

    @classmethod
    def from_picture(cls, luma: Floats, rng: Generator | None = None) -> Self:
        """With `rng`, some patches of the picture may behave like leaves or water."""
        nothing = np.zeros_like(luma, np.float32)

        def patch(chance: float) -> Floats:
            if rng is None or rng.random() > chance:
                return nothing
            return np.asarray(3 * blobs(rng, (luma.shape[1], luma.shape[0]), 90) + rng.uniform(-1, 2)).clip(0, 1)

        return cls(luma.astype(np.float32), nothing, patch(0.35), patch(0.12), nothing)

    @property
    def size_wh(self) -> Size:
        return self.luma.shape[1], self.luma.shape[0]


def landscape(rng: Generator, size_wh: Size, view: View) -> Scenery:
    painter = _Painter(rng, size_wh)
    height = size_wh[1]
    low, high = {"sky": (0.72, 0.92), "trees": (0.55, 0.8), "water": (0.25, 0.5), "town": (0.0, 0.45)}[view]
    horizon = height * rng.uniform(low, high)
    painter.hills(horizon)
    painter.tree_line(horizon, height * (rng.uniform(0.08, 0.22) if view == "trees" else rng.uniform(0.02, 0.06)))
    if view == "water":
        painter.lake(horizon)
    else:
        painter.field(horizon)
    if view == "town":
        painter.streets(horizon)
    for _ in range(rng.integers(1, 5) if view == "trees" else rng.integers(3) * (view == "town")):
        painter.tree(rng.uniform(horizon + (height - horizon) / 4, height), height * rng.uniform(0.25, 0.6))
    for _ in range(rng.integers(4)):
        painter.mast(horizon if view == "water" else rng.uniform(horizon, height))
    if view != "water" and rng.random() < 0.4:
        painter.fence(rng.uniform(horizon + 4, height))
    return painter.scenery()


class _Painter:
    """Paints from the back to the front, in BGR."""

    def __init__(self, rng: Generator, size_wh: Size) -> None:
        self._rng, self._size_wh = rng, size_wh
        self._width, self._height = size_wh
        self._rows = np.arange(self._height, dtype=np.float32)[:, None]
        self._haze = self._tint(228, 212, 196)
        depth = (self._rows / self._height)[..., None] ** 0.8
        self._bgr = np.repeat(self._tint(205, 150, 92) * (1 - depth) + self._haze * 1.04 * depth, self._width, axis=1)
        self._masks = {name: np.zeros(size_wh[::-1], np.float32) for name in ("sky", "foliage", "water", "cover")}
        self._masks["sky"] += 1

    def scenery(self) -> Scenery:
        ycrcb = cv2.cvtColor(self._bgr.clip(0, 255).astype(np.uint8), cv2.COLOR_BGR2YCrCb)
        return Scenery(ycrcb[..., 0].astype(np.float32), chroma=ycrcb[..., 1:].copy(), **self._masks)

    def hills(self, horizon: float) -> None:
        for haze in (0.7, 0.45):
            ridge = fractal(self._rng, (self._width, 1), self._width / 3, 0.45)
            top = horizon - self._height * 0.07 * haze * (1.2 + 0.7 * ridge)
            colour = self._haze * haze + self._tint(85, 85, 55) * (1 - haze)
            self._paint((self._rows - top).clip(0, 1), colour, 0.025 * fractal(self._rng, self._size_wh, 24, 0.7, 2))

    def tree_line(self, horizon: float, tall_px: float) -> None:
        crowns = fractal(self._rng, (self._width, 1), max(tall_px, 4), self._rng.uniform(0.5, 0.9))
        leaves = fractal(self._rng, self._size_wh, max(tall_px / 3, 4), 0.85, self._rng.uniform(0.4, 1.2))
        top = horizon - tall_px * (1 + 0.22 * crowns)
        mask = (0.7 * (self._rows - top + tall_px * 0.09 * leaves)).clip(0, 1)
        self._paint(mask, self._tint(52, 76, 48), 0.2 * leaves, "foliage")

    def field(self, horizon: float) -> None:
        grain = fractal(self._rng, self._size_wh, 24, self._rng.uniform(0.6, 1), 4)
        mask = (self._rows - horizon + 1.5 * blobs(self._rng, (self._width, 1), 60)).clip(0, 1)
        grass = ["foliage"] if self._rng.random() < 0.3 else []
        self._paint(mask, self._tint(76, 128, 116), self._rng.uniform(0.04, 0.14) * grain, *grass)

    def lake(self, horizon: float) -> None:
        mirrored = (2 * int(horizon) - np.arange(self._height)).clip(0, int(horizon))
        colour = 0.45 * cv2.blur(self._bgr[mirrored], (5, 9)) + 0.4 * self._tint(140, 108, 66)
        mask = np.repeat((self._rows - horizon).clip(0, 1), self._width, axis=1)
        self._paint(mask, colour, 0.03 * blobs(self._rng, self._size_wh, 9, 12), "water")

    def streets(self, horizon: float) -> None:
        rng = self._rng
        for _ in range(rng.integers(1, 4)):
            ends = [(x, rng.uniform(horizon, 1.2 * self._height)) for x in (-20.0, self._width + 20.0)]
            self._paint(self._strokes([(*ends[0], *ends[1], rng.uniform(8, 50))]), self._grey(60, 190))
            dashes = np.linspace(ends[0], ends[1], 2 * rng.integers(5, 20)).reshape(-1, 4)
            self._paint(self._strokes([(*dash, 1) for dash in dashes]), self._grey(150, 250))
        for _ in range(rng.integers(2, 9)):
            wide, tall = (int(log_uniform(rng, 4, 70)) for _ in range(2))
            left, foot = rng.integers(self._width), int(rng.uniform(horizon, self._height))
            wall, shade = np.zeros((2, self._height, self._width), np.float32)
            wall[max(foot - tall, 0) : foot, left : left + wide] = 1
            pitch = rng.integers(4, 10)
            shade[(foot % pitch) :: pitch, (left + 2) % pitch :: pitch] = rng.uniform(-0.7, 0.4)
            self._paint(wall, self._grey(30, 240), cv2.boxFilter(shade, -1, (2, 3), normalize=False))

    def tree(self, foot: float, tall_px: float) -> None:
        rng = self._rng
        limbs: list[tuple[float, ...]] = [
            (rng.uniform(0, self._width), foot, rng.normal(0, 0.08), tall_px * 0.3, max(tall_px / 45, 1.5))
        ]
        strokes = []
        for _ in range(rng.integers(4, 7)):
            grown: list[tuple[float, ...]] = []
            for x, y, lean, length, thick in limbs:
                tip = (x + length * np.sin(lean), y - length * np.cos(lean))
                strokes.append((x, y, *tip, thick))
                turns = rng.normal(0, 0.25, 2) + np.array([-0.35, 0.35])
                grown += [(*tip, lean + turn, length * rng.uniform(0.55, 0.85), thick * 0.65) for turn in turns]
            limbs = grown
        self._paint(self._strokes(strokes), self._tint(44, 52, 60), 0, "foliage", "cover")
        if rng.random() < 0.7:
            crown = soften(self._strokes([(x, y, x, y, tall_px / 6) for x, y, *_ in limbs]), tall_px / 22)
            leaves = fractal(rng, self._size_wh, 8, 0.9)
            mask = (3 * (crown * (1.3 + 0.8 * leaves) - rng.uniform(0.35, 0.9))).clip(0, 1)
            self._paint(mask, self._tint(48, 92, 62), 0.25 * fractal(rng, self._size_wh, 12, 0.8), "foliage", "cover")

    def mast(self, foot: float) -> None:
        rng = self._rng
        x, top = rng.uniform(0, self._width), foot - self._height * rng.uniform(0.05, 0.35)
        arm, colour = rng.uniform(0, 4), self._grey(30, 130)
        # A far pole fades until only its lamp or aerial shows, and that looks just like a hovering drone.
        self._paint(self._strokes([(x, foot, x, top, rng.uniform(1, 3))]) * rng.uniform(0.1, 1), colour, 0, "cover")
        self._paint(self._strokes([(x - arm, top, x + arm, top, rng.uniform(1, 5))]), colour, 0, "cover")

    def fence(self, foot: float) -> None:
        rng = self._rng
        tall, slope, pitch = rng.uniform(5, 28), rng.normal(0, 0.03), rng.uniform(10, 40)
        feet = [(x, foot + slope * x) for x in np.arange(rng.uniform(-pitch, 0), self._width + pitch, pitch)]
        colour = self._grey(40, 170)
        self._paint(self._strokes([(x, y, x, y - tall, tall / 14) for x, y in feet]), colour, 0, "cover")
        wires = [(feet[0][0], feet[0][1] - up, feet[-1][0], feet[-1][1] - up, 1) for up in (0.4 * tall, 0.8 * tall)]
        self._paint(0.3 * self._strokes(wires), colour)

    def _paint(self, mask: Floats, colour: Floats, shade: Floats | float = 0, *kinds: str) -> None:
        mask = mask.astype(np.float32)
        self._bgr += mask[..., None] * (colour * (1 + np.asarray(shade, np.float32)[..., None]) - self._bgr)
        for name, layer in self._masks.items():
            layer += mask * ((name in kinds) - layer)

    def _strokes(self, lines: Sequence[tuple[float, ...]]) -> Floats:
        """Each line is x, y, x, y, thickness."""
        mask = np.zeros((self._height, self._width), np.uint8)
        for *ends, thick in lines:
            x0, y0, x1, y1 = (round(16 * value) for value in ends)
            cv2.line(mask, (x0, y0), (x1, y1), 255, max(round(thick), 1), cv2.LINE_AA, shift=4)
        return mask / np.float32(255)

    def _tint(self, *bgr: float) -> Floats:
        return np.asarray(np.array(bgr) * self._rng.uniform(0.9, 1.08) * self._rng.uniform(0.97, 1.03, 3), np.float32)

    def _grey(self, low: float, high: float) -> Floats:
        return self._tint(*[self._rng.uniform(low, high)] * 3)
