"""Ready-made scenes: a fair day for people to look at, and anything at all for training."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from motewatch_trainer.scenes import nuisances, traffic
from motewatch_trainer.scenes.camera import Camera, Optics
from motewatch_trainer.scenes.scene import Scene
from motewatch_trainer.scenes.scenery import VIEWS, Scenery, View, landscape
from motewatch_trainer.scenes.textures import Size, log_uniform


def fair_day(view: View, size_wh: Size, seed: int, crossings_s: list[tuple[float, float]], noise: float = 1.2) -> Scene:
    """A light breeze and drifting cloud, with one object crossing for each start and duration given."""
    rng = np.random.default_rng(seed)
    scenery = landscape(rng, size_wh, view)
    behind = [nuisances.clouds(rng, scenery, tone=238, speed=2), nuisances.wind(rng, scenery, sway_px=0.6, flutter=2)]
    if scenery.water.any():
        behind.append(nuisances.ripples(rng, scenery, strength=6, glint=25))
    movers = [traffic.crossing(rng, scenery, start_s, duration_s) for start_s, duration_s in crossings_s]
    return Scene(scenery, Camera(rng, Optics(noise=noise), size_wh), movers, behind)


def random_landscape(rng: Generator, size_wh: Size) -> Scenery:
    """Part of a landscape, by day or by a thermal camera, in any contrast."""
    width, height = size_wh
    whole = landscape(rng, (width, round(height * log_uniform(rng, 1, 2.5))), VIEWS[rng.integers(len(VIEWS))])
    top = round((whole.size_wh[1] - height) * max(rng.uniform(-0.2, 1), 0) ** 0.5)
    luma, *masks = (
        part[top : top + height] for part in (whole.luma, whole.sky, whole.foliage, whole.water, whole.cover)
    )
    gain = log_uniform(rng, 0.35, 1.4) * rng.choice([-1, 1], p=[0.35, 0.65])
    return Scenery(((luma - luma.mean()) * gain + rng.uniform(70, 170)).clip(0, 255).astype(np.float32), *masks)


def any_day(
    rng: Generator, optics: Optics, make_scenery: Callable[[Size], Scenery], size_wh: Size, duration_s: float
) -> Scene:
    """Random weather and traffic. `make_scenery` is given the size that the camera's shake calls for."""
    width, height = size_wh
    scenery = make_scenery((width + 2 * optics.margin_px, height + 2 * optics.margin_px))
    for thing in traffic.parked(rng, scenery, optics.noise, int(rng.integers(6))):
        thing.draw(scenery.luma, scenery, 0.5, optics.noise)
    behind = []
    if scenery.sky.any() and rng.random() < 0.6:
        tone = float(np.average(scenery.luma, weights=scenery.sky)) + rng.choice([-1, 1]) * log_uniform(rng, 10, 130)
        behind.append(nuisances.clouds(rng, scenery, tone, log_uniform(rng, 0.2, 10)))
    if scenery.foliage.any() and rng.random() < 0.8:
        behind.append(nuisances.wind(rng, scenery, log_uniform(rng, 0.25, 5), log_uniform(rng, 0.3, 12)))
    if scenery.water.any():
        behind.append(nuisances.ripples(rng, scenery, log_uniform(rng, 2, 25), log_uniform(rng, 3, 200)))
    if rng.random() < 0.25:
        behind.append(nuisances.stalks(rng, scenery))
    chances = {nuisances.shadows: 0.15, nuisances.rain: 0.08, nuisances.insects: 0.08, nuisances.lamps: 0.1}
    chances[nuisances.floodlight] = 0.08
    in_front = [make(rng, scenery) for make, chance in chances.items() if rng.random() < chance]
    count = rng.poisson(width * height / 14_000 * rng.choice([0, 0.5, 1, 2], p=[0.15, 0.4, 0.33, 0.12]))
    movers = traffic.random_traffic(rng, scenery, duration_s, optics.noise, count)
    if scenery.sky.mean() < 0.6 and rng.random() < 0.27:
        movers = movers[:2] + (traffic.road, traffic.crowd)[rng.integers(2)](rng, scenery, duration_s, optics.noise)
    if rng.random() < 0.1:
        movers.insert(0, traffic.giant(rng, scenery, duration_s, optics.noise, log_uniform(rng, 36, 220)))
    return Scene(scenery, Camera(rng, optics, size_wh), movers, behind, in_front)
