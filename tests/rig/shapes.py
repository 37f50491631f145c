"""Pictures of bright bars, and detectors that measure them exactly."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.geometry import turned
from motewatch_edge.detection.metadata import METADATA_KEY
from tests.rig.models import from_text

_MOMENTS = """
    zero = Constant<value = float {0}>()
    one = Constant<value = float {1}>()
    half = Constant<value = float {0.5}>()
    tiny = Constant<value = float {0.0001}>()
    three = Constant<value = float {3}>()
    level = Constant<value = float {150}>()
    best = Constant<value = float {0.9}>()
    degrees = Constant<value = float {57.29578}>()
    across = Constant<value = int64 {3}>()
    down = Constant<value = int64 {2}>()
    shape = Constant<value = int64[2] {1, 7}>()
    grey = Cast<to = 1>(frame_0)
    bright = Greater(grey, level)
    mask = Where(bright, one, zero)
    count = ReduceSum(mask)
    total = Add(count, tiny)
    weight = Div(mask, total)
    ones = Max(mask, one)
    xs = CumSum(ones, across)
    ys = CumSum(ones, down)
    wx = Mul(weight, xs)
    wy = Mul(weight, ys)
    mx = ReduceSum(wx)
    my = ReduceSum(wy)
    dx = Sub(xs, mx)
    dy = Sub(ys, my)
    wdx = Mul(weight, dx)
    wdy = Mul(weight, dy)
    wxx = Mul(wdx, dx)
    wyy = Mul(wdy, dy)
    wxy = Mul(wdx, dy)
    xx = ReduceSum(wxx)
    yy = ReduceSum(wyy)
    xy = ReduceSum(wxy)
    middle = Mean(xx, yy)
    lean = Sub(middle, yy)
    both = Concat<axis = 3>(lean, xy)
    reach = ReduceL2(both)
    run = Sum(lean, reach, tiny)
    slope = Div(xy, run)
    radians = Atan(slope)
    angle = Mul(radians, degrees)
    long = Add(middle, reach)
    short = Sub(middle, reach)
    spread = Concat<axis = 3>(long, short)
    positive = Abs(spread)
    squared = Mul(positive, three)
    half_wh = Sqrt(squared)
    counted_xy = Concat<axis = 3>(mx, my)
    centre_xy = Sub(counted_xy, half)
    low_xy = Sub(centre_xy, half_wh)
    high_xy = Add(centre_xy, half_wh)
    score = Min(count, best)
    kind = Min(count, one)
    row = Concat<axis = 3>(low_xy, high_xy, score, kind, angle)
    boxes = Reshape(row, shape)
"""


def bar_finder(path: Path, classes: Sequence[str] = ("car", "boat"), **facts: object) -> Path:
    """An oriented model that takes all that is bright for one bar, of its second class."""
    own = {"format_version": 2, "name": "bars", "stack": {"offsets_s": [0]}, "output": "oriented", "threshold": 0.5}
    text = f"g (uint8[1,1,h,w] frame_0) => (float[1,7] boxes) {{ {_MOMENTS} }}"
    return from_text(path, text, {METADATA_KEY: json.dumps(own | {"classes": classes} | facts)})


def bar(centre_xy: Sequence[float], size_wh: Sequence[float], degrees: float) -> Floats:
    """Its corners."""
    half_wh = np.divide(size_wh, 2)
    corners: Floats = turned(np.array([[*centre_xy - half_wh, *centre_xy + half_wh]]), np.array([degrees]))[0]
    return corners


def painted(image: Image, corners: Floats, level: int = 240) -> Image:
    """A pixel is painted if its centre is inside."""
    (left, top), (right, bottom) = corners.min(axis=0).clip(0).astype(int), corners.max(axis=0).astype(int) + 1
    window = image[top:bottom, left:right]
    ys, xs = np.indices(window.shape[:2]) + np.array([top, left])[:, None, None] + 0.5
    sides = zip(corners, np.roll(corners, -1, axis=0) - corners, strict=True)
    window[np.all([run * (ys - y) >= rise * (xs - x) for (x, y), (run, rise) in sides], axis=0)] = level
    return image


def blobs(plane: Image, oriented: bool) -> Floats:
    """A row round each patch that is not black."""
    rows = []
    for contour in cv2.findContours(np.ascontiguousarray(plane), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if oriented:
            centre_xy, size_wh, degrees = map(np.array, cv2.minAreaRect(contour))
            rows.append([*centre_xy - size_wh / 2, *centre_xy + size_wh / 2 + 1, 0.9, 0, degrees])
        else:
            left, top, width, height = cv2.boundingRect(contour)
            rows.append([left, top, left + width, top + height, 0.9, 0])
    return np.array(rows, float).reshape(-1, 6 + oriented)
