"""A network's weights on disk, without pickles. A checkpoint is a weights file with more in it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Blueprint, State, find_family
from motewatch_trainer.families.mote import FAMILY, WIDTHS
from motewatch_trainer.models import mote

FORMAT_VERSION = 1
FINAL, BEST, LAST = "weights.safetensors", "best.safetensors", "last.safetensors"
SHIPPED_WEIGHTS = Path(mote.__file__).with_suffix(".safetensors")

_RESUME = "resume/"


@dataclass(frozen=True)
class Weights:
    blueprint: Blueprint
    state: State
    resume: State = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)

    def save(self, path: Path, compact: bool = False) -> None:
        """Whole or not at all. If `compact`, kernels go in half precision, which is ample to train on from."""
        tensors = {name: value.half() if compact and value.ndim > 1 else value for name, value in self.state.items()}
        tensors |= {_RESUME + name: value for name, value in self.resume.items()}
        facts = {**self.notes, "format_version": str(FORMAT_VERSION), "blueprint": self.blueprint.model_dump_json()}
        draft = path.with_suffix(".draft")
        try:
            save_file({name: value.contiguous() for name, value in tensors.items()}, draft, facts)
        except SafetensorError as error:
            raise TrainingError(f"{path}: cannot be written: {error}.") from None
        draft.chmod(path.parent.stat().st_mode & 0o666)  # The library leaves it readable by its owner alone.
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)

    def network(self) -> nn.Module:
        network = find_family(self.blueprint.family).build(self.blueprint)
        try:
            network.load_state_dict(self.state)
        except RuntimeError:
            raise TrainingError(
                f"the weights are not those of {self.blueprint.name}, which they claim to be."
            ) from None
        return network.eval()


def read_weights(path: Path) -> Weights:
    """`path` may also be a run's folder, or its model.onnx: then it means the best weights that the run has."""
    if path.is_dir() or (path.suffix.lower() == ".onnx" and path.exists()):
        folder = path if path.is_dir() else path.parent
        kept = [folder / name for name in (FINAL, BEST, LAST) if (folder / name).exists()]
        if not kept or (path != folder and path.name != "model.onnx"):
            raise TrainingError(f"{path}: found no weights for it. Give the {FINAL} of the run that made it.")
        path = kept[0]
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
        if (version := notes.get("format_version")) != str(FORMAT_VERSION):
            raise TrainingError(f"{path}: weights format {version} is not one that this release reads.")
        tensors = load_file(path)
        blueprint = Blueprint.model_validate_json(notes["blueprint"]) if "blueprint" in notes else _first_mote(tensors)
    except OSError, SafetensorError, ValidationError, KeyError:
        raise TrainingError(f"{path}: not a readable weights file. Give a run's {FINAL}.") from None
    resume = {name.removeprefix(_RESUME): tensors.pop(name) for name in list(tensors) if name.startswith(_RESUME)}
    return Weights(blueprint, tensors, resume, notes)


def _first_mote(state: State) -> Blueprint:
    """Files from before there were other variants say nothing of their network."""
    scale = {width: scale for scale, width in WIDTHS.items()}[len(state["scan.stem.weight"])]
    return Blueprint(
        name="mote", family="mote", scale=scale, stack=mote.STACK, classes=("object",), threshold=FAMILY.threshold
    )
