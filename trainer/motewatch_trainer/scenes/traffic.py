"""Chooses what moves through a scene, and how."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats
from motewatch_trainer.scenes import shapes
from motewatch_trainer.scenes.movers import Mover
from motewatch_trainer.scenes.scenery import Scenery
from motewatch_trainer.scenes.textures import log_uniform

_STEP_S = 0.05
_GIANTS = (0.4, 0.4, 0.1, 0.1)


def random_traffic(rng: Generator, scenery: Scenery, duration_s: float, noise: float, count: int) -> list[Mover]:
    """`count` kinds of mover of every size, speed and contrast. Some come as a group, or follow along a lane."""
    movers = []
    for _ in range(count):
        place_xy = rng.random(2) * scenery.size_wh
        x, y = place_xy.astype(int)
        flying = bool(scenery.sky[y, x] > 0.5) or rng.random() < 0.3
        choices = shapes.FLYING if flying else shapes.GROUNDED
        shape = choices[rng.integers(len(choices))]
        if flying:
            size_px = log_uniform(rng, 1.8, 9 if shape is shapes.dot else 30)
            size_px = max(size_px, 0 if shape is shapes.dot else 4)
            speed = log_uniform(rng, 0.3, 4) if rng.random() < 0.3 else log_uniform(rng, 3, 260)
        else:
            size_px = log_uniform(rng, 2, 12) if shape is shapes.dot else log_uniform(rng, 4, 42)
            speed = size_px * log_uniform(rng, 0.12, 2 if shape is shapes.person else 7)
        heading = rng.uniform(0, 2 * np.pi)
        company = rng.integers(2, 5) if rng.random() < (0.35 if shape is shapes.person else 0.1) else 1
        passes = int(np.clip(duration_s * speed / max(scenery.size_wh) * rng.uniform(0.3, 1.2), 1, 7))
        in_lane = not flying and rng.random() < 0.6
        passes += int(rng.integers(4 if shape is shapes.person else 9)) * in_lane
        look = _look(rng, shape, size_px, heading, flying)
        if not flying and shape is not shapes.dot and rng.random() < 0.6:
            look = replace(look, shape=(shapes.any_walker if shape is shapes.person else shapes.any_vehicle)(rng))
        for _ in range(passes):
            if not in_lane:
                heading, place_xy = rng.uniform(0, 2 * np.pi), place_xy + rng.normal(0, 12, 2)
            times_s, path_xy = _path(rng, duration_s, speed, heading, flying, steady=in_lane)
            for member in range(company):
                start_xy = place_xy + rng.normal(0, size_px + 2, 2) * bool(member)
                own_xy = start_xy + path_xy + bool(member) * _wander(rng, len(times_s), 2, size_px / 4)
                painted = _painted(rng, look, scenery, start_xy, noise, flying)
                movers.append(replace(painted, times_s=times_s, path_xy=own_xy))
    return movers


def road(rng: Generator, scenery: Scenery, duration_s: float, noise: float) -> list[Mover]:
    """Lanes of vehicles under one sun, so close behind each other that every frame of a stack has one in each place."""
    size_px, heading = log_uniform(rng, 6, 36), rng.uniform(0, 2 * np.pi)
    look, middle_xy = _look(rng, shapes.car_front, size_px, heading, False), rng.uniform(0.3, 0.7, 2) * scenery.size_wh
    along_xy = np.array([np.cos(heading), np.sin(heading)]) * 0.75 * max(scenery.size_wh)
    speed, movers = size_px * log_uniform(rng, 0.6, 9), []
    crossing_s, gap_s = 1.5 * max(scenery.size_wh) / speed, max(size_px / speed * log_uniform(rng, 1.5, 8), 0.4)
    for lane in range(rng.integers(1, 5)):
        lane_xy = middle_xy + (lane - 1) * 1.4 * size_px * np.array([-np.sin(heading), np.cos(heading)])
        ends_xy, start_s = lane_xy + rng.choice([-1, 1], p=[0.2, 0.8]) * np.stack([-along_xy, along_xy]), -crossing_s
        while (start_s := start_s + gap_s * (0.8 + rng.exponential(0.8))) < duration_s:
            own = replace(look, shape=shapes.any_vehicle(rng), size_px=size_px * log_uniform(rng, 0.8, 1.3))
            path_xy = np.linspace(ends_xy[0], ends_xy[1], 3) + rng.normal(0, size_px / 8, 2)
            times_s = start_s + np.linspace(0, crossing_s, 3)
            movers.append(replace(_painted(rng, own, scenery, lane_xy, noise), times_s=times_s, path_xy=path_xy))
    return movers


def crowd(rng: Generator, scenery: Scenery, duration_s: float, noise: float) -> list[Mover]:
    """People of one size under one sun, who cross each other's paths, stop and go on."""
    size_px, movers = log_uniform(rng, 6, 40), []
    look = _look(rng, shapes.person, size_px, 0, False)
    for _ in range(rng.integers(3, 14)):
        place_xy, speed = rng.random(2) * scenery.size_wh, size_px * log_uniform(rng, 0.2, 1.6)
        times_s, path_xy = _path(rng, duration_s, speed, rng.uniform(0, 2 * np.pi), False, steady=False)
        own = replace(look, shape=shapes.any_walker(rng), swing_hz=log_uniform(rng, 0.7, 1.4))
        path_xy = place_xy + path_xy * (1, rng.uniform(0.3, 1))
        movers.append(replace(_painted(rng, own, scenery, place_xy, noise), times_s=times_s, path_xy=path_xy))
    return movers


