from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from motewatch.commands.options import Config
from motewatch.commands.train import TRAINING_LIBRARIES, require


def export(
    context: Context,
    checkpoint: Annotated[Path, Argument(help="A .safetensors file from `train`, or a run's folder for its best.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="The ONNX file to write.")] = None,
    threshold: Annotated[float | None, Option(help="Default: the checkpoint's own.")] = None,
    config: Config = None,
) -> None:
    """Write a checkpoint as ONNX: from a run that has not ended, or with another threshold."""
    require(*TRAINING_LIBRARIES)
    from motewatch.settings import load
    from motewatch.terminal import log
    from motewatch_trainer.training.export import ExportSettings, export_checkpoint

    settings = load(ExportSettings, context.params)
    log.info("Wrote %s, with threshold %g.", settings.out, export_checkpoint(settings).threshold)
