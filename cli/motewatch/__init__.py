"""Finds tiny moving objects in video.

for frame in motewatch.detect("clip.mp4"):
    print(frame.time_s, frame.detections.xyxy)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motewatch.api import Detection, Detections, Detector, Model, MotewatchError, Result, detect

__all__ = ["Detection", "Detections", "Detector", "Model", "MotewatchError", "Result", "detect"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command's help does not wait for OpenCV and ONNX Runtime.
    if name in __all__:
        return getattr(import_module("motewatch.api"), name)
    raise AttributeError(f"module 'motewatch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
