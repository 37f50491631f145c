"""SAHI as its quick start runs it. It is no dependency of the project: docs/detect.md says how to install it.

As a program it takes weights, a picture and a file, in which it leaves what it found.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from motewatch_edge.arrays import Floats

TILE_PX, OVERLAP, CONF = 512, 0.2, 0.25
CORES = len(os.sched_getaffinity(0))


def sliced(weights: Path, **options: object) -> Callable[[Path], Any]:
    """From a picture to SAHI's result."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(weights.parent))
    model = import_module("sahi").AutoDetectionModel.from_pretrained(
        model_type="ultralytics",
        model_path=str(weights),
        confidence_threshold=CONF,
        image_size=TILE_PX,
        device="cpu",
        task="obb",
    )
    model.perform_inference(np.zeros((TILE_PX, TILE_PX, 3), np.uint8))
    import_module("torch").set_num_threads(CORES)  # Ultralytics has just taken one away.
    predict = import_module("sahi.predict").get_sliced_prediction
    options |= {"slice_height": TILE_PX, "slice_width": TILE_PX}
    options |= {"overlap_height_ratio": OVERLAP, "overlap_width_ratio": OVERLAP}
    return lambda picture: predict(str(picture), model, verbose=0, **options)


def table_of(result: Any) -> Floats:
    """Rows of a class and four corners."""
    rows = [[one.category.id, *one.mask.segmentation[0]] for one in result.object_prediction_list]
    return np.array(rows, float).reshape(-1, 9)


if __name__ == "__main__":
    np.save(sys.argv[3], table_of(sliced(Path(sys.argv[1]))(Path(sys.argv[2]))))