def giant(rng: Generator, scenery: Scenery, duration_s: float, noise: float, size_px: float) -> Mover:
    """Something large and near, which passes close to the middle of the view."""
    shape = [shapes.any_walker(rng), shapes.any_vehicle(rng), shapes.bird, shapes.drone][rng.choice(4, p=_GIANTS)]
    place_xy, heading = rng.uniform(0.35, 0.65, 2) * scenery.size_wh, rng.choice([0, np.pi]) + rng.normal(0, 0.3)
    times_s, path_xy = _path(rng, duration_s, size_px * log_uniform(rng, 0.25, 2), heading, False, steady=True)
    look = replace(_look(rng, shape, size_px, heading, False), growth_per_px=0)
    return replace(_painted(rng, look, scenery, place_xy, noise), times_s=times_s, path_xy=place_xy + path_xy)


def parked(rng: Generator, scenery: Scenery, noise: float, count: int) -> list[Mover]:
    """Things that look like movers and never move, so that a model cannot go by looks alone."""
    things = []
    for mover in random_traffic(rng, scenery, 1, noise, count)[: 2 * count]:
        place_xy = mover.position_xy(0.5)
        x, y = np.clip(place_xy, 0, np.subtract(scenery.size_wh, 1)).astype(int)
        if scenery.sky[y, x] < 0.5 or (mover.shape is shapes.dot and rng.random() < 0.3):
            things.append(replace(mover, times_s=np.array([0.0, 1.0]), path_xy=np.stack([place_xy, place_xy])))
    return things


def crossing(rng: Generator, scenery: Scenery, start_s: float, duration_s: float) -> Mover:
    """One small but plain object that goes from one side to the other: a boat on water, otherwise a flyer."""
    width, _ = scenery.size_wh
    afloat = scenery.water.any() and rng.random() < 0.5
    share = (scenery.water if afloat else scenery.sky).mean(axis=1)
    rows = np.flatnonzero(share > 0.95 * share.max())
    ends_y = np.quantile(rows, rng.uniform(0.15, 0.8) + np.array([-1, 1]) * rng.uniform(-0.12, 0.12))
    times_s = np.arange(start_s, start_s + duration_s, _STEP_S)
    ends_x = rng.permutation([-8, width + 8])
    path_xy = np.linspace((ends_x[0], ends_y[0]), (ends_x[1], ends_y[1]), len(times_s))
    path_xy += _wander(rng, len(times_s), 3, 0.5 if afloat else 4)
    if afloat:
        return Mover(shapes.boat, rng.uniform(9, 16), times_s, path_xy, (215, 245))
    shape, size_px = [(shapes.dot, 3.5), (shapes.drone, 8), (shapes.bird, 8), (shapes.aircraft, 12)][rng.integers(4)]
    return Mover(shape, size_px * rng.uniform(0.85, 1.3), times_s, path_xy, (rng.uniform(30, 70),), swing_hz=3)


