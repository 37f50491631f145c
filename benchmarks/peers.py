"""Other ways to find small moving things, each in the place of a model, so that one pipeline and tracker run all."""

import math
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.detection.model import MIN_SCORE, Model
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stack

_MOST_BOXES = 100


class _Classical(Model):
    def __init__(self, name: str, *offsets_s: float) -> None:
        self.path = Path(name)
        self.metadata = ModelMetadata(name=name, stack=StackSpec(offsets_s=offsets_s), classes=("",), threshold=0.5)


def _best(xyxy: Floats, strength: Floats, half: float) -> Floats:
    """Rows in which a strength of `half` scores 0.5."""
    rows = np.column_stack([xyxy, strength / (strength + half), np.zeros(len(xyxy))])
    return rows[np.argsort(-strength)[:_MOST_BOXES]]


class Mog2(_Classical):
    """OpenCV's background model, and the blobs of its mask, scored by their area."""

    def __init__(self, variance: float, blur_px: int, half_px: float) -> None:
        super().__init__("MOG2", 0)
        self._make = partial(cv2.createBackgroundSubtractorMOG2, varThreshold=variance, detectShadows=False)
        self._subtractor, self._blur_px, self._half_px, self._last_s = self._make(), blur_px, half_px, math.inf

    def rows(self, stack: Stack, least: float = MIN_SCORE) -> Floats:
        if not 0 < stack.frame.time_s - self._last_s < 1:
            self._subtractor = self._make()
        self._last_s = stack.frame.time_s
        mask = self._subtractor.apply(cv2.GaussianBlur(stack.planes[0], (self._blur_px,) * 2, 0))
        blobs = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5))))[2][1:]
        return _best(np.hstack([blobs[:, :2], blobs[:, :2] + blobs[:, 2:4]]), blobs[:, 4], self._half_px)


class Differences(_Classical):
    """Peaks of the smaller of a frame's differences from one before and one after."""

    def __init__(self, offset_s: float, blur_px: int, half_levels: float) -> None:
        super().__init__("differences", 0, -offset_s, offset_s)
        self._blur_px, self._half_levels = blur_px, half_levels

    def rows(self, stack: Stack, least: float = MIN_SCORE) -> Floats:
        now, before, after = stack.planes
        change = cv2.GaussianBlur(cv2.min(cv2.absdiff(now, before), cv2.absdiff(now, after)), (self._blur_px,) * 2, 0)
        peaks = (change == cv2.dilate(change, np.ones((15, 15)))) & (change >= 3)
        y, x = np.divmod(np.flatnonzero(peaks), change.shape[1])
        return _best(np.column_stack([x - 4, y - 4, x + 5, y + 5]), change[y, x].astype(float), self._half_levels)


class ThroughSahi(Model):
    """SAHI's own slicing and merging, round the same ONNX file as runs on whole frames."""

    def __init__(self, path: Path, slice_px: int, device: str = "cpu") -> None:
        super().__init__(path, device=device)
        predict, found = import_module("sahi.predict"), import_module("sahi.prediction").ObjectPrediction

        def infer(own: Any, rgb: Image) -> None:
            own.rows = self._look(self.outputs, 0.02, cv2.split(rgb))[:_MOST_BOXES]

        def convert(own: Any, shift_amount_list: list[Any], full_shape_list: object) -> None:
            shift_xy = np.ravel(shift_amount_list).tolist()
            boxes = [found(row[:4], 0, "", None, row[4], shift_xy) for row in own.rows.clip(0).tolist()]
            own._object_prediction_list_per_image = [boxes]

        methods = {"perform_inference": infer, "_create_object_prediction_list_from_original_predictions": convert}
        wrapped = type("Wrapped", (import_module("sahi.models.base").DetectionModel,), methods)
        sizes = {"slice_height": slice_px, "slice_width": slice_px, "verbose": 0}
        self._sliced = partial(predict.get_sliced_prediction, detection_model=wrapped(load_at_init=False), **sizes)

    def rows(self, stack: Stack, least: float = MIN_SCORE) -> Floats:
        if not hasattr(self, "_sliced"):  # The trial run, on loading.
            return super().rows(stack, least)
        width, height = stack.frame.size_wh
        boxes = self._sliced(np.dstack(stack.planes)[:height, :width]).object_prediction_list
        return np.array([[*box.bbox.to_xyxy(), box.score.value, 0] for box in boxes]).reshape(-1, 6)
