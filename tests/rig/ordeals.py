"""Generated scenes with one object that is hard to keep as one track."""

from dataclasses import replace

import numpy as np

from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_trainer.scenes import nuisances, shapes, traffic
from motewatch_trainer.scenes.camera import Camera, Optics
from motewatch_trainer.scenes.movers import Mover
from motewatch_trainer.scenes.scene import Scene
from motewatch_trainer.scenes.scenery import landscape
from motewatch_trainer.scenes.textures import Size, fractal
from tests.rig.scoring import tally

Ordeal = tuple[Scene, float]
"""With its length in seconds."""

FPS = 10
_SMALL_WH = (256, 144)


def stopping(seed: int, stop_s: float = 25) -> Ordeal:
    """Something comes, stays in front of the ground for far longer than the model remembers, and goes."""
    rng = np.random.default_rng([1, seed])
    scenery, y = landscape(rng, _SMALL_WH, "town"), rng.uniform(90, 130)
    scenery = replace(scenery, cover=np.zeros_like(scenery.cover))
    shape, size_px = [(shapes.person, 14), (shapes.car_side, 16), (shapes.drone, 8), (shapes.dot, 4)][seed % 4]
    times_s, path_x = np.array([1, 5, 5 + stop_s, 9 + stop_s]), np.array([40, 128, 128, 216])
    tone = 30 if scenery.luma[int(y), 40:216].mean() > 120 else 225
    mover = Mover(shape, size_px, times_s, np.column_stack([path_x, [y] * 4]), (tone,))
    return Scene(scenery, Camera(rng, Optics(noise=2, flicker=0.02), _SMALL_WH), [mover]), 9 + stop_s


def behind_leaves(seed: int, hidden_s: float = 3) -> Ordeal:
    """A flyer passes behind a tree in the wind, which has a few gaps."""
    rng = np.random.default_rng([2, seed])
    scenery = landscape(rng, _SMALL_WH, "sky")
    from_middle_px = np.abs(np.arange(_SMALL_WH[0]) - 128)
    crown = (0.25 * (40 - from_middle_px).clip(None, 6) + fractal(rng, _SMALL_WH, 8, 0.9)).clip(0, 1).astype(np.float32)
    luma = scenery.luma + crown * (70 + 18 * fractal(rng, _SMALL_WH, 12, 0.8) - scenery.luma)
    scenery = replace(scenery, luma=luma, sky=scenery.sky * (1 - crown), foliage=crown, cover=crown)
    duration_s = hidden_s * _SMALL_WH[0] / 80
    mover, wind = traffic.crossing(rng, scenery, 1, duration_s), nuisances.wind(rng, scenery, sway_px=1, flutter=3)
    return Scene(scenery, Camera(rng, Optics(noise=1.5), _SMALL_WH), [mover], [wind]), duration_s + 1


def large(seed: int, share: float, size_wh: Size = (640, 360)) -> Ordeal:
    """A vehicle that is this share of the frame's width, or a walker that share of its height, crosses the view."""
    rng = np.random.default_rng([3, seed])
    scenery, (width, height) = landscape(rng, size_wh, "town"), size_wh
    scenery, size_px = replace(scenery, cover=np.zeros_like(scenery.cover)), share * size_wh[seed % 2]
    shape = (shapes.any_vehicle, shapes.any_walker)[seed % 2](rng)
    path_xy = np.array([(-size_px / 2, 0.65 * height), (width + size_px / 2, 0.7 * height)])
    tones, markings = tuple(rng.choice([25, 50, 200, 235], 6).tolist()), 12 * rng.standard_normal((12, 12), np.float32)
    mover = Mover(shape, size_px, np.array([2.0, 9]), path_xy, tones, swing_hz=1, markings=markings)
    return Scene(scenery, Camera(rng, Optics(noise=2), size_wh), [mover]), 9.5


def followed(model: Model, ordeal: Ordeal) -> tuple[int, float]:
    """How many tracks there were, and the share of the object's frames in which it was shown."""
    scene, duration_s = ordeal
    frames, truth = zip(*scene.play(duration_s, FPS), strict=True)
    results = list(Detector(model).run(frames))
    ids = {track_id for result in results for track_id in result.open_tracks}
    return len(ids), float(np.mean(tally(results, truth).hits > 0))
