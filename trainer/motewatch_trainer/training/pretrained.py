"""The weights that a run starts from. If they were asked for and cannot be had, that is an error."""

import hashlib
import logging
import pickle
import re
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from zipfile import is_zipfile

import numpy as np
import torch
from torch import nn

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.augment.loaders import STRIDE_PX
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Blueprint, find_family
from motewatch_trainer.models.yolo_transfer import FIRST_LAYER, SCALES, has_stride_4
from motewatch_trainer.training.hrnet_weights import is_hrnet, read_hrnet
from motewatch_trainer.training.settings import USUAL_TILE_PX, tiling_of
from motewatch_trainer.training.weights import SHIPPED_WEIGHTS, Weights, read_weights

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.8
_PADDED = {"size_multiple": STRIDE_PX}
_UNREADABLE = (TypeError, ValueError, LookupError, AttributeError, ImportError, RuntimeError, OSError)


def find_weights(name: str, url: str) -> Weights | None:
    """A file, a run's folder, `none`, `mote`, or `yolov8n` to `yolov8x-obb`, which are fetched from `url` once."""
    path = Path(name)
    if name.lower() == "none":
        return None
    if name == "mote":
        return read_weights(SHIPPED_WEIGHTS)
    if is_hrnet(name):
        return read_hrnet(name)
    if not path.exists():
        if not (named := re.fullmatch(r"(yolov8[nsmlx](?:-obb)?)(\.pt)?", name.lower())):
            raise TrainingError(
                f"{name}: no such weights. Give a file, a run's folder, mote, yolov8n to yolov8x, or -obb, or an HRNet."
            )
        path = _fetched(f"{url.rstrip('/')}/{named[1]}.pt")
    return open_weights(path)


def open_weights(path: Path) -> Weights:
    """Ours, or Ultralytics'."""
    if not path.exists():  # Ultralytics would look for it on the internet.
        raise TrainingError(f"{path}: no such file. Give a run's folder, a .safetensors file or a .pt file.")
    return _from_ultralytics(path) if path.suffix.lower() == ".pt" else read_weights(path)


def start_from(given: Weights, network: nn.Module, blueprint: Blueprint, name: str) -> None:
    theirs, own = given.blueprint, network.state_dict()
    if (theirs.family, theirs.scale) != (blueprint.family, blueprint.scale):
        raise TrainingError(
            f"{name}: these weights are for {theirs.name} at scale {theirs.scale}, "
            f"and do not fit {blueprint.name} at scale {blueprint.scale}."
        )
    state = find_family(blueprint.family).fitted(given.state, theirs.stack, own, blueprint.stack)
    state = {key: value for key, value in state.items() if key in own and value.shape == own[key].shape}
    share = sum(map(torch.numel, state.values())) / sum(map(torch.numel, own.values()))
    if share < _LEAST_SHARE:
        raise TrainingError(f"{name}: these weights are for another network. They fit {share:.0%} of {blueprint.name}.")
    network.load_state_dict(state, strict=False)
    log.info("Starting from %s, which gives %.1f%% of the weights.", name, 100 * share)


def _fetched(url: str) -> Path:
    path = Path(torch.hub.get_dir(), "motewatch", hashlib.sha256(url.encode()).hexdigest()[:12], Path(url).name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        log.info("Fetching %s.", path.name)
        try:
            torch.hub.download_url_to_file(url, str(path), progress=False)
            if not is_zipfile(path):
                path.unlink()
                raise URLError("what came is not a weights file")
        except (OSError, ValueError, HTTPException) as error:
            cause = getattr(error, "reason", "weights_url cannot be used")
            raise TrainingError(f"cannot fetch {path.name}: {cause}. Give --weights a file, or none.") from None
    return path


def _from_ultralytics(path: Path) -> Weights:
    """Its files are pickles. They are read with a list of allowed classes, so that one cannot run code."""
    from motewatch_trainer.models.ultralytics import torch_safe_load

    try:
        saved, _ = torch_safe_load(str(path.absolute()), safe_only=True)
        network = saved.get("ema") or saved["model"]
        state = {f"stock.{key}": value for key, value in network.state_dict().items()}
        width, planes = state[FIRST_LAYER].shape[:2]
        stack = {1: StackSpec(offsets_s=(0,)), 3: StackSpec(offsets_s=(0,), colour="rgb")}[planes]
        facts = {"scale": SCALES[width], "stride_4": has_stride_4(state), "stack": stack.model_copy(update=_PADDED)}
        facts["output"] = "oriented" if type(network.model[-1]).__name__ == "OBB" else "boxes"
        facts["classes"] = [str(network.names[at]) for at in range(network.model[-1].nc)]
        size_px = int(np.max((saved.get("train_args") or {}).get("imgsz", 640)))
        facts["tiling"] = tiling_of(max(size_px, USUAL_TILE_PX), size_px)
    except (*_UNREADABLE, pickle.UnpicklingError):
        raise TrainingError(f"{path}: not YOLOv8 weights from Ultralytics, or it holds more than a network.") from None
    usual = {"name": "YOLOv8", "family": "yolo", "stock_rules": True, "threshold": find_family("yolo").threshold}
    return Weights(Blueprint.model_validate(facts | usual), state)
