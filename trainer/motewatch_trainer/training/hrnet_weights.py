"""HRNet's published weights, as a start for YOLC's backbone. timm is imported only if they are asked for."""

import pickle
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Blueprint, State, find_family
from motewatch_trainer.training.settings import Scale
from motewatch_trainer.training.weights import Weights

_FINEST = "stage4.0.branches.0.0.conv1.weight"


def is_hrnet(name: str) -> bool:
    """One of timm's names for it, or a file as timm or HRNet's authors publish it."""
    if not (path := Path(name)).exists():
        return name.lower().startswith("hrnet") and path.suffix.lower() not in (".safetensors", ".pth", ".bin")
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        return _FINEST in file.keys()  # noqa: SIM118 - It is no mapping.
    return path.is_file() and path.suffix.lower() in (".pth", ".bin")


def read_hrnet(name: str) -> Weights:
    from motewatch_trainer.families.yolc import STACK

    state = _from_file(Path(name)) if Path(name).exists() else _fetched(name.lower())
    facts = {"name": "HRNet", "family": "yolc", "scale": scale_of(name, state), "stack": STACK, "classes": ("object",)}
    blueprint = Blueprint.model_validate(facts | {"threshold": find_family("yolc").threshold})
    return Weights(blueprint, {f"backbone.{key}": value for key, value in state.items()})


def _fetched(name: str) -> State:
    from motewatch_trainer.models.yolc.hrnet import ARCHITECTURES, hrnet

    if name.partition(".")[0] not in ARCHITECTURES.values():
        raise TrainingError(f"{name}: no such weights. YOLC's scales n to x are {', '.join(ARCHITECTURES.values())}.")
    try:
        return dict(hrnet(name, pretrained=True).state_dict())
    except (OSError, RuntimeError) as error:
        cause = " ".join(str(error.__cause__ or error).split()).partition(". ")[0].rstrip(".")
        raise TrainingError(f"cannot fetch {name}: {cause}. Give --weights a file, or none.") from None


def _from_file(path: Path) -> State:
    """A pickle is read with a list of allowed classes, so that it cannot run code."""
    try:
        pickled = path.suffix.lower() in (".pth", ".bin")
        state = torch.load(path, "cpu", weights_only=True) if pickled else load_file(path)
        state[_FINEST].shape  # noqa: B018
    except OSError, RuntimeError, EOFError, LookupError, TypeError, AttributeError, pickle.UnpicklingError:
        raise TrainingError(f"{path}: not HRNet weights, or it holds more than tensors.") from None
    return dict(state)


def scale_of(name: str, state: State) -> Scale:
    """By the finest branch's width, and the number of modules in the last stage."""
    from motewatch_trainer.models.yolc.hrnet import ARCHITECTURES

    scales: dict[tuple[int, int], Scale] = {(16, 1): "n", (18, 2): "s", (18, 3): "m", (32, 3): "l", (48, 3): "x"}
    shape = len(state[_FINEST]), len({key.split(".")[1] for key in state if key.startswith("stage4.")})
    if shape not in scales:
        raise TrainingError(f"{name}: this HRNet is none of YOLC's: {', '.join(ARCHITECTURES.values())}.")
    return scales[shape]
