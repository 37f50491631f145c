"""Detection models as Ultralytics exports them to ONNX. They see one colour frame at a time."""

import ast
from collections.abc import Sequence

import cv2
import numpy as np
from onnxruntime import InferenceSession

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.stacks.spec import StackSpec

_THRESHOLD = 0.25  # These four are Ultralytics' own defaults, which its models are tuned to.
_IOU = 0.7
_MAX_BOXES = 300
_GREY = 114
_MIN_SCORE = 0.01
_MAX_NATIVE_PX = 4096


class StockYolo:
    """A model of fixed size sees the frame scaled to fit. One exported with dynamic=True sees every pixel."""

    def __init__(self, session: InferenceSession) -> None:
        facts = session.get_modelmeta().custom_metadata_map
        if (task := facts.get("task", "detect")) != "detect":
            raise ValueError(f"it is a model for the task {task!r}, and only detection models run")
        names = ast.literal_eval(facts["names"])
        classes = tuple(str(names[index]) for index in range(len(names)))
        self.metadata = ModelMetadata(
            name="yolo", stack=StackSpec(offsets_s=(0,), colour="rgb"), classes=classes, threshold=_THRESHOLD
        )
        (self._input,), self._session = session.get_inputs(), session
        self._stride = int(facts["stride"])
        self._gives_boxes = facts.get("end2end") == "True" or ast.literal_eval(facts.get("args", "{}")).get("nms")

    def __call__(self, planes: Sequence[Image]) -> Sequence[Floats]:
        frame_wh, (_, _, height, width) = np.array(planes[0].shape[::-1]), self._input.shape
        if not isinstance(width, int):
            width, height = -(-frame_wh * min(_MAX_NATIVE_PX / frame_wh.max(), 1) // self._stride) * self._stride
            scale = min(_MAX_NATIVE_PX / frame_wh.max(), 1)
        else:
            scale = min(np.divide((width, height), frame_wh))
        inner_wh = np.rint(frame_wh * scale).clip(1).astype(int)
        (left, top), (right, bottom) = (
            (spare_wh := np.array([width, height], int) - inner_wh) // 2,
            spare_wh - spare_wh // 2,
        )
        image = cv2.resize(cv2.merge(planes), inner_wh.tolist())
        image = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(_GREY,) * 3)
        blob = cv2.dnn.blobFromImage(image, 1 / 255).astype(np.float16 if "16" in self._input.type else np.float32)
        output = self._session.run(None, {self._input.name: blob})[0][0].astype(np.float32)
        rows: Floats = output if self._gives_boxes else _suppressed(output.T)
        rows[:, :4] = (rows[:, :4] - (left, top, left, top)) / scale
        return [rows]


def _suppressed(anchors: Floats) -> Floats:
    """From a centre, a size and every class's score for each anchor, to rows of boxes."""
    anchors = anchors[anchors[:, 4:].max(axis=1) >= _MIN_SCORE]
    corner_xy, size_wh = anchors[:, :2] - anchors[:, 2:4] / 2, anchors[:, 2:4]
    score, class_id = anchors[:, 4:].max(axis=1), anchors[:, 4:].argmax(axis=1)
    boxes = np.hstack([corner_xy, size_wh]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, score.tolist(), class_id.tolist(), 0, _IOU, top_k=10 * _MAX_BOXES)
    rows: Floats = np.column_stack([corner_xy, corner_xy + size_wh, score, class_id])[list(kept)[:_MAX_BOXES]]
    return rows
