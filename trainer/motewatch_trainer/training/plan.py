"""From a variant and its settings to what a run will really do. Whatever is wrong with them is found here."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import nn

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.families import Blueprint, Family, find_family
from motewatch_trainer.samples.mix import Mix, read_mix
from motewatch_trainer.training import refine
from motewatch_trainer.training.pretrained import find_weights, start_from
from motewatch_trainer.training.settings import DESIGNS, FAMILY_SETTINGS, USUAL_TILE_PX, AttentionKind, TrainSettings
from motewatch_trainer.training.validation import Validation
from motewatch_trainer.training.variants import Variant
from motewatch_trainer.training.weights import Weights

_FINE_TUNING = {"warm_up_steps": 100}  # Adam's first steps are full-sized, and would undo what the weights know.


@dataclass(frozen=True)
class Plan:
    family: Family
    blueprint: Blueprint
    settings: TrainSettings
    """With every default filled in."""
    mix: Mix
    device: torch.device
    start: Weights | None
    refining: bool
    """It fine-tunes on reviewed events alone."""

    @classmethod
    def make(cls, variant: Variant, settings: TrainSettings, mix: Mix | None = None) -> Self:
        """`mix` takes the place of the settings' data."""
        stack = check_settings(variant, settings)
        family, device = find_family(variant.family), _device(settings.device)
        start = find_weights(settings.weights, settings.weights_url)
        mix = mix or read_mix(settings.with_defaults(variant.settings))
        refining = bool(start and family.drift and mix.reviews and not mix.clips)
        if start:
            settings = settings.with_defaults(start.blueprint.model_dump(include={"scale", "stride_4"}))
            if start.blueprint.name == variant.name:
                before = start.blueprint
                settings = settings.with_defaults({"attention": before.attention or "none", "gate": before.gate})
            gentle = refine.DEFAULTS | {"threshold": start.blueprint.threshold} if refining else _FINE_TUNING
            settings = settings.with_defaults(gentle)
        if capped := "max_steps" in settings.model_fields_set:
            settings = settings.with_defaults({"epochs": None})
        settings = _with_loader(variant, settings)
        if settings.tile_px == "auto":
            settings = settings.model_copy(update={"tile_px": _tile_px(mix, settings.size)})
        if settings.epochs:
            if not (frames := sum(len(clip.known) for clip in mix.clips)):
                raise TrainingError("epochs needs labelled frames to count. Give --data, or use --max-steps.")
            steps = math.ceil(settings.epochs * frames / settings.batch)
            settings = settings.model_copy(update={"max_steps": min(steps, settings.max_steps) if capped else steps})
        blueprint = Blueprint.model_validate(
            {"name": variant.name, "family": variant.family, "stack": stack, "classes": mix.classes}
            | {"scale": settings.scale, "stride_4": settings.stride_4}
            | {"threshold": settings.threshold or family.threshold}
            | {"attention": _modules(settings, family.stages), "gate": settings.gate}
            | {"output": "oriented" if mix.oriented else "boxes", "tiling": settings.tiling}
            | family.facts(settings)
        )
        return cls(family, blueprint, settings, mix, device, start, refining)

    def check_data(self) -> None:
        objects = self.mix.reviews or any(clip.timeline.labels.counted.any() for clip in self.mix.clips)
        if not (objects or self.family.generates_scenes):
            raise TrainingError(f"{self.blueprint.name} learns from labelled objects alone. Give --data that has some.")

    def validation(self, frames: int) -> Validation:
        return Validation(self.mix.validation, frames, self.family.generates_scenes, self.settings.metric == "standard")

    def network(self) -> nn.Module:
        torch.manual_seed(self.settings.seed)
        network = self.family.build(self.blueprint)
        if self.start:
            start_from(self.start, network, self.blueprint, self.settings.weights)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network


def check_settings(variant: Variant, settings: TrainSettings) -> StackSpec:
    """All that can be found wrong without reading any data. Returns what the network will be shown."""
    given = settings.model_dump(exclude_defaults=True).keys()
    for name, own in FAMILY_SETTINGS.items():
        if foreign := sorted(given & own - FAMILY_SETTINGS[variant.family]):
            raise TrainingError(f"{foreign[0]} is a setting of the {name} family, and {variant.name} has no such.")
    family, settings = find_family(variant.family), _with_loader(variant, settings)
    _modules(settings, family.stages)
    return family.stack(settings)


def _with_loader(variant: Variant, settings: TrainSettings) -> TrainSettings:
    """With the variant's defaults. A package brings its own loader, and a loader displaces the variant's package."""
    if "loader" in settings.model_fields_set:
        settings = settings.with_defaults({"augmentation": None})
    if package := settings.with_defaults(variant.settings).augmentation:
        loader = "whole" if package == "none" else "stock"
        settings = settings.with_defaults({"loader": loader, "clahe_chance": 0, "rescale_chance": 0, "flip_chance": 0})
        if settings.loader != loader:
            raise TrainingError(f"augmentation {package} needs the loader {loader}, not {settings.loader}. Drop one.")
    return settings.with_defaults(variant.settings)


def _tile_px(mix: Mix, size_px: int) -> int:
    """Pictures are seen whole, unless they are so large that scaling would leave nothing of their objects."""
    longest_px = max((max(clip.size_wh or (0,)) for clip in mix.clips), default=0) or size_px
    return max(longest_px, 64) if longest_px <= 2 * USUAL_TILE_PX else USUAL_TILE_PX


def _modules(settings: TrainSettings, stages: int) -> tuple[AttentionKind, ...]:
    if settings.attention == "none":
        return ()
    if isinstance(settings.attention, int):
        return DESIGNS[settings.attention][-stages:]
    if len(settings.attention) != stages:
        raise TrainingError(f"attention names {len(settings.attention)} modules, but the backbone has {stages} stages.")
    return settings.attention


def _device(name: str) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
        torch.empty(1, device=device)
    except RuntimeError, AssertionError:
        raise TrainingError(f"device {name!r} is not available. Use cpu, or cuda on a machine that has it.") from None
    torch.backends.cudnn.benchmark = True
    return device
