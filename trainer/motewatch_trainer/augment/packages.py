"""The MoonNet paper's augmentation packages, and the warp that they share. The default one is YOLOv8's own."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.geometry import bounds
from motewatch_trainer.augment.sample import PADDING, Piece
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.training.settings import PackageName

_MOST_TILT = 0.9


@dataclass(frozen=True)
class Package:
    """Each change is drawn evenly from up to this much, either way."""

    hsv: tuple[float, float, float] = (0.015, 0.7, 0.4)
    rotation_deg: float = 0
    translation: float = 0.1
    scale: float = 0.5
    shear_deg: float = 0
    perspective: float = 0
    flip_chance_xy: tuple[float, float] = (0.5, 0)

    def homography(self, rng: Generator, size_px: int) -> Floats:
        """From a mosaic of twice that size to a training picture."""
        tilt_xy, shear_xy, shift_xy, (turn, zoom) = rng.uniform(-1, 1, (4, 2))
        tilt, matrix = np.eye(3), np.eye(3)
        tilt_xy *= self.perspective
        # Were the horizon to cross the mosaic, what lies beyond it would come back into view, mirrored.
        tilt[2, :2] = tilt_xy / max(np.abs(tilt_xy).sum() * size_px / _MOST_TILT, 1)
        shear = np.eye(2) + np.diag(np.tan(np.radians(shear_xy * self.shear_deg)))[::-1]
        mirror = np.diag(np.where(rng.random(2) < self.flip_chance_xy, -1, 1))
        matrix[:2] = mirror @ shear @ cv2.getRotationMatrix2D((0, 0), turn * self.rotation_deg, 1 + zoom * self.scale)
        whole: Floats = _shift((0.5 + shift_xy * self.translation) * size_px) @ matrix @ tilt @ _shift(-size_px)
        return whole


PACKAGES: dict[PackageName, Package] = {
    "default": Package(),
    "geometric": Package(
        rotation_deg=45, translation=0.25, scale=0.7, shear_deg=10, perspective=0.001, flip_chance_xy=(0.5, 0.5)
    ),
    "colour": Package(hsv=(0.25, 1, 0.8)),
}


def warped(planes: Image, labels: Labels, homography: Floats, size_px: int) -> Piece:
    """The planes' regions must be black already. They come back as ignored boxes, whose bounds are not painted."""
    of_centres = _shift(-0.5) @ homography @ _shift(0.5)  # OpenCV counts from the centre of the first pixel.
    warp, matrix = (cv2.warpPerspective, of_centres) if homography[2, :2].any() else (cv2.warpAffine, of_centres[:2])
    moved = labels.outline @ homography[:, :2].T + homography[:, 2]
    corners = moved[..., :2] / moved[..., 2:].clip(1e-3)
    labels = replace(
        labels,
        xyxy=bounds(corners),
        kind=np.minimum(labels.kind, Kind.IGNORED),
        corners=None if labels.corners is None else corners,
    )
    return Piece([warp(plane, matrix, (size_px, size_px), borderValue=(PADDING,)) for plane in planes], labels)


def _shift(by_xy: Floats | float) -> Floats:
    matrix = np.eye(3)
    matrix[:2, 2] = by_xy
    return matrix
