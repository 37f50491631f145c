"""Outlines of the things that move, as polygons about one unit across, facing right."""

from collections.abc import Callable

import numpy as np

from motewatch_edge.arrays import Floats

Parts = list[Floats]
Shape = Callable[[float], Parts]
"""Takes the swing of wings or legs, from -1 to 1."""

_CIRCLE = np.stack([np.cos(np.arange(10) * np.pi / 5), np.sin(np.arange(10) * np.pi / 5)], axis=1)


def _oval(x: float, y: float, wide: float, tall: float) -> Floats:
    return np.asarray(_CIRCLE * (wide / 2, tall / 2) + (x, y))


def _polygon(*xy: float) -> Floats:
    return np.array(xy).reshape(-1, 2)


def _slab(left: float, top: float, right: float, bottom: float) -> Floats:
    return _polygon(left, top, right, top, right, bottom, left, bottom)


def dot(swing: float) -> Parts:
    return [_oval(0, 0, 1, 0.8)]


def drone(swing: float) -> Parts:
    rotors = [_oval(side * 0.34, -0.12, 0.32, 0.1) for side in (-1, 1)]
    return [_slab(-0.36, -0.08, 0.36, 0.02), *rotors, _oval(0, 0.04, 0.4, 0.34)]


def bird(swing: float) -> Parts:
    wings = [_polygon(0, 0.1, side * 0.5, swing * 0.32, side * 0.22, swing * 0.2 - 0.13, 0, -0.08) for side in (-1, 1)]
    return [*wings, _oval(0, 0, 0.32, 0.26)]


def aircraft(swing: float) -> Parts:
    tail, wing = _polygon(-0.5, -0.24, -0.3, 0, -0.48, 0), _polygon(0.15, 0, -0.2, 0.18, -0.1, 0)
    return [tail, wing, _oval(0, 0, 1, 0.18)]


def person(swing: float) -> Parts:
    legs = [_polygon(-0.1, 0, 0.1, 0, step + 0.05, 0.5, step - 0.05, 0.5) for step in (-0.14 * swing, 0.14 * swing)]
    return [_oval(0, -0.12, 0.33, 0.5), *legs, _oval(0, -0.42, 0.15, 0.16)]


def car_side(swing: float) -> Parts:
    wheels = [_oval(side * 0.3, 0.17, 0.18, 0.18) for side in (-1, 1)]
    return [_slab(-0.5, -0.06, 0.5, 0.16), _polygon(-0.38, -0.06, -0.26, -0.24, 0.14, -0.24, 0.3, -0.06), *wheels]


def car_front(swing: float) -> Parts:
    body = _polygon(-0.5, 0.3, -0.5, -0.05, -0.34, -0.45, 0.34, -0.45, 0.5, -0.05, 0.5, 0.3)
    glass, lamps = (
        _polygon(-0.4, -0.05, -0.3, -0.3, 0.3, -0.3, 0.4, -0.05),
        [_oval(x, 0.16, 0.2, 0.1) for x in (-0.33, 0.33)],
    )
    return [body, glass, _slab(-0.48, 0.28, 0.48, 0.45), _slab(-0.2, 0.1, 0.2, 0.22), *lamps]


def car_top(swing: float) -> Parts:
    return [_slab(-0.5, -0.22, 0.5, 0.22), _slab(0.1, -0.19, 0.24, 0.19), _slab(-0.36, -0.19, -0.26, 0.19)]


def boat(swing: float) -> Parts:
    return [_polygon(-0.5, 0, 0.5, -0.04, 0.34, 0.18, -0.46, 0.18), _slab(-0.25, -0.2, 0.1, 0)]


FLYING: tuple[Shape, ...] = (dot, dot, drone, bird, bird, aircraft)
GROUNDED: tuple[Shape, ...] = (dot, person, person, person, car_side, car_front, car_front, car_top, boat)
