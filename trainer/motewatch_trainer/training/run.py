"""A whole run: data in, model file out."""

import json
import logging
from functools import partial
from pathlib import Path

import torch

from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.detection.model import Model
from motewatch_edge.video.pictures import list_pictures
from motewatch_trainer.datasets.clips import Clip, read_clips
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.datasets.reviews import holds_reviews, read_reviews
from motewatch_trainer.errors import DataError, TrainingError
from motewatch_trainer.samples.batches import batches
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.samples.pool import SLACK_PX
from motewatch_trainer.training import refine
from motewatch_trainer.training.export import export
from motewatch_trainer.training.loop import Report, fit
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.validation import validate
from motewatch_trainer.training.variants import NAMED_WEIGHTS, Variant
from motewatch_trainer.training.weights import load_weights, save_weights

log = logging.getLogger(__name__)

_FULL_VALIDATION_STEPS = 2000


def train(variant: Variant, settings: TrainSettings, report: Report) -> dict[str, float]:
    """Write model.onnx, weights.safetensors and run.json in `settings.out`, and return validation AP by domain."""
    device = _device(settings.device)
    reviews = read_reviews(settings.data) if settings.data and holds_reviews(settings.data) else []
    reviews, reviews_aside = refine.hold_out(reviews)
    training, validation = ([], []) if reviews else _split(settings)
    if refining := bool(reviews) and settings.weights != "none":
        settings = refine.refining(settings)
    backdrops = list_pictures(settings.backdrops) if settings.backdrops else []
    torch.manual_seed(settings.seed)
    network = variant.build(settings.scale)
    if settings.weights != "none":
        load_weights(network, NAMED_WEIGHTS.get(settings.weights, Path(settings.weights)))
    model_path = settings.out / "model.onnx"
    if model_path.exists():
        raise TrainingError(f"{model_path} exists. Choose another --out, or delete it.")
    settings.out.mkdir(parents=True, exist_ok=True)
    log.info(
        "Training %s on %s: %d clips, %d reviewed events, %d backdrops and generated scenes. "
        "%d clips are set aside for validation.",
        *(variant.name, device, len(training), len(reviews), len(backdrops), len(validation)),
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    episodes = Episodes(training, backdrops, settings.size + SLACK_PX)
    stream = batches(episodes, reviews, variant.stack, settings, device)
    loss = refine.anchored_loss(variant, network) if refining else partial(variant.loss, network)
    steps = fit(network, loss, stream, settings, report)
    del stream  # Stops its workers.
    save_weights(network, settings.out / "weights.safetensors")
    log.info("Exporting and validating.")
    metadata = ModelMetadata(name=variant.name, stack=variant.stack, classes=("object",), threshold=settings.threshold)
    export(network, metadata, model_path)
    scores = validate(Model(model_path), validation, share=min(steps / _FULL_VALIDATION_STEPS, 1))
    summary = {"variant": variant.name, "steps": steps, "ap": scores, "settings": settings.model_dump(mode="json")}
    if reviews_aside:
        summary["still_raised"] = raised = refine.still_raised(Model(model_path), reviews_aside)
        log.info(
            "Of the reviewed events set aside, it still raises %d of %d false alarms, and %d of %d real ones.",
            *(*raised["false_alarm"], *raised["real"]),
        )
    (settings.out / "run.json").write_text(json.dumps(summary, indent=2) + "\n")
    return scores


def _device(name: str) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError):
        raise TrainingError(f"device {name!r} is not available. Use cpu, or cuda on a machine that has it.") from None
    torch.backends.cudnn.benchmark = True
    return device


def _split(settings: TrainSettings) -> tuple[list[Clip], list[Clip]]:
    """Clips to train on, and clips from other sites to score."""
    clips = read_clips(settings.data, Kind.EXACT if settings.exact_boxes else Kind.LOOSE) if settings.data else []
    sites = sorted({clip.site for clip in clips})
    aside = sites[1::5] if settings.validation_sites is None else list(map(str.casefold, settings.validation_sites))
    if unknown := sorted(set(aside) - set(sites)):
        raise DataError(f"validation_sites names {', '.join(unknown)}, but the data's sites are: {', '.join(sites)}.")
    allowed = {licence.casefold() for licence in settings.licences}
    training = [
        clip for clip in clips if clip.site not in aside and (not allowed or clip.licence.casefold() in allowed)
    ]
    if clips and not training:
        raise DataError(f"{settings.data}: no clip is left to train on. Check licences and validation_sites.")
    return training, [clip for clip in clips if clip.site in aside]
