"""A generated site with a nuisance that the shipped model takes for objects: wind turbines.

The blade tips of the far one are always plain to see, and give endless tracks. The others show for part of each turn.
"""

from dataclasses import replace

import cv2
import numpy as np

from motewatch_edge.arrays import Floats
from motewatch_trainer.scenes import traffic
from motewatch_trainer.scenes.nuisances import Nuisance
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.scenes.scene import Scene

SIZE_WH = (640, 360)

_PLACE = 3
_HUBS = ((130, 150, 26), (330, 175, 17), (520, 130, 34))
_FAR_PX, _GROUND_Y = 20, 296
_CROSSING_INTERVAL_S = 4


def day(seed: int, duration_s: float) -> Scene:
    """Always the same view. The wind, the light, the noise and everything that flies past follow from `seed`."""
    rng = np.random.default_rng(seed)
    scene = fair_day("sky", SIZE_WH, _PLACE, [], noise=rng.uniform(1, 2.5))
    starts_s = np.arange(2, duration_s - 12, _CROSSING_INTERVAL_S)
    movers = [traffic.crossing(rng, scene.scenery, start_s, rng.uniform(6, 12)) for start_s in starts_s]
    light = rng.uniform(0.75, 1.05)

    def dim(canvas: Floats, _: float) -> None:
        canvas *= light

    return replace(scene, movers=movers, behind=[*scene.behind, _turbines(rng)], in_front=[dim])


def _turbines(rng: np.random.Generator) -> Nuisance:
    turns_per_s, phases = rng.uniform(0.1, 0.25, len(_HUBS)), rng.random(len(_HUBS))

    def turn(canvas: Floats, time_s: float) -> None:
        layer = np.zeros(canvas.shape, np.uint8)

        def line(start_xy: Floats, end_xy: Floats, opacity: int, width_px: int) -> None:
            start, end = (np.rint(16 * point).astype(int).tolist() for point in (start_xy, end_xy))
            cv2.line(layer, start, end, opacity, width_px, cv2.LINE_AA, shift=4)

        for (x, y, radius_px), rate, phase in zip(_HUBS, turns_per_s, phases, strict=True):
            hub_xy = np.array([x, y], float)
            line(hub_xy, np.array([x, _GROUND_Y]), 70, 2)
            for angle in 2 * np.pi * (phase + rate * time_s + np.arange(3) / 3):
                blade_xy = radius_px * np.array([np.cos(angle), np.sin(angle)])
                line(hub_xy, hub_xy + blade_xy, 60, 1)
                if radius_px < _FAR_PX or np.sin(angle) < -0.2:
                    line(hub_xy + 0.88 * blade_xy, hub_xy + blade_xy, 255, 2)
        canvas += layer / np.float32(255) * (55 - canvas)

    return turn
