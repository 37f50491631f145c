"""YOLOv8n-obb in Ultralytics' own trainer and predictor, offline."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from motewatch_edge.arrays import Image
from motewatch_edge.detection.detections import Detections
from tests.rig.processes import MOTEWATCH
from tests.rig.yolo import yolo


def train_peer(data: Path, out: Path, size: int, batch: int, epochs: int, learning_rate: float) -> None:
    """Its weights end up in `out`/run/weights/best.pt."""
    (out / "settings").mkdir(parents=True, exist_ok=True)
    subprocess.run([*MOTEWATCH, "data", "convert", data, "--to", "yolo-obb", "--out", out / "data"], check=True)
    layout = out / "data/data.yaml"
    layout.write_text(yaml.safe_dump(yaml.safe_load(layout.read_text()) | {"path": str(layout.parent.absolute())}))
    model = yolo("yolov8n-obb.yaml", out / "settings")
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    SETTINGS.update({name: False for name, value in SETTINGS.items() if value is True})  # Analytics and loggers.
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Or it would fetch the font for plots that it is not to draw.
    model.train(
        data=layout,
        project=out.absolute(),
        name="run",
        imgsz=size,
        batch=batch,
        epochs=epochs,
        nbs=batch,  # By default it adds up gradients over 64 pictures, and would take far fewer steps.
        optimizer="AdamW",
        lr0=learning_rate,
        momentum=0.9,
        warmup_epochs=0.03 * epochs,
        warmup_bias_lr=0,
        close_mosaic=epochs // 10,  # Its default is 10 of 100.
        pretrained=False,
        amp=False,
        plots=False,
        val=False,
        cache="ram",
        workers=0,
        device="cpu",
    )


def predictor(weights: Path, conf: float) -> Callable[[Image], Detections]:
    """At the size that the weights were trained at."""
    model = yolo(str(weights), weights.parents[2] / "settings")

    def predict(image: Image) -> Detections:
        x, y, width, height, radians, score, class_id = (
            model.predict(image, conf=conf, max_det=6000, verbose=False)[0].obb.data.numpy().T
        )
        sides = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return Detections.from_rows(np.column_stack([*sides, score, class_id, np.degrees(radians)]))

    return predict
