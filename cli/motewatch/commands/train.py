import os
import signal
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from motewatch.commands.data import DataFormat
from motewatch.commands.options import Config

if TYPE_CHECKING:
    from motewatch_trainer.training.settings import TrainSettings

TRAINING_LIBRARIES = ("torch", "onnx", "safetensors", "tensorboard", "ultralytics", "timm")

ZoomCrops = Annotated[int | None, Option(metavar="N", help="YOLC: how many crowds get a second look. 0 for none.")]


def _list_variants(wanted: bool) -> None:
    if wanted:
        from motewatch_trainer.training.variants import VARIANTS

        print("\n".join(f"{variant.name:14}{variant.summary}" for variant in VARIANTS.values()))
        raise Exit


def train(
    context: Context,
    variant: Annotated[str, Argument(help="What to train: mote, t-yolo, moonnet, or another from --list.")],
    data: Annotated[
        list[str] | None,
        Option(metavar="PATH[=WEIGHT]", help="A dataset, or reviews from `learn`. Repeat it to mix several."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where model.onnx goes. A run there is resumed.")] = None,
    scale: Annotated[
        str | None, Option(metavar="n..x", help="The network's size. Default: n, or the weights'.")
    ] = None,
    size: Annotated[
        int | None,
        Option(
            metavar="PX", help="The side of a training picture. Default: 96 for mote, 640 for t-yolo, 928 for moonnet."
        ),
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="FILE|NAME|none", help="Start from a file, a run, mote, or yolov8n[-obb] to yolov8x[-obb]."),
    ] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. Default: cuda if there is one.")] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="The length of the run. Default: 12000, but stills variants count epochs.")
    ] = None,
    epochs: Annotated[float | None, Option(metavar="N", help="The length in passes over the labelled frames.")] = None,
    max_minutes: Annotated[float | None, Option(help="Shorten the schedule if it would take longer.")] = None,
    batch: Annotated[int | None, Option(metavar="N", help="Default: 32 for mote, 8 for t-yolo, 4 for moonnet.")] = None,
    seed: Annotated[int | None, Option(metavar="N")] = None,
    backdrops: Annotated[
        Path | None, Option(metavar="DIR", help="mote: pictures for generated objects to cross.")
    ] = None,
    stride_4: Annotated[bool | None, Option("--stride-4", help="YOLO: add a finer level to the head.")] = None,
    past_only: Annotated[bool | None, Option("--past-only", help="YOLO: use no later frames, for less delay.")] = None,
    keep_classes: Annotated[bool | None, Option("--keep-classes", help="YOLO: tell the data's classes apart.")] = None,
    attention: Annotated[
        str | None, Option(metavar="none|1..6|LIST", help="A MoonNet design, or se, cbam or none for each stage.")
    ] = None,
    gate: Annotated[str | None, Option(metavar="sigmoid|tanh", help="The attention's gate. tanh is 1 + tanh.")] = None,
    augmentation: Annotated[
        str | None, Option(metavar="NAME", help="YOLO: none, default, geometric or colour.")
    ] = None,
    boxes: Annotated[
        str | None, Option(metavar="KIND", help="YOLO: upright, oriented, or auto for the data's.")
    ] = None,
    zoom_crops: ZoomCrops = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="Default: the variant's.")] = None,
    metrics: Annotated[str | None, Option(metavar="[HOST:]PORT", help="Serve /metrics for Prometheus.")] = None,
    data_format: DataFormat = None,
    preview: Annotated[bool, Option("--preview", help="Only draw a batch, in DIR/batches.jpg.")] = False,
    listing: Annotated[
        bool, Option("--list", callback=_list_variants, is_eager=True, help="Describe the variants.")
    ] = False,
    config: Config = None,
) -> None:
    """Train a detector, and write it as ONNX."""
    from motewatch.settings import load
    from motewatch_trainer.training.settings import TrainSettings

    flags = context.params | dict.fromkeys(("variant", "preview", "listing", "metrics"))
    run_training(variant, load(TrainSettings, flags), preview, metrics)


def run_training(variant: str, settings: TrainSettings, preview: bool = False, metrics: str | None = None) -> None:
    from motewatch.terminal import log, progress
    from motewatch_trainer.training.variants import find_variant

    chosen = find_variant(variant)
    require(*TRAINING_LIBRARIES)
    from motewatch.settings import load
    from motewatch_trainer.training import run
    from motewatch_trainer.training.exposure import Exposure

    if preview:
        log.info("Wrote %s", run.preview(chosen, settings))
        return
    # Only the flag turns it on: the variable may be meant for an agent on the same machine.
    exposure = load(Exposure, {"metrics": metrics, "config": os.devnull}) if metrics else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds, so that a checkpoint is saved.
    with progress(variant) as show:

        def report(step: int, share: float, losses: dict[str, float]) -> None:
            show(share, f"step {step}, loss " + " ".join(f"{name} {value:.3f}" for name, value in losses.items()))

        summary = run.train(chosen, settings, report, exposure)
    scores = ", ".join(f"{domain} {ap:.3f}" for domain, ap in summary["ap"].items()) or "no labels"
    log.info("Validation AP%s: %s. Threshold: %g.", "50" * ("standard" in summary), scores, summary["threshold"])
    log.info("Wrote %s", settings.out / run.MODEL)


def require(*libraries: str) -> None:
    from motewatch_trainer.errors import TrainingError

    if not all(map(find_spec, libraries)):
        raise TrainingError('this needs more libraries. In a clone of motewatch, run: pip install ".[train]"')
