"""The models that can be trained, by name. A variant is a family and some settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from motewatch_trainer.errors import TrainingError


@dataclass(frozen=True)
class Variant:
    name: str
    family: str
    """A module of `families`."""
    summary: str
    settings: Mapping[str, Any] = field(default_factory=dict)


_T_YOLO = {
    "offsets_s": (-0.5, 0, 0.5),
    "min_box_px": 15,
    "clahe_chance": 0.1,
    "rescale_chance": 0.1,
    "size": 640,
    "batch": 8,
    "learning_rate": 2e-3,
    "weight_decay": 5e-4,
    "reuse": 6,
}
_ONE_FRAME = {"offsets_s": (0,), "colour": "rgb"}
_STILLS = _ONE_FRAME | {"keep_classes": True, "metric": "standard"}
_MOONNET = _STILLS | {
    "attention": 3,
    "augmentation": "default",
    "boxes": "auto",
    "stock_rules": True,
    "tile_px": "auto",
    "size": 928,
    "batch": 4,
    "epochs": 150,
    "learning_rate": 0.01,
    "schedule": "linear",
    "final_rate": 0.01,
    "max_gradient": 10,
    "weight_decay": 5e-4,
    "reuse": 2,
}
_YOLC = _STILLS | {
    "scale": "x",
    "size": 1024,
    "batch": 2,
    "loader": "whole",
    "flip_chance": 0.5,
    "reuse": 2,
    "epochs": 50,
    "optimiser": "sgd",
    "learning_rate": 0.0025,
    "warm_up_steps": 1000,
    "max_gradient": 35,
    "weight_decay": 1e-4,
}


def _yolo(name: str, summary: str, **changes: Any) -> Variant:
    return Variant(name, "yolo", summary, _T_YOLO | changes)


_ALL = (
    Variant("mote", "mote", "The default detector: small, fast, and trained on generated scenes too."),
    _yolo("t-yolo", "Temporal-YOLOv8: three grey frames, balanced mosaics, and boxes grown to 15 px."),
    _yolo("crop-mosaic", "t-yolo with mosaics of equal crops round objects.", loader="crops"),
    _yolo("manyframe", "t-yolo with 11 grey frames, 0.1 s apart.", offsets_s=tuple(n / 10 for n in range(-5, 6))),
    _yolo("no-mosaic", "t-yolo on whole frames.", loader="whole", size=1920, batch=4),
    _yolo("color-t-yolo", "t-yolo with three colour frames.", colour="rgb"),
    _yolo("no-bbox-clip", "t-yolo with boxes left at their own size.", min_box_px=0),
    _yolo("singleframe", "t-yolo with one colour frame.", **_ONE_FRAME),
    _yolo(
        "default-yolo",
        "Plain YOLOv8: one colour frame, and its stock augmentation.",
        **_ONE_FRAME | {"loader": "stock", "min_box_px": 0, "clahe_chance": 0, "rescale_chance": 0, "flip_chance": 0.5},
    ),
    Variant("moonnet", "yolo", "For aerial stills: YOLOv8 with SE and CBAM attention, and oriented boxes.", _MOONNET),
    Variant("yolc", "yolc", "For aerial stills: a heatmap on HRNet, which zooms in where objects crowd.", _YOLC),
    Variant(
        "yolc-moonnet",
        "yolc",
        "yolc with SE and CBAM attention.",
        _YOLC | {"attention": ("se", "cbam", "se", "cbam"), "gate": "tanh"},
    ),
)
VARIANTS = {variant.name: variant for variant in _ALL}


def find_variant(name: str) -> Variant:
    if name.lower() not in VARIANTS:
        raise TrainingError(f"there is no variant {name!r}. Choose from: {', '.join(VARIANTS)}.")
    return VARIANTS[name.lower()]
