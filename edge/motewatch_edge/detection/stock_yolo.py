"""Models as Ultralytics exports them to ONNX, for upright or oriented boxes. They see one colour frame at a time."""

import ast
from collections.abc import Sequence

import cv2
import numpy as np
from onnxruntime import InferenceSession
from scipy.spatial.distance import cdist

from motewatch_edge.arrays import Floats, Image, Ints
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.detection.tiles import Tiling
from motewatch_edge.stacks.spec import StackSpec

_THRESHOLD = 0.25  # These three are Ultralytics' own defaults, which its models are tuned to.
_IOU = 0.7
_GREY = 114
_MIN_SCORE = 0.01
_MAX_CANDIDATES = 3000
_MAX_BOXES = 1000  # Ultralytics' 300 is too few for a tile of a car park.


class StockYolo:
    """A model of fixed size sees its planes scaled to fit. One exported with dynamic=True sees them as they are."""

    def __init__(self, session: InferenceSession) -> None:
        facts = session.get_modelmeta().custom_metadata_map
        if (task := facts.get("task", "detect")) not in ("detect", "obb"):
            raise ValueError(f"it is a model for the task {task!r}, and only 'detect' and 'obb' models run")
        (self._input,), self._session = session.get_inputs(), session
        self._fixed, self._stride = isinstance(self._input.shape[3], int), int(facts["stride"])
        self._gives_boxes = facts.get("end2end") == "True" or ast.literal_eval(facts.get("args", "{}")).get("nms")
        names = ast.literal_eval(facts["names"])
        side_px = min(self._input.shape[2:] if self._fixed else ast.literal_eval(facts.get("imgsz", "[640]")))
        self.tiling = Tiling.unscaled(side_px)
        self.metadata = ModelMetadata(
            name="yolo",
            stack=StackSpec(offsets_s=(0,), colour="rgb"),
            classes=tuple(str(names[index]) for index in range(len(names))),
            output="oriented" if task == "obb" else "boxes",
            threshold=_THRESHOLD,
            tiling=self.tiling if task == "obb" else None,
        )

    def __call__(self, planes: Sequence[Image]) -> Sequence[Floats]:
        size_wh = np.array(planes[0].shape[::-1])
        outer_wh = np.array(self._input.shape[:1:-1]) if self._fixed else -(-size_wh // self._stride) * self._stride
        scale = min(outer_wh / size_wh) if self._fixed else 1
        inner_wh = np.rint(size_wh * scale).clip(1).astype(int)
        left, top = (outer_wh - inner_wh) // 2
        blob = np.full((1, 3, *outer_wh[::-1]), _GREY / 255, np.float16 if "16" in self._input.type else np.float32)
        for plane, inner in zip(planes, blob[0, :, top : top + inner_wh[1], left : left + inner_wh[0]], strict=True):
            np.multiply(plane if scale == 1 else cv2.resize(plane, inner_wh.tolist()), np.float32(1 / 255), out=inner)
        rows = self._rows(self._session.run(None, {self._input.name: blob})[0][0].astype(np.float32, copy=False))
        rows[:, :4] = (rows[:, :4] - (left, top, left, top)) / scale
        return [rows]

    def _rows(self, output: Floats) -> Floats:
        oriented = self.metadata.output == "oriented"
        if self._gives_boxes and not oriented:
            return output
        if not self._gives_boxes:
            output = _candidates(output, len(self.metadata.classes))
            output = output[(_unbeaten_oriented if oriented else _unbeaten_upright)(output)[:_MAX_BOXES]]
        centre_xy, half_wh = output[:, :2], output[:, 2:4] / 2
        return np.hstack([centre_xy - half_wh, centre_xy + half_wh, output[:, 4:6], np.degrees(output[:, 6:])])


def _candidates(output: Floats, classes: int) -> Floats:
    """From a column for each anchor to rows of centre, size, score, class and any radians, best first."""
    score = output[4 : 4 + classes].max(axis=0)
    anchors = np.flatnonzero(score >= _MIN_SCORE)
    anchors = anchors[np.argsort(-score[anchors], kind="stable")[:_MAX_CANDIDATES]]
    box, scores, radians = np.split(output[:, anchors], [4, 4 + classes])
    return np.vstack([box, score[anchors], scores.argmax(axis=0), radians]).T


def _unbeaten_upright(rows: Floats) -> Ints:
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]]).tolist()
    return np.array(cv2.dnn.NMSBoxesBatched(boxes, rows[:, 4].tolist(), rows[:, 5].astype(int).tolist(), 0, _IOU), int)


def _unbeaten_oriented(rows: Floats) -> Ints:
    """Ultralytics' rule: a box goes if any better one, kept or not, is like it by ProbIoU, which is one less the
    Hellinger distance between Gaussians that have the boxes' own spread.
    """
    size_wh, radians = rows[:, 2:4].clip(1e-3), rows[:, 6]
    # Boxes that are so alike have their centres within a quarter of the longer one's length, and it is under twice
    # the other's.
    place = np.column_stack([rows[:, :2], rows[:, 5] * 1e6])
    worse, better = np.nonzero(cdist(place, place, "sqeuclidean") < (size_wh.max(axis=1, keepdims=True) / 2) ** 2)
    worse, better = worse[better < worse], better[better < worse]
    along, across = size_wh.T**2 / 12
    cos, sin = np.cos(radians), np.sin(radians)
    spread = np.stack(
        [along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin]
    )
    (xx, yy, xy), (x, y) = (spread[:, worse] + spread[:, better]) / 2, (rows[worse, :2] - rows[better, :2]).T
    joint, own = xx * yy - xy**2, np.sqrt(along * across)
    distance = (yy * x**2 + xx * y**2 - 2 * xy * x * y) / joint / 8 + np.log(joint / own[worse] / own[better]) / 2
    return np.setdiff1d(np.arange(len(rows)), worse[-np.expm1(-distance) <= (1 - _IOU) ** 2])
