import cv2
import numpy as np
import pytest
import torch

import motewatch
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.model import SHIPPED_MODEL, Model
from motewatch_edge.errors import ModelError
from motewatch_edge.video.recordings import open_recording
from tests.rig import models
from tests.rig.processes import ROOT
from tests.rig.yolo import yolo


def test_what_ships_is_small_and_names_no_path():
    weights = [SHIPPED_MODEL, *ROOT.glob("trainer/**/*.safetensors")]
    assert sum(path.stat().st_size for path in weights) < 2_000_000
    assert b".py" not in SHIPPED_MODEL.read_bytes()


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: path, "cannot read"),
        (lambda path: path.write_bytes(SHIPPED_MODEL.read_bytes()[:9999]) and path, "not an ONNX model"),
        (lambda path: models.relabelled(path, format_version=3), "newer"),
        (lambda path: models.relabelled(path, stack={"offsets_s": [0, 2]}), "offsets_s.1"),
        (lambda path: models.relabelled(path, stack={"offsets_s": [0]}), "inputs are not"),
        (lambda path: models.constant(path, "1, 1, 4, 4, 0.5, 3"), "out of range"),
        (lambda path: models.from_text(path, "g (float[1] x) => (float[1] y) { y = Neg(x) }", {}), "not describe"),
    ],
)
def test_an_unusable_model_is_refused_by_name(tmp_path, make, complaint):
    with pytest.raises(ModelError, match=f"a.onnx: .*{complaint}"):
        Model(make(tmp_path / "a.onnx"))


def test_a_device_that_is_missing_is_an_error_and_the_active_one_is_reported():
    assert Model(device="cpu").provider == "CPUExecutionProvider"
    for device, complaint in (("tensorrt", "has no Tensorrt"), ("abacus", "no device")):
        with pytest.raises(ModelError, match=complaint):
            Model(device=device)


def letterboxed(picture, shape_hw):
    from ultralytics.data.augment import LetterBox

    return LetterBox(shape_hw)(image=picture)[None, ..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)


def as_ultralytics_predicts(path, picture, shape_hw):
    from ultralytics import YOLO

    (result,) = YOLO(path).predict(picture, imgsz=shape_hw, conf=0.01, verbose=False)
    if result.obb is None:
        return Detections.from_rows(result.boxes.data.numpy())
    x, y, width, height, radians, score, class_id = result.obb.data.numpy().T
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    found = Detections.from_rows(np.column_stack([*box, score, class_id, np.degrees(radians)]))
    assert found.xyxy == pytest.approx(result.obb.xyxy.numpy(), abs=0.01)
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("yolov8n.yaml", {}),
        ("yolov8n.yaml", {"dynamic": True}),
        ("yolo26n.yaml", {}),
        ("yolov8n-obb.yaml", {}),
        ("yolov8n-obb.yaml", {"nms": True, "conf": 0.01}),
    ],
)
def test_a_stock_export_gives_the_boxes_that_ultralytics_gives(architecture, options, tmp_path, monkeypatch, clip):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    stock, picture = yolo(architecture, tmp_path), next(iter(open_recording(clip.path))).bgr()
    # Random weights give one score everywhere, until the norms have seen a picture.
    for norm in stock.model.modules():
        norm.momentum = 1.0
    shape_hw = (224, 384) if "dynamic" in options else (448, 448) if "obb" in architecture else (320, 320)
    stock.model.train()(torch.from_numpy(letterboxed(picture, shape_hw)))
    for name, weights in stock.model.named_parameters():
        if "cv3" in name and name.endswith(".2.bias"):
            weights.data.fill_(-3)
    path = tmp_path / stock.export(format="onnx", imgsz=max(shape_hw), simplify=False, **options)
    cv2.imwrite("a.png", picture)
    theirs = as_ultralytics_predicts(path, picture, shape_hw)
    theirs = theirs[(theirs.size_wh > 0.1).all(axis=1)]
    (result,) = motewatch.detect("a.png", model=path, conf=0.01)
    assert len(theirs) > 20
    ours, theirs = (
        np.column_stack([some.outline.reshape(-1, 8), 100 * some.score, some.class_id])[:20]
        for some in (result.detections, theirs)
    )
    assert ours == pytest.approx(theirs, abs=0.05)
