from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from motewatch.commands.options import Config

if TYPE_CHECKING:
    from motewatch_trainer.training.settings import TrainSettings


def train(
    context: Context,
    variant: Annotated[str, Argument(help="What to train: mote, the default detector.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="Labelled clips, or reviews from `learn`.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where model.onnx goes.")] = None,
    backdrops: Annotated[Path | None, Option(metavar="DIR", help="Pictures for generated objects to cross.")] = None,
    scale: Annotated[str | None, Option(metavar="n..x", help="The network's width. Default: n.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="The side of a training crop. Default: 96.")] = None,
    weights: Annotated[str | None, Option(metavar="FILE|mote|none", help="Weights to start from.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. Default: cuda if there is one.")] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="The length of the run. Default: 12000.")] = None,
    max_minutes: Annotated[float | None, Option(help="Shorten the schedule if it would take longer.")] = None,
    seed: Annotated[int | None, Option(metavar="N")] = None,
    config: Config = None,
) -> None:
    """Train a detector, and write it as ONNX."""
    from motewatch.settings import load
    from motewatch_trainer.training.settings import TrainSettings

    run_training(variant, load(TrainSettings, context.params | {"variant": None}))


def run_training(variant: str, settings: "TrainSettings") -> None:
    from motewatch.terminal import log, progress
    from motewatch_trainer.errors import TrainingError

    if not all(map(find_spec, ("torch", "onnxscript", "safetensors"))):
        raise TrainingError('training needs more libraries. In a clone of motewatch, run: pip install ".[train]"')
    from motewatch_trainer.training import run, variants

    chosen = variants.find_variant(variant)
    with progress(variant) as show:

        def report(step: int, share: float, losses: dict[str, float]) -> None:
            show(share, f"step {step}, loss " + " ".join(f"{name} {value:.3f}" for name, value in losses.items()))

        scores = run.train(chosen, settings, report)
    log.info("Validation AP: %s", ", ".join(f"{domain} {ap:.3f}" for domain, ap in scores.items()) or "no labels")
    log.info("Wrote %s", settings.out / "model.onnx")


def require(*libraries: str) -> None:
    from motewatch_trainer.errors import TrainingError

    if not all(map(find_spec, libraries)):
        raise TrainingError('this needs more libraries. In a clone of motewatch, run: pip install ".[train]"')
