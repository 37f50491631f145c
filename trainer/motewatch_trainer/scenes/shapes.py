"""Outlines of the things that move, as polygons about one unit across, facing right."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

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


def any_vehicle(rng: Generator) -> Shape:
    """A body, a cabin with its glass, and a dark underside, in any proportions: a car, van or lorry from any side."""
    tall = rng.uniform(0.2, 0.5)
    waist, lean = tall * rng.uniform(-0.5, 0.3), rng.uniform(0, 0.18)
    left, right = rng.uniform(-0.5, -0.2), rng.uniform(0.05, 0.5)
    cabin = _polygon(left, waist, left + lean, -tall, right - lean, -tall, right, waist)
    glass = (cabin - cabin.mean(axis=0)) * rng.uniform(0.5, 0.9, 2) + cabin.mean(axis=0)
    wheels = [_oval(side * 0.32, 0.8 * tall, 0.22, 0.4 * tall) for side in (-1, 1)]
    parts = [_slab(-0.5, waist, 0.5, 0.75 * tall), *wheels, cabin, glass, _slab(-0.45, 0.55 * tall, 0.45, 0.85 * tall)]
    return lambda _: parts


def any_walker(rng: Generator) -> Shape:
    """Of any build, with swinging arms, and perhaps a coat or a bag."""
    wide, hem, stride, stoop = rng.uniform(0.2, 0.42), rng.uniform(0, 0.3), rng.uniform(0.02, 0.22), rng.normal(0, 0.04)
    trunk = _polygon(stoop - wide / 2, -0.34, stoop + wide / 2, -0.34, 0.42 * wide, hem, -0.42 * wide, hem)
    bag = [_oval(rng.choice([-0.6, 0.6]) * wide, rng.uniform(-0.2, 0.2), 0.16, 0.2)] * (rng.random() < 0.3)

    def walker(swing: float) -> Parts:
        def limbs(top: float, out: float, thick: float, length: float) -> Parts:
            ends = [(side * out, side * (out + stride * swing)) for side in (-1, 1)]
            return [
                _polygon(a - thick, top, a + thick, top, b + thick / 2, top + length, b - thick / 2, top + length)
                for a, b in ends
            ]

        head = _oval(1.5 * stoop, -0.42, 0.14, 0.16)
        return [trunk, *limbs(hem, wide / 5, wide / 4, 0.5 - hem), head, *limbs(-0.3, wide / 2, 0.04, 0.35), *bag]

    return walker


FLYING: tuple[Shape, ...] = (dot, dot, drone, bird, bird, aircraft)
GROUNDED: tuple[Shape, ...] = (dot, person, person, person, car_side, car_front, car_front, car_top, boat)
