"""From a trained network to the file that the edge runs."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from pydantic import BaseModel, Field
from scipy.spatial.distance import cdist
from torch import nn

from motewatch_edge.detection.metadata import METADATA_KEY, ModelMetadata
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.training.pretrained import open_weights
from motewatch_trainer.training.settings import tiling_of
from motewatch_trainer.training.validation import InTraining

_TRACED_WH, _CHECKED_WH = (256, 192), (400, 240)
_TOLERANCE = np.array([0.05, 0.05, 0.05, 0.05, 0.002, 0.5, 0.1])  # Pixels, score, class and degrees.


class ExportSettings(BaseModel, frozen=True, extra="forbid"):
    checkpoint: Path
    out: Path
    threshold: float | None = Field(None, gt=0, lt=1)
    size: int | None = Field(None, ge=64, le=4096)
    tile_px: int | None = Field(None, ge=64, le=8192)
    zoom_crops: int | None = Field(None, ge=0, le=16)


def export_checkpoint(settings: ExportSettings) -> ModelMetadata:
    if settings.out.exists():
        raise TrainingError(f"{settings.out} exists. Choose another --out, or delete it.")
    weights = open_weights(settings.checkpoint)
    metadata = _adjusted(weights.blueprint, settings)
    settings.out.parent.mkdir(parents=True, exist_ok=True)
    export(weights.network(), metadata, settings.out)
    return metadata


def _adjusted(own: ModelMetadata, settings: ExportSettings) -> ModelMetadata:
    tiling, zoom = own.tiling, own.zoom
    if settings.size or settings.tile_px:
        tile_px = settings.tile_px or (tiling and tiling.tile_px)
        if not (tile_px and (input_px := settings.size or (tiling and tiling.input_px))):
            raise TrainingError(f"{own.name} sees pictures unscaled. To change that, give both --size and --tile-px.")
        tiling = tiling_of(tile_px, input_px)
    if settings.zoom_crops is not None:
        if not zoom:
            raise TrainingError(f"--zoom-crops is for YOLC, and {own.name} does not zoom.")
        zoom = zoom.model_copy(update={"crops": settings.zoom_crops})
    return own.model_copy(update={"threshold": settings.threshold or own.threshold, "tiling": tiling, "zoom": zoom})


def export(network: nn.Module, metadata: ModelMetadata, path: Path) -> None:
    """Write the file, unless ONNX Runtime and PyTorch disagree on a picture of another shape than was traced."""
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()
    graph = _trace(network, metadata)
    draft = path.with_suffix(".draft")
    try:
        onnx.save_model(graph, draft, format="protobuf")
        check_agreement(network, Model(draft))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def set_metadata(path: Path, metadata: ModelMetadata) -> None:
    onnx.save_model(_described(onnx.load_model(path, format="protobuf"), metadata), path, format="protobuf")


def check_agreement(network: nn.Module, model: Model) -> None:
    planes, tolerance = _example(model.metadata, _CHECKED_WH).planes, _TOLERANCE[: model.metadata.columns]
    expected, actual = (one.outputs(planes)[0] for one in (InTraining(network, model.metadata), model))
    # Rounding may tip a borderline peak either way, and a barely trained network has hundreds of those.
    apart = cdist(expected / tolerance, actual / tolerance, "chebyshev")
    agreeing = min((apart <= 1).any(axis=0).sum(), (apart <= 1).any(axis=1).sum())
    if agreeing < 0.95 * max(apart.shape):
        raise TrainingError(
            f"the exported model differs from the trained one at {_CHECKED_WH[0]}x{_CHECKED_WH[1]}: PyTorch gave "
            f"{len(expected)} boxes and ONNX Runtime {len(actual)}, of which {agreeing} agree. No model was written."
        )


def _trace(network: nn.Module, metadata: ModelMetadata) -> onnx.ModelProto:
    """By PyTorch's older exporter, which takes a twelfth of the newer one's time."""
    names, planes = metadata.stack.plane_names, _tensors(_example(metadata, _TRACED_WH))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            planes,
            file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=names,
            output_names=["boxes", "heat"] if metadata.zoom else ["boxes"],
            dynamo=False,
            dynamic_axes={name: {2: "height", 3: "width"} for name in names},
            opset_version=18,
        )
    return _described(onnx.load_model_from_string(file.getvalue()), metadata)


def _described(graph: onnx.ModelProto, metadata: ModelMetadata) -> onnx.ModelProto:
    onnx.helper.set_model_props(
        graph, {METADATA_KEY: metadata.model_dump_json(include=set(ModelMetadata.model_fields))}
    )
    return graph


def _example(metadata: ModelMetadata, size_wh: tuple[int, int]) -> Stack:
    scene = fair_day("trees", size_wh, seed=0, crossings_s=[(-1, 5), (-2, 6), (-3, 7)], noise=3)
    return list(Stacker(metadata.stack).run(frame for frame, _ in scene.play(2.5, fps=8)))[14]


def _tensors(stack: Stack) -> tuple[torch.Tensor, ...]:
    return tuple(torch.tensor(plane)[None, None] for plane in stack.planes)
