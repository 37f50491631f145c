"""The parts of Ultralytics that we use, imported with its network access off."""

import os

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")

from ultralytics.nn.tasks import DetectionModel, torch_safe_load
from ultralytics.utils.loss import v8DetectionLoss

__all__ = ["DetectionModel", "torch_safe_load", "v8DetectionLoss"]
