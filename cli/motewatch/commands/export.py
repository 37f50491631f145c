from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from motewatch.commands.options import Config
from motewatch.commands.train import TRAINING_LIBRARIES, ZoomCrops, require


def export(
    context: Context,
    checkpoint: Annotated[
        Path, Argument(help="A .safetensors file from `train`, a run's folder for its best, or YOLOv8's .pt file.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="The ONNX file to write.")] = None,
    threshold: Annotated[float | None, Option(help="Default: the checkpoint's own.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="Stills: what a picture or a tile is scaled to.")] = None,
    tile_px: Annotated[int | None, Option(metavar="PX", help="Stills: a larger picture is cut into tiles.")] = None,
    zoom_crops: ZoomCrops = None,
    config: Config = None,
) -> None:
    """Write a checkpoint as ONNX: from a run that has not ended, or with another threshold or resolution."""
    require(*TRAINING_LIBRARIES)
    from motewatch.settings import load
    from motewatch.terminal import log
    from motewatch_trainer.training.export import ExportSettings, export_checkpoint

    settings = load(ExportSettings, context.params)
    log.info("Wrote %s, with threshold %g.", settings.out, export_checkpoint(settings).threshold)
