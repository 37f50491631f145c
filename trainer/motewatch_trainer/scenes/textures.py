"""Random fields, still and moving."""

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats

Size = tuple[int, int]
"""Width and height."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def blobs(rng: Generator, size_wh: Size, cell_px: float, stretch: float = 1.0) -> Floats:
    """Smooth noise of about unit spread, with features `cell_px` high and `stretch` times as wide."""
    width, height = size_wh
    shape = (int(height / cell_px) + 2, int(width / (cell_px * stretch)) + 2)
    return cv2.resize(rng.standard_normal(shape, np.float32), size_wh, interpolation=cv2.INTER_CUBIC)


def fractal(rng: Generator, size_wh: Size, largest_px: float, roughness: float = 0.55, stretch: float = 1.0) -> Floats:
    """Blobs of every size down to a pixel or two, each half the last and `roughness` times as strong."""
    weights = (roughness ** np.arange(max(int(np.log2(largest_px)), 1))).astype(np.float32)
    weights /= np.linalg.norm(weights)
    field: Floats = np.sum(
        [weight * blobs(rng, size_wh, largest_px / 2**octave, stretch) for octave, weight in enumerate(weights)], axis=0
    )
    return field


def soften(field: Floats, sigma_px: float) -> Floats:
    return cv2.GaussianBlur(field, (0, 0), sigma_px)


class Churn:
    """A field of about unit spread that changes smoothly and never repeats, at about `hertz`."""

    def __init__(self, rng: Generator, fields: list[Floats], hertz: float) -> None:
        self._fields = np.stack(fields) * np.float32((2 / len(fields)) ** 0.5)
        self._radians_per_s = 2 * np.pi * hertz * np.exp(rng.uniform(-0.8, 0.8, len(fields)))
        self._phases = rng.uniform(0, 2 * np.pi, len(fields))

    def at(self, time_s: float) -> Floats:
        weights = np.sin(self._radians_per_s * time_s + self._phases).astype(np.float32)
        field: Floats = np.einsum("k,k...->...", weights, self._fields)
        return field


def wobble(rng: Generator, hertz: float) -> Churn:
    """A wandering x and y."""
    return Churn(rng, list(rng.standard_normal((6, 2), np.float32)), hertz)
