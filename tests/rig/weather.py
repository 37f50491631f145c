"""Generated scenes in which much moves, and there is nothing to find."""

import numpy as np

from motewatch_trainer.scenes import nuisances
from motewatch_trainer.scenes.camera import Camera, Optics
from motewatch_trainer.scenes.compression import any_x264
from motewatch_trainer.scenes.scene import Scene
from motewatch_trainer.scenes.scenery import View, landscape
from motewatch_trainer.scenes.textures import log_uniform

SIZE_WH, FPS = (640, 360), 10
WEATHERS: dict[str, View] = {"wind": "trees", "rain": "town", "water": "water"}


def bad_weather(name: str, seed: int) -> tuple[Scene, dict[str, str]]:
    """From a breeze to a gale, drizzle to a downpour, and ripples to glittering waves. With an encoder's settings."""
    rng = np.random.default_rng([11, list(WEATHERS).index(name), seed])
    scenery = landscape(rng, SIZE_WH, WEATHERS[name])
    sway_px = log_uniform(rng, 0.8, 4) if name == "wind" else 0.4
    behind = [nuisances.clouds(rng, scenery, 235, log_uniform(rng, 1, 8)), nuisances.wind(rng, scenery, sway_px, 4)]
    if name == "water":
        behind.append(nuisances.ripples(rng, scenery, log_uniform(rng, 4, 20), log_uniform(rng, 10, 150)))
    camera = Camera(rng, Optics(noise=log_uniform(rng, 1, 4)), SIZE_WH)
    scene = Scene(scenery, camera, [], behind, [nuisances.rain(rng, scenery)] if name == "rain" else [])
    return scene, any_x264(rng, FPS)
