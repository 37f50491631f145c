"""Ultralytics, kept off the network and out of the user's own settings."""

import os
from pathlib import Path
from typing import Any


def yolo(architecture: str, folder: Path) -> Any:
    """With random weights."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(folder))
    from ultralytics import YOLO

    return YOLO(architecture)
