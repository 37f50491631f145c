"""The parts of Ultralytics that we use, imported with its network access off."""

import os

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")

from ultralytics.nn.tasks import DetectionModel, torch_safe_load, yaml_model_load
from ultralytics.utils.loss import v8DetectionLoss, v8OBBLoss
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import dist2bbox, dist2rbox

__all__ = [
    "DetectionModel",
    "bbox_iou",
    "dist2bbox",
    "dist2rbox",
    "torch_safe_load",
    "v8DetectionLoss",
    "v8OBBLoss",
    "yaml_model_load",
]
