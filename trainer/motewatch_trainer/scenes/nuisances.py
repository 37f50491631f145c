"""What moves without being an object. Each changes the canvas in place."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats
from motewatch_trainer.scenes.scenery import Scenery
from motewatch_trainer.scenes.textures import Churn, blobs, fractal, log_uniform, soften, wobble

Nuisance = Callable[[Floats, float], None]
"""Takes the canvas and the time."""


def _rows(mask: Floats) -> slice:
    """The rows that a mask touches: the rest need no work."""
    touched = np.flatnonzero(mask.max(axis=1) > 0.01)
    return slice(touched[0], touched[-1] + 1) if len(touched) else slice(0, 1)


def wind(rng: Generator, scenery: Scenery, sway_px: float, flutter: float) -> Nuisance:
    """Branches sway in gusts, and leaves turn and catch the light."""
    weight = (2.5 * soften(scenery.foliage, 3)).clip(0, 1)
    rows = _rows(weight)
    height, width = weight[rows].shape
    size_wh, cell_px = (width, height), log_uniform(rng, 10, 90)
    lean = np.stack([weight[rows], weight[rows] * rng.uniform(0.2, 0.7)])
    bends = [np.stack([fractal(rng, size_wh, cell_px, 0.35), blobs(rng, size_wh, cell_px)]) * lean for _ in range(4)]
    sway, gusts = Churn(rng, bends, log_uniform(rng, 0.2, 1.5)), wobble(rng, 0.08)
    leaf_px = rng.uniform(1.5, 4)
    leaves = Churn(rng, [blobs(rng, size_wh, leaf_px) * scenery.foliage[rows] for _ in range(4)], rng.uniform(0.8, 4))
    grid_xy = np.stack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)

    def blow(canvas: Floats, time_s: float) -> None:
        gust = min(float(np.exp(0.6 * gusts.at(time_s)[0])), 2.0)
        canvas[rows] += flutter * gust * leaves.at(time_s)
        from_x, from_y = grid_xy + sway_px * gust * sway.at(time_s)
        canvas[rows] = cv2.remap(canvas[rows], from_x, from_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    return blow


def stalks(rng: Generator, scenery: Scenery) -> Nuisance:
    """Twigs, reeds and ribbons near the camera. Each swings by itself, and its tip looks like a small object."""
    grown = []
    for _ in range(rng.integers(1, 12)):
        tip_xy, length_px = rng.random(2) * scenery.size_wh, log_uniform(rng, 10, 150)
        along = np.linspace(0, 1, 6)[:, None]
        lean = rng.normal(0, 0.7) + np.cumsum(rng.normal(0, 0.15, along.shape), axis=0)
        spine_xy = np.cumsum(np.hstack([np.sin(lean), -np.cos(lean)]), axis=0) * length_px / 6
        bend = along**2 * min(log_uniform(rng, 0.3, 6), length_px / 6) * (1, 0.5)
        leaves = [(rng.integers(2, 6), rng.normal(0, 3, 2), int(rng.integers(1, 4))) for _ in range(rng.poisson(1.5))]
        swing, shade = wobble(rng, log_uniform(rng, 0.2, 2.5)), int(rng.integers(80, 256))
        grown.append((spine_xy - spine_xy[-1] + tip_xy, bend, swing, shade, int(rng.integers(1, 4)), leaves))
    tone = float(np.clip(scenery.luma.mean() + rng.choice([-1, 1]) * log_uniform(rng, 25, 160), 0, 255))

    def swing_all(canvas: Floats, time_s: float) -> None:
        layer = np.zeros(canvas.shape, np.uint8)
        for rest_xy, bend, swing, shade, thickness, leaves in grown:
            points = np.rint(16 * (rest_xy + bend * swing.at(time_s))).astype(np.int32)
            cv2.polylines(layer, [points], False, shade, thickness, cv2.LINE_AA, shift=4)
            for joint, offset_xy, radius in leaves:
                centre = (points[joint] + 16 * offset_xy).astype(int).tolist()
                cv2.circle(layer, centre, 12 * radius, shade, -1, cv2.LINE_AA, shift=4)
        canvas += layer / np.float32(255) * (tone - canvas)

    return swing_all


def ripples(rng: Generator, scenery: Scenery, strength: float, glint: float) -> Nuisance:
    """Waves that grow towards the camera and drift, with sparkles on their crests."""
    rows = _rows(scenery.water)
    height, width = scenery.water[rows].shape
    near = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    cell_px, stretch, drift = log_uniform(rng, 1.3, 4), log_uniform(rng, 1.5, 7), rng.normal(0, 6)
    fields = [
        (1 - near / 2) * blobs(rng, (width, height), cell_px, stretch)
        + near * 0.8 * blobs(rng, (width, height), 3 * cell_px, stretch)
        for _ in range(6)
    ]
    waves, crest = Churn(rng, fields, log_uniform(rng, 0.3, 2)), rng.uniform(1.6, 2.6)

    def ripple(canvas: Floats, time_s: float) -> None:
        surface = _slid(waves.at(time_s), drift * time_s, 0)
        canvas[rows] += scenery.water[rows] * (strength * surface + glint * (surface - crest).clip(0, 1))

    return ripple


def clouds(rng: Generator, scenery: Scenery, tone: float, speed: float) -> Nuisance:
    rows = _rows(scenery.sky)
    density = fractal(rng, scenery.size_wh, scenery.size_wh[1] * rng.uniform(0.15, 0.4), rng.uniform(0.45, 0.65), 2.5)
    opacity = (0.5 + 0.5 * np.tanh(rng.uniform(1, 3.5) * (density[rows] - rng.uniform(0.2, 1)))) * rng.uniform(
        0.6, 0.95
    )
    velocity = speed * rng.choice([-1, 1])

    def drift(canvas: Floats, time_s: float) -> None:
        canvas[rows] += _slid(opacity, velocity * time_s, 0) * scenery.sky[rows] * (tone - canvas[rows])

    return drift


def shadows(rng: Generator, scenery: Scenery) -> Nuisance:
    """The shadows of clouds, crossing the ground."""
    shade = np.tanh(2 * fractal(rng, scenery.size_wh, log_uniform(rng, 50, 200), 0.35, 2))
    depth, (across, down) = rng.uniform(0.03, 0.22) * (1 - scenery.sky), rng.normal(0, 12, 2)

    def darken(canvas: Floats, time_s: float) -> None:
        canvas *= 1 + depth * _slid(shade, across * time_s, down * time_s)

    return darken


def floodlight(rng: Generator, scenery: Scenery) -> Nuisance:
    """A light that is switched on and off, and reaches some parts of the view more than others."""
    reach = 0.5 + 0.5 * np.tanh(
        log_uniform(rng, 0.5, 4) * fractal(rng, scenery.size_wh, log_uniform(rng, 60, 300), 0.3)
    )
    gain, period_s, phase = 1 + reach * np.float32(log_uniform(rng, 0.4, 2.2) - 1), rng.uniform(4, 25), rng.random()

    def switch(canvas: Floats, time_s: float) -> None:
        if (time_s / period_s + phase) % 1 < 0.5:
            canvas *= gain

    return switch


def rain(rng: Generator, scenery: Scenery) -> Nuisance:
    width, height = scenery.size_wh
    drops = width * height * log_uniform(rng, 1e-4, 3e-3)
    streak_xy = log_uniform(rng, 4, 30) * np.array([rng.normal(0, 0.25), 1])
    brightness = log_uniform(rng, 8, 60)

    def fall(canvas: Floats, time_s: float) -> None:
        tops = rng.random((rng.poisson(drops), 2)) * (width, height)
        streaks = np.stack([tops, tops + streak_xy * rng.uniform(0.6, 1.4, (len(tops), 1))], axis=1).astype(np.int32)
        layer = np.zeros((height, width), np.uint8)
        for depth in range(3):
            cv2.polylines(layer, list(streaks[depth::3]), False, 255 // (depth + 1), 1, cv2.LINE_AA)
        canvas += layer * np.float32(brightness / 255)

    return fall


def insects(rng: Generator, scenery: Scenery) -> Nuisance:
    """So near the lens that they are out of focus, and somewhere else in every frame."""
    chance, radius_px, tone = rng.uniform(0.05, 0.4), log_uniform(rng, 3, 14), float(rng.choice([20, 250]))

    def flit(canvas: Floats, time_s: float) -> None:
        if rng.random() < chance:
            start_xy = rng.random(2) * scenery.size_wh
            ends = np.array([start_xy, start_xy + rng.normal(0, 5 * radius_px, 2)], np.int32)
            layer = cv2.polylines(np.zeros_like(canvas), [ends], False, rng.uniform(0.15, 0.7), round(radius_px))
            canvas += soften(layer, radius_px / 2) * (tone - canvas)

    return flit


def lamps(rng: Generator, scenery: Scenery) -> Nuisance:
    """Beacons that blink, and the digits of a clock that the camera draws."""
    width, height = scenery.size_wh
    beacons = [
        (rng.integers(width), rng.integers(height), rng.integers(1, 4), log_uniform(rng, 0.3, 3), rng.random())
        for _ in range(rng.integers(4))
    ]
    tone, scale = rng.uniform(170, 255), rng.uniform(0.3, 0.9)
    corner, start_s = (int(rng.integers(-40, width // 2)), int(rng.integers(10, height))), rng.integers(3600)

    def blink(canvas: Floats, time_s: float) -> None:
        layer = np.zeros((height, width), np.uint8)
        for x, y, radius, hertz, phase in beacons:
            if (time_s * hertz + phase) % 1 < 0.4:
                cv2.circle(layer, (int(x), int(y)), int(radius), 255, -1, cv2.LINE_AA)
        minutes, seconds = divmod(int(start_s + time_s), 60)
        cv2.putText(
            layer, f"17:{minutes:02}:{seconds:02}", corner, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, 1, cv2.LINE_AA
        )
        canvas += layer / np.float32(255) * (tone - canvas)

    return blink


def _slid(field: Floats, across_px: float, down_px: float) -> Floats:
    """The field moved by any distance, mirrored end to end so that it never runs out."""
    height, width = field.shape
    shift = np.array([[1, 0, across_px % (2 * width)], [0, 1, down_px % (2 * height)]])
    return cv2.warpAffine(field, shift, (width, height), borderMode=cv2.BORDER_REFLECT)