def _look(rng: Generator, shape: shapes.Shape, size_px: float, heading: float, flying: bool) -> Mover:
    angle = heading if shape is shapes.car_top else rng.normal(0, 0.35 if flying else 0.05)
    return Mover(
        shape,
        size_px,
        np.empty(0),
        np.empty((0, 2)),
        (),
        angle=angle,
        shadow_depth=rng.uniform(0.2, 0.7),
        shadow_width=rng.uniform(0, 0.05 if shape is shapes.person else 0.3),
        stretch=log_uniform(rng, 0.75, 1.4),
        swing_hz=log_uniform(rng, 1, 8 if flying else 2),
        growth_per_px=0 if flying else rng.uniform(0, 0.012) * rng.integers(2),
        shadow_xy=None if flying or rng.random() < 0.5 else (rng.normal(0, 1.2), rng.uniform(-0.6, 0.5)),
    )


def _path(
    rng: Generator, duration_s: float, speed: float, heading: float, flying: bool, steady: bool
) -> tuple[Floats, Floats]:
    """A path that passes the origin at some moment of the scene."""
    times_s = np.arange(-1, duration_s + 1, _STEP_S)
    turns, surges = _wander(rng, len(times_s), rng.uniform(1, 5), 1).T
    headings = heading + turns * (0.05 if steady else log_uniform(rng, 0.03, 1.5))
    speeds = speed * np.exp(0.25 * surges)
    if rng.random() < 0.25:
        stop_s, pause_s = rng.uniform(0, duration_s), rng.uniform(0.5, 3.5)
        speeds *= (2 * (np.abs(times_s - stop_s) - pause_s)).clip(0, 1)
    path_xy = np.cumsum(_STEP_S * speeds[:, None] * np.stack([np.cos(headings), np.sin(headings)], axis=1), axis=0)
    path_xy += _wander(rng, len(times_s), 0.6, log_uniform(rng, 0.1, 1) if flying else 0.08)
    return times_s, path_xy - path_xy[int((1 + rng.uniform(0, duration_s)) / _STEP_S)]


def _wander(rng: Generator, steps: int, period_s: float, spread: float) -> Floats:
    """Two smooth random series."""
    phases = np.arange(steps)[:, None, None] * _STEP_S / period_s * rng.uniform(0.5, 3, (2, 4))
    series: Floats = spread * np.sin(phases + rng.uniform(0, 2 * np.pi, (2, 4))).sum(axis=2) / 2**0.5
    return series


def _painted(
    rng: Generator, look: Mover, scenery: Scenery, place_xy: Floats, noise: float, flying: bool = False
) -> Mover:
    """In tones that show against the scenery at that place."""
    x, y = np.clip(place_xy, 0, np.subtract(scenery.size_wh, 1)).astype(int)
    behind = float(scenery.luma[y, x])
    faintest = (7 + 2 * noise) * max(3.5 / look.size_px, 1)
    contrast = log_uniform(rng, faintest if flying else 2 * faintest, max(170, 2.5 * faintest))
    contrast *= 1 if rng.random() * 255 > behind else -1
    parts = 1 + rng.normal(0, 0.25 if flying else 0.9, 6) * (0.3, 1, 1, 1, 1, 1)
    parts[2] = parts[1]  # Both legs, or both rotors.
    if flying and rng.random() < 0.5:
        return replace(look, tones=tuple(contrast * parts), glows=True)
    if not flying and look.size_px > 8 and rng.random() < 0.7:
        cells = int(rng.integers(3, 5 + int(look.size_px) // 4))
        look = replace(look, markings=rng.standard_normal((cells, cells), np.float32) * log_uniform(rng, 3, 35))
    return replace(look, tones=tuple((behind + contrast * parts).clip(0, 255)))
